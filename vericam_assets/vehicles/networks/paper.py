"""The paper's Siamese VGG16 with a mirrored decoder, and its losses."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from vericam_assets.vehicles.networks.base import Verifier, backbone, normalised

# VGG16's blocks from last to first, as the channels that each convolution took in.
_MIRRORED = ((512, 512, 512), (512, 512, 256), (256, 256, 128), (128, 64), (64, 64))
# Equation 6 sums over 224 x 224 pixels, which at the paper's rate drowns the other loss. A mean
# over them teaches the decoder nothing, so the sum is divided by one side.
SALIENCY_SCALE = 1 / 224
# In equation 7, a smaller or empty mask weighs as much as one of this share.
LEAST_SALIENCY = 1e-3


def verification_loss(logits: Tensor, different: Tensor, masks: Tensor | None = None) -> Tensor:
    """Equation 5, or with `masks` equation 7."""
    weights = 1 if masks is None else 1 / masks.mean((1, 2)).clamp(min=LEAST_SALIENCY)
    hits, rejections = functional.logsigmoid(logits), functional.logsigmoid(-logits)
    return -(weights * different * hits + (1 - different) * rejections).mean()


def saliency_loss(saliency: Tensor, masks: Tensor) -> Tensor:
    """Equation 6."""
    return (masks - saliency).square().sum((1, 2)).mean()


class SiameseVGG(Verifier):
    whole = True

    def __init__(self, *, weighted: bool, download: bool) -> None:
        super().__init__()
        self._weighted = weighted
        self.backbone = backbone("vgg16.tv_in1k", download=download)
        self.backbone.get_submodule("pre_logits.drop").p = 0.5  # type: ignore[assignment]
        self.regression = nn.Linear(4096, 1)
        layers: list[nn.Module] = []
        before = 2 * 512
        for block in _MIRRORED:
            # Two images pooled at different places, so there are no switches to unpool by.
            layers.append(nn.Upsample(scale_factor=2))
            for after in block:
                layers += [
                    nn.ConvTranspose2d(before, after, 3, padding=1, bias=False),
                    nn.BatchNorm2d(after),
                    nn.ReLU(inplace=True),
                ]
                before = after
        self.decoder = nn.Sequential(*layers, nn.Conv2d(before, 1, 1))
        nn.init.constant_(self.get_parameter(f"decoder.{len(layers)}.bias"), -4)

    def forward(self, pairs: Tensor, overlap: Tensor) -> tuple[Tensor, Tensor]:
        pool5 = self.backbone.get_submodule("features")(normalised(pairs))
        first, second = (
            self.backbone.get_submodule("pre_logits")(pool5).reshape(-1, 2, 4096).unbind(1)
        )
        joined = pool5.reshape(len(pairs), -1, *pool5.shape[2:])
        logits = self.regression((first - second).abs())[:, 0]
        return logits.float(), self.decoder(joined)[:, 0].float().sigmoid()

    def loss(self, pairs: Tensor, overlap: Tensor, masks: Tensor) -> Tensor:
        (logits, saliency), truth = self(pairs, overlap), masks.any(1).float()
        verdict = verification_loss(logits, truth.amax((1, 2)), truth if self._weighted else None)
        return verdict + SALIENCY_SCALE * saliency_loss(saliency, truth)

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), 0.01, momentum=0.9, weight_decay=5e-4)

    def rate(self, step: int, progress: float) -> float:
        return 1 if step < 1000 else 0.1
