"""The two kinds of network, each around any timm backbone."""

import difflib
import textwrap
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from vericam_assets.embedding.settings import Network, Preset
from vericam_assets.errors import VeriCamError


class Embedder(nn.Module):
    """Maps a batch of uint8 images (count x height x width x 3) to unit vectors."""

    head: nn.Module
    pixel_mean: Tensor
    pixel_std: Tensor

    def __init__(self, network: Network, download: bool, **arguments: Any) -> None:
        super().__init__()
        self.network = network
        self.backbone = _create_backbone(network, download, arguments)
        statistics = timm.data.resolve_model_data_config(self.backbone)
        self.register_buffer("pixel_mean", 255 * torch.tensor(statistics["mean"]).view(3, 1, 1))
        self.register_buffer("pixel_std", 255 * torch.tensor(statistics["std"]).view(3, 1, 1))

    @property
    def device(self) -> torch.device:
        return self.pixel_mean.device

    def run_backbone(self, pixels: Tensor) -> Any:
        images = pixels.to(self.device).permute(0, 3, 1, 2)
        return self.backbone((images - self.pixel_mean) / self.pixel_std)

    def blank(self) -> Tensor:
        return torch.zeros(1, self.network.height, self.network.width, 3, dtype=torch.uint8)


class PooledEmbedder(Embedder):
    """The paper's network: a backbone's pooled output and a linear layer, trained end to end."""

    def __init__(self, network: Network, download: bool) -> None:
        super().__init__(network, download, num_classes=0)
        with torch.no_grad():
            width = self.run_backbone(self.blank()).shape[1]
        self.head = nn.Linear(width, network.dimensions)

    def forward(self, pixels: Tensor) -> Tensor:
        return functional.normalize(self.head(self.run_backbone(pixels)).float(), dim=1)


class GridHead(nn.Module):
    """From a grid of patch features to a descriptor that keeps track of where things are.

    `vericam_assets.embedding.discriminant` fits the buffers.
    """

    patch_mean: Tensor
    projection: Tensor
    basis: Tensor
    selection: Tensor
    centre: Tensor
    whitening: Tensor

    def __init__(self, rows: int, columns: int, width: int, channels: int, dimensions: int) -> None:
        super().__init__()
        channels = min(channels, width)
        dimensions = min(dimensions, rows * columns * channels)
        self.register_buffer("patch_mean", torch.zeros(rows * columns, width))
        self.register_buffer("projection", torch.eye(width, channels))
        self.register_buffer("basis", cosine_basis(rows, columns))
        self.register_buffer("selection", torch.arange(dimensions))
        self.register_buffer("centre", torch.zeros(dimensions))
        self.register_buffer("whitening", torch.eye(dimensions))

    def spectrum(self, patches: Tensor) -> Tensor:
        """Every channel at every spatial frequency, flattened."""
        projected = (patches.to(self.patch_mean) - self.patch_mean) @ self.projection
        return (self.basis @ functional.normalize(projected, dim=2)).flatten(1)

    def forward(self, patches: Tensor) -> Tensor:
        chosen = self.spectrum(patches)[:, self.selection] - self.centre
        return functional.normalize(chosen @ self.whitening, dim=1)


class GridEmbedder(Embedder):
    """A frozen backbone's patch grid, with a head that is fitted in closed form."""

    def __init__(self, network: Network, download: bool, channels: int) -> None:
        super().__init__(network, download, features_only=True, out_indices=tuple(network.layers))
        self.requires_grad_(False)
        _, rows, columns, width = self._grid(self.blank()).shape
        self.grid_shape = (rows, columns, width)
        self.head = GridHead(rows, columns, width, channels, network.dimensions)

    def _grid(self, pixels: Tensor) -> Tensor:
        maps = self.run_backbone(pixels)
        if getattr(self.backbone, "output_fmt", "NCHW") == "NHWC":
            maps = [layer.permute(0, 3, 1, 2) for layer in maps]
        coarsest = min(tuple(layer.shape[2:]) for layer in maps)
        grids = [
            functional.adaptive_avg_pool2d(layer.float(), coarsest).permute(0, 2, 3, 1)
            for layer in maps
        ]
        return torch.cat([functional.layer_norm(grid, grid.shape[3:]) for grid in grids], dim=3)

    def patches(self, pixels: Tensor) -> Tensor:
        """count x patches x width, in half precision, so that cached and fresh values agree."""
        return self._grid(pixels).flatten(1, 2).half()

    def forward(self, pixels: Tensor) -> Tensor:
        descriptors: Tensor = self.head(self.patches(pixels))
        return descriptors


def create_embedder(preset: Preset, download: bool = True) -> Embedder:
    """A new network in evaluation mode. Without `download`, its weights await a checkpoint's."""
    network = preset.network
    try:
        if network.kind == "pooled":
            return PooledEmbedder(network, download).eval()
        return GridEmbedder(network, download, preset.discriminant.channels).eval()
    except (AssertionError, IndexError, RuntimeError, TypeError, ValueError) as error:
        raise VeriCamError(
            f"timm cannot build {network.backbone} with the preset's [network] settings: {error}"
        ) from error


def _create_backbone(network: Network, download: bool, arguments: dict[str, Any]) -> nn.Module:
    name = network.backbone
    if ":" in name or not timm.is_model(name):
        guesses = difflib.get_close_matches(name, timm.list_models(), n=3)
        hint = f" Did you mean {', '.join(guesses)}?" if guesses else ""
        raise VeriCamError(f"network.backbone: timm has no model named {name!r}.{hint}")
    if getattr(timm.models.get_pretrained_cfg(name), "fixed_input_size", False):
        arguments["img_size"] = (network.height, network.width)
    arguments |= network.options
    fetch = download and network.pretrained
    try:
        return timm.create_model(name, pretrained=fetch, **arguments).eval()
    except Exception as error:
        if not fetch:
            raise
        # The hub raises many kinds. If the model builds without its weights, they are to blame.
        timm.create_model(name, pretrained=False, **arguments)
        cause = textwrap.shorten(f"{type(error).__name__}: {error}", 200)
        raise VeriCamError(
            f"Cannot download or load the weights of {name} ({cause}). "
            "Check the connection to huggingface.co, or copy a Hugging Face cache that has them "
            "to HF_HOME."
        ) from error


def cosine_basis(rows: int, columns: int) -> Tensor:
    """The orthonormal two-dimensional DCT-II, as a matrix over a flattened grid."""
    return torch.kron(_cosines(rows), _cosines(columns))


def _cosines(size: int) -> Tensor:
    steps = torch.arange(size)
    return functional.normalize(torch.cos(torch.pi * steps[:, None] * (steps + 0.5) / size), dim=1)
