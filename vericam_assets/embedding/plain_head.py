"""The built-in model: where things are in a frame, and what they are. It is never fitted.

What streets have in common is coarse: sky above, road below. The layout keeps only the high spatial
frequencies of the patch grid, which are nearly uncorrelated between cameras of any kind.
"""

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor, nn
from torch.nn import functional

from vericam_assets.core.cache import ArrayCache
from vericam_assets.core.files import digest
from vericam_assets.core.parallel import batches
from vericam_assets.embedding.cosines import cosine_basis
from vericam_assets.embedding.grid_head import Features
from vericam_assets.embedding.networks import GridEmbedder, create_embedder
from vericam_assets.embedding.presets import load_preset
from vericam_assets.embedding.runner import Runner
from vericam_assets.embedding.workers import side_by_side
from vericam_assets.parameters import METHOD
from vericam_assets.sources.images import Pixels

_HEAD = METHOD.built_in


class PlainHead(nn.Module):
    """The layout, and then the mean of all patches."""

    bias: Tensor
    basis: Tensor
    selection: Tensor

    def __init__(self, embedder: GridEmbedder, bias: Tensor) -> None:
        """`bias` is what the backbone adds to each position, whatever the picture."""
        super().__init__()
        rows, columns, width = self._shape = embedder.grid_shape
        down, across = torch.meshgrid(
            torch.arange(rows) / rows, torch.arange(columns) / columns, indexing="ij"
        )
        fine = ((across > 0) & (down.hypot(across) >= _HEAD.lowest_frequency)).flatten()
        order = np.random.default_rng(0).permutation(int(fine.sum()) * width)
        self.register_buffer("bias", bias)
        self.register_buffer("basis", cosine_basis(rows, columns)[fine])
        self.register_buffer("selection", torch.from_numpy(order[: _HEAD.layout]))

    def forward(self, features: Features) -> Tensor:
        patches = features.patches.to(self.bias)
        grid = (patches - self.bias).view(-1, *self._shape)
        detail = functional.normalize(grid - grid.mean(2, keepdim=True), dim=3)
        spectrum = (self.basis @ detail.flatten(1, 2)).flatten(1)
        layout = functional.normalize(spectrum[:, self.selection], dim=1)
        return torch.cat([layout, patches.mean(1)], dim=1)


def built_in_embedder(device: torch.device, cache: ArrayCache) -> GridEmbedder:
    """The frozen backbone of the `default` preset, with the plain head."""
    embedder = create_embedder(load_preset("default")).to(device)
    assert isinstance(embedder, GridEmbedder)
    network, runner = embedder.network, Runner(embedder)
    key = digest(
        network.backbone, network.layers, runner.shape, str(runner.precision), _HEAD.neutral_images
    )
    if (bias := cache.get("bias", key)) is None:
        parts = list(batches(_neutral_images(network.height, network.width), 4))
        bias = (
            torch.cat(list(side_by_side(runner.patches, parts, len(parts))))
            .float()
            .mean(0)
            .cpu()
            .numpy()
        )
        cache.put("bias", key, bias)
    embedder.head, embedder.plain = PlainHead(embedder, torch.from_numpy(bias)), True
    return embedder.to(device)


def _neutral_images(height: int, width: int) -> list[Pixels]:
    """Heaps of triangles of all sizes: as detailed as a photograph, but with no layout."""
    rng = np.random.default_rng(0)
    size = np.array([width, height]) * 2
    images = []
    for _ in range(_HEAD.neutral_images):
        image = Image.new("RGB", tuple(size), "grey")
        for rank in range(1, 400):
            corners = rng.uniform(-0.1, 1.1, 2) * size + height * 2 / rank**0.6 * rng.uniform(
                -1, 1, (3, 2)
            )
            colour = (rng.uniform(20, 230) + rng.normal(0, 15, 3)).clip(0, 255).astype(int)
            ImageDraw.Draw(image).polygon(corners.ravel().tolist(), tuple(colour.tolist()))
        images.append(np.asarray(image.resize((width, height), Image.Resampling.BICUBIC)))
    return images
