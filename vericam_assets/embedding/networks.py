"""The two kinds of network, each around any timm backbone.

timm takes seconds to import, which a run that finds its results ready should not wait for.
"""

import difflib
import textwrap
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from vericam_assets.core.errors import VeriCamError
from vericam_assets.embedding.grid_head import GridHead
from vericam_assets.embedding.settings import DiscriminantFit, Network, Preset


class Embedder(nn.Module):
    """A backbone for batches of uint8 images (count x height x width x 3), and a head."""

    head: nn.Module
    pixel_mean: Tensor
    pixel_std: Tensor
    # The built-in model is shown only what lies between letterbox bars, and takes no signature.
    plain = False

    def __init__(self, network: Network, download: bool, **arguments: Any) -> None:
        import timm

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


class GridEmbedder(Embedder):
    """A frozen backbone's patch grid, with a head that is fitted in closed form."""

    def __init__(self, network: Network, download: bool, fit: DiscriminantFit) -> None:
        super().__init__(network, download, features_only=True, out_indices=tuple(network.layers))
        self.requires_grad_(False)
        _, rows, columns, width = self._grid(self.blank()).shape
        self.grid_shape = (rows, columns, width)
        self.head = GridHead(self.grid_shape, network.dimensions, fit)

    def _grid(self, pixels: Tensor) -> Tensor:
        maps = self.run_backbone(pixels)
        if getattr(self.backbone, "output_fmt", "NCHW") == "NHWC":
            maps = [layer.permute(0, 3, 1, 2) for layer in maps]
        coarsest = min(tuple(layer.shape[2:]) for layer in maps)
        pooled = (
            layer
            if layer.shape[2:] == coarsest
            else functional.adaptive_avg_pool2d(layer, coarsest)
            for layer in maps
        )
        grids = [layer.permute(0, 2, 3, 1).float() for layer in pooled]
        return torch.cat([functional.layer_norm(grid, grid.shape[3:]) for grid in grids], dim=3)

    def patches(self, pixels: Tensor) -> Tensor:
        """count x patches x width, in half precision, so that cached and fresh values agree."""
        return self._grid(pixels).flatten(1, 2).half()


def create_embedder(preset: Preset, download: bool = True) -> Embedder:
    """A new network in evaluation mode. Without `download`, its weights await a checkpoint's."""
    network = preset.network
    try:
        if network.kind == "pooled":
            return PooledEmbedder(network, download).eval()
        return GridEmbedder(network, download, preset.discriminant).eval()
    except (AssertionError, IndexError, RuntimeError, TypeError, ValueError) as error:
        raise VeriCamError(
            f"timm cannot build {network.backbone} with the preset's [network] settings: {error}"
        ) from error


def _create_backbone(network: Network, download: bool, arguments: dict[str, Any]) -> nn.Module:
    import timm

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
