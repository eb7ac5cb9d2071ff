"""Our own verifier: what does one photo show that the other shows nowhere near that place?"""

from itertools import pairwise
from typing import Self

import torch
from timm.optim import Muon
from torch import Tensor, nn
from torch.nn import functional

from vericam_assets.vehicles.networks.base import LIGHT_BACKBONE, Verifier, backbone, normalised
from vericam_assets.vehicles.networks.spots import strongest_spots

# At strides 4, 8 and 16: the backbone's channels, ours, and our residual blocks.
_GIVEN, _WIDTHS, _DEPTHS = (64, 128, 256), (48, 64, 96), (1, 1, 2)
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


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        last = nn.BatchNorm2d(width)
        nn.init.constant_(last.weight, 0.3)
        self.branch = nn.Sequential(
            _unit(width, width, 3), nn.Conv2d(width, width, 3, padding=1, bias=False), last
        )

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(features + self.branch(features))


class MultiScale(Verifier):
    """Each photo is held against the other with the same weights, so their order has no say."""

    relative = True

    def __init__(self, *, download: bool) -> None:
        super().__init__()
        self.backbone = backbone(LIGHT_BACKBONE, download=download, stages=(1, 2, 3))
        # Tuning it takes nearly twice as long, and scored no better in validation.
        self.backbone.requires_grad_(False)
        self.project = nn.ModuleList(map(_unit, _GIVEN, _WIDTHS))
        self.descend = nn.ModuleList(
            [
                nn.Sequential(_unit(6, 24, 3, 2), _unit(24, _WIDTHS[0], 3, 2)),
                *(_unit(*pair, 3, 2) for pair in pairwise(_WIDTHS)),
            ]
        )
        self.compare = nn.ModuleList(
            nn.Sequential(
                _unit(4 * width + _MISMATCHES, width), *(_Block(width) for _ in range(depth))
            )
            for width, depth in zip(_WIDTHS, _DEPTHS, strict=True)
        )
        self.ascend = nn.ModuleList(_unit(wider, width) for width, wider in pairwise(_WIDTHS))
        self.refine = nn.ModuleList(map(_Block, _WIDTHS[:-1]))
        self.head = nn.Conv2d(_WIDTHS[0], 2 * 4, 3, padding=1)
        nn.init.constant_(self.get_parameter("head.bias"), -5)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.eval()
        return self

    def _logits(self, pairs: Tensor, overlap: Tensor) -> Tensor:
        """For the three masks of `loss`."""
        height, width = overlap.shape[1:]
        frames = functional.pad(normalised(pairs), (0, -width % 16, 0, -height % 16))
        found, scales = torch.cat([frames, _residue(frames)], dim=1), []
        for stage, features in enumerate(self.backbone(frames)):
            own = self.project[stage](features)
            other = _partner(own)
            # A vehicle is not flat, so a homography leaves its parts a little out of place.
            surplus = (own - functional.max_pool2d(other, 3, 1, 1)).relu()
            clues = own, other, surplus, self.descend[stage](found), _mismatches(features)
            scales.append(found := self.compare[stage](torch.cat(clues, dim=1)))
        for stage in reversed(range(len(self.refine))):
            coarser = functional.interpolate(self.ascend[stage](found), scale_factor=2)
            found = self.refine[stage](scales[stage] + coarser)
        cells = functional.pixel_shuffle(self.head(found).float(), 2)
        marks, body = cells.unflatten(0, (-1, 2)).unbind(2)
        logits = functional.interpolate(
            torch.cat([marks, body.mean(1, keepdim=True)], dim=1), scale_factor=2, mode="bilinear"
        )
        return logits[..., :height, :width].masked_fill(~overlap[:, None], _NEVER)

    def forward(self, pairs: Tensor, overlap: Tensor) -> tuple[Tensor, Tensor]:
        mirrored = self._logits(pairs.flip(3), overlap.flip(2)).flip(3)
        logits = (self._logits(pairs, overlap) + mirrored) / 2
        return strongest_spots(logits[:, :2].logsumexp(1), logits[:, 2])

    def loss(self, pairs: Tensor, overlap: Tensor, masks: Tensor) -> Tensor:
        logits, truth = self._logits(pairs, overlap), masks.float()
        body = functional.binary_cross_entropy_with_logits(logits[:, 2], truth[:, 2])
        # On another body, nobody knows which of its parts are marks.
        known = ~masks[:, 2].flatten(1).any(1)
        logits, truth = logits[known, :2], truth[known, :2]
        dense = functional.binary_cross_entropy_with_logits(logits, truth, reduction="sum")
        area, found = truth.sum(), logits.sigmoid()
        dice = 1 - 2 * (found * truth).sum() / (found.sum() + area + 1)
        return dense / (area + 1000) + dice + body

    def optimiser(self) -> torch.optim.Optimizer:
        learning = [each for each in self.parameters() if each.requires_grad]
        return Muon(learning, 0.01, 0.05, momentum=0.9, nesterov=True, normalize_spatial=False)
