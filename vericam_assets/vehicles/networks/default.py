"""Our own verifier: what does one photo show that the other shows nowhere near that place?"""

from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from vericam_assets.vehicles.networks.base import LIGHT_BACKBONE, Verifier, backbone, normalised

# At strides 4, 8 and 16: the backbone's channels, ours, and how many cells a match may be away.
_STAGES = ((64, 32, 1), (128, 48, 1), (256, 64, 1))
_NEVER = -12
_MISMATCHES = 8


def _unit(before: int, after: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(before, after, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


def _partner(features: Tensor) -> Tensor:
    return features[torch.arange(len(features), device=features.device) ^ 1]


def _residue(frames: Tensor) -> Tensor:
    """What is left of each frame once the other is fitted to its local brightness and contrast."""

    def local(values: Tensor) -> Tensor:
        return functional.avg_pool2d(
            functional.avg_pool2d(values, 8), 5, 1, 2, count_include_pad=False
        )

    def fine(values: Tensor) -> Tensor:
        return functional.interpolate(values, scale_factor=8, mode="bilinear")

    detail = frames - fine(local(frames))
    contrast = local(detail.square()).mean(1, keepdim=True).sqrt() + 0.1
    return 2 * (detail - _partner(detail) * fine(contrast / _partner(contrast)))


def _mismatches(features: Tensor) -> Tensor:
    """How unlike the other photo a cell is, in place and at best nearby, and over wider areas."""
    own = functional.normalize(features.float(), dim=1)
    height, width = own.shape[2:]
    other = functional.pad(_partner(own), (1, 1, 1, 1))
    cosines = torch.stack(
        [
            (own * other[..., y : y + height, x : x + width]).sum(1)
            for y in range(3)
            for x in range(3)
        ],
        dim=1,
    )
    apart = 4 * (1 - torch.stack([cosines[:, 4], cosines.amax(1)], dim=1))
    wider = [
        functional.avg_pool2d(apart, 2 * reach + 1, 1, reach, count_include_pad=False)
        for reach in (1, 2, 3)
    ]
    return torch.cat([apart, *wider], dim=1).to(features.dtype, memory_format=torch.channels_last)


class MultiScale(Verifier):
    """Each photo is held against the other with the same weights, so their order has no say."""

    def __init__(self, *, download: bool) -> None:
        super().__init__()
        self.backbone = backbone(LIGHT_BACKBONE, download=download, stages=(1, 2, 3))
        # Tuning it takes nearly twice as long, and scored no better in validation.
        self.backbone.requires_grad_(False)
        widths = [width for _, width, _ in _STAGES]
        self.project = nn.ModuleList(_unit(given, width) for given, width, _ in _STAGES)
        self.pixels = nn.Sequential(_unit(6, 16, 3, 2), _unit(16, widths[0], 3, 2))
        self.descend = nn.ModuleList(_unit(*pair, 3, 2) for pair in pairwise(widths))
        self.compare = nn.ModuleList(
            nn.Sequential(
                _unit(5 * width + _MISMATCHES + coarser, width),
                _unit(width, width, 3),
                _unit(width, width, 3),
            )
            for width, coarser in zip(widths, [*widths[1:], 0], strict=True)
        )
        self.head = nn.Conv2d(widths[0], 4, 3, padding=1)
        nn.init.constant_(self.get_parameter("head.bias"), -4)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.eval()
        return self

    def _logits(self, pairs: Tensor, overlap: Tensor) -> Tensor:
        """At half the frame's resolution."""
        height, width = overlap.shape[1:]
        frames = functional.pad(normalised(pairs), (0, -width % 16, 0, -height % 16))
        residues = [self.pixels(torch.cat([frames, _residue(frames)], dim=1))]
        for descend in self.descend:
            residues.append(descend(residues[-1]))
        stages = zip(
            self.backbone(frames), residues, self.project, self.compare, _STAGES, strict=True
        )
        coarser: list[Tensor] = []
        for features, residue, project, compare, (*_, reach) in reversed(list(stages)):
            own = project(features)
            other = _partner(own)
            # A vehicle is not flat, so a homography leaves its parts a little out of place.
            nearby = functional.max_pool2d(other, 2 * reach + 1, 1, reach)
            clues = [
                own,
                other,
                (own - other).abs(),
                (own - nearby).relu(),
                residue,
                _mismatches(features),
                *coarser,
            ]
            found = compare(torch.cat(clues, dim=1))
            coarser = [functional.interpolate(found, scale_factor=2)]
        sides = functional.pixel_shuffle(self.head(found).float(), 2)
        return sides[:, 0].unflatten(0, (-1, 2)).logsumexp(1, keepdim=True)

    def _map(self, pairs: Tensor, overlap: Tensor) -> Tensor:
        height, width = overlap.shape[1:]
        logits = functional.interpolate(
            self._logits(pairs, overlap), scale_factor=2, mode="bilinear"
        )
        return logits[:, 0, :height, :width].masked_fill(~overlap, _NEVER)

    def forward(self, pairs: Tensor, overlap: Tensor) -> tuple[Tensor, Tensor]:
        """The verdict is the map's strongest spot, so it always has its evidence."""
        logits = self._map(pairs, overlap)
        return functional.avg_pool2d(logits, 6, 2).amax((1, 2)), logits.sigmoid()

    def loss(self, pairs: Tensor, overlap: Tensor, masks: Tensor) -> Tensor:
        logits, truth = self._map(pairs, overlap), masks.float()
        # A repainted vehicle must not outweigh all the stickers.
        weights = (2500 / (truth.sum((1, 2), keepdim=True) + 1)).clamp(max=1)
        area, found = (weights * truth).sum(), weights * logits.sigmoid()
        dense = functional.binary_cross_entropy_with_logits(logits, truth, weights, reduction="sum")
        dice = 1 - 2 * (found * truth).sum() / (found.sum() + area + 1)
        return dense / (area + 1000) + dice
