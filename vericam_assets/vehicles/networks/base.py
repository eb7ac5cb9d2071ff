"""What every verifier offers."""

from collections.abc import Iterable

import timm
import torch
from torch import Tensor, nn

from vericam_assets.core.errors import VeriCamError

LIGHT_BACKBONE = "resnet18.a1_in1k"
MEAN, DEVIATION = torch.tensor([123.7, 116.3, 103.5]), torch.tensor([58.4, 57.1, 57.4])


class Verifier(nn.Module):
    """`pairs` are aligned frames as bytes: pairs x 2 x height x width x 3."""

    # Whether it takes the whole overlap at 224x224, and not the frame at its own scale.
    whole = False
    # Whether its map says where the photos differ if they do, and so always has a bright spot.
    relative = False
    # Parameters with this in their name are pretrained, and learn more slowly.
    pretrained_part = "backbone."

    @property
    def device(self) -> torch.device:
        return next(self.parameters(), torch.empty(0)).device

    def forward(self, pairs: Tensor, overlap: Tensor) -> tuple[Tensor, Tensor]:
        """For each pair, a number that rises with `different`, and a map from 0 to 1."""
        raise NotImplementedError

    def loss(self, pairs: Tensor, overlap: Tensor, masks: Tensor) -> Tensor:
        """A pair has three masks: the marks in each frame, and where the body itself is another."""
        raise NotImplementedError

    def optimiser(self) -> torch.optim.Optimizer:
        pretrained = {name: self.pretrained_part in name for name, _ in self.named_parameters()}
        groups = [
            {"params": [p for n, p in self.named_parameters() if pretrained[n] == kind], "lr": rate}
            for kind, rate in ((True, 5e-4), (False, 2e-3))
        ]
        return torch.optim.AdamW(groups, weight_decay=0.02, foreach=True)

    def rate(self, step: int, progress: float) -> float:
        """The factor on the learning rates: a short warm-up, and then a straight line down."""
        return min((step + 1) / 30, 1.02 - progress)


def normalised(pairs: Tensor) -> Tensor:
    """Both frames of each pair in turn, as ImageNet's networks expect them."""
    scaled = (pairs.flatten(0, 1) - MEAN.to(pairs.device)) / DEVIATION.to(pairs.device)
    return scaled.permute(0, 3, 1, 2)


def backbone(
    name: str, *, download: bool, stages: Iterable[int] | None = None, channels: int = 3
) -> nn.Module:
    options: dict = (
        {"features_only": True, "out_indices": tuple(stages)} if stages else {"num_classes": 0}
    )
    try:
        network: nn.Module = timm.create_model(
            name, pretrained=download, in_chans=channels, **options
        )
    except (OSError, RuntimeError) as error:
        raise VeriCamError(f"Cannot get the weights of {name}: {error}") from error
    return network
