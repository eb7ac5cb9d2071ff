"""A descriptor of a patch grid that needs no training and no mean of street scenes.

What streets have in common is coarse: sky above, road below. What is left at high spatial
frequencies is nearly uncorrelated between cameras, so one threshold suits one camera or hundreds.
"""

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor, nn
from torch.nn import functional

from vericam_assets.embedding.cosines import cosine_basis
from vericam_assets.embedding.grid_head import Features
from vericam_assets.embedding.networks import GridEmbedder
from vericam_assets.parameters import METHOD
from vericam_assets.sources.images import Pixels

_HEAD = METHOD.plain_head


class PlainHead(nn.Module):
    # What the backbone adds to each position, whatever the picture.
    patch_mean: Tensor
    # 0 where a logo, caption or border covers the scene, and 1 elsewhere.
    scene: Tensor
    basis: Tensor
    selection: Tensor

    def __init__(self, embedder: GridEmbedder, dimensions: int) -> None:
        super().__init__()
        rows, columns, width = self._shape = embedder.grid_shape
        down, across = torch.meshgrid(
            torch.arange(rows) / rows, torch.arange(columns) / columns, indexing="ij"
        )
        fine = ((across > 0) & (down.hypot(across) >= _HEAD.lowest_frequency)).flatten()
        order = np.random.default_rng(0).permutation(int(fine.sum()) * width)
        self.register_buffer("patch_mean", torch.zeros(rows * columns, width))
        self.register_buffer("scene", torch.ones(rows * columns))
        self.register_buffer("basis", cosine_basis(rows, columns)[fine])
        self.register_buffer("selection", torch.from_numpy(order[:dimensions]))

    def forward(self, features: Features) -> Tensor:
        scene = self.scene.view(*self._shape[:2], 1)
        centred = features.patches.to(self.patch_mean) - self.patch_mean
        grid = centred.view(-1, *self._shape) * scene
        row_means = grid.sum(2, keepdim=True) / scene.sum(1, keepdim=True).clamp_min(1)
        detail = functional.normalize(grid - row_means, dim=3) * scene
        spectrum = (self.basis @ detail.flatten(1, 2)).flatten(1)
        return functional.normalize(spectrum[:, self.selection], dim=1)

    @torch.no_grad()
    def fit(self, neutral: Tensor, sample: Tensor) -> None:
        """Take the positions' bias from `neutral` patches, and find overlays in a `sample`.

        An overlay is a patch that is the same in frames that otherwise have nothing in common.
        """
        self.patch_mean.copy_(neutral.float().mean(0))
        unit = functional.normalize(sample.to(self.patch_mean) - self.patch_mean, dim=2)
        cosines = torch.einsum("apc,bpc->abp", unit, unit).flatten(0, 1)
        self.scene.copy_(~_overlay(cosines, self._shape[:2]))


def _overlay(cosines: Tensor, shape: tuple[int, int]) -> Tensor:
    """Which patches are overlay, given each pair of frames' cosine at each patch.

    A bus that hides half of a scene leaves the rest looking like an overlay, so a few pairs prove
    nothing.
    """
    alike, identical = cosines > _HEAD.alike_above, cosines > _HEAD.identical_above
    different = alike.float().mean(1) < _HEAD.different_below
    # An overlay on every camera: about half of all pairs differ, and nearly all of them have it.
    common = identical[different].sum(0) > _HEAD.common[1] * different.sum()
    common &= different.float().mean() >= _HEAD.common[0]
    # An overlay on some cameras, or where one camera has most frames. Only pairs count that have
    # few patches in between, and the more would be masked, the more pairs must say so.
    edges = _HEAD.in_between + 0.5 * (cosines > _HEAD.copied_above).float().mean(1)
    unrelated = different & ((alike & ~identical).float().mean(1) <= edges)
    rare = identical[unrelated].sum(0) > _HEAD.rare[1] * unrelated.sum()
    rare &= unrelated.float().mean() >= max(_HEAD.rare[0], 3 * float(rare.float().mean()) ** 2)
    # Patches at an overlay's edge show part of the scene, so they are only alike.
    overlay = common | rare
    covered = different & (2 * identical[:, overlay].sum(1) > overlay.sum())
    beside = functional.max_pool2d(overlay.view(1, *shape).float(), 3, 1, 1).flatten() > 0
    return overlay | (beside & (alike[covered].sum(0) > _HEAD.beside_above * covered.sum()))


def neutral_images(height: int, width: int) -> list[Pixels]:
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
