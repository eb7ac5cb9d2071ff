"""The built-in model: what a frame shows, wherever in the frame that is. It is never fitted."""

from torch import Tensor, nn

from vericam_assets.embedding.grid_head import Features
from vericam_assets.embedding.networks import Embedder, create_embedder
from vericam_assets.embedding.presets import load_preset


class _MeanPatch(nn.Module):
    def forward(self, features: Features) -> Tensor:
        return features.patches.float().mean(1)


def built_in_embedder() -> Embedder:
    """The frozen backbone of the `default` preset."""
    embedder = create_embedder(load_preset("default"))
    embedder.head, embedder.trims_bars = _MeanPatch(), True
    return embedder
