"""A verifier with its calibration, as one safetensors file."""

from dataclasses import dataclass, field

import torch
from scipy.special import expit

from vericam_assets.nn.checkpoints import Checkpoints, Curves
from vericam_assets.nn.model_kinds import VERIFIER
from vericam_assets.vehicles import lineup
from vericam_assets.vehicles.networks import baselines, default, paper
from vericam_assets.vehicles.networks.base import Verifier


@dataclass(frozen=True)
class VerifierCard:
    method: str
    trained_on: str
    # These turn the network's raw score into the log-odds of `different`.
    slope: float
    offset: float
    steps: int = 0
    seconds: float = 0
    curves: Curves = field(default_factory=dict)

    def score(self, raw: float) -> float:
        return float(expit(self.slope * raw + self.offset))


def create_verifier(method: str, *, download: bool) -> Verifier:
    if method in lineup.PAPER:
        return paper.SiameseVGG(weighted=method == lineup.PAPER[1], download=download)
    if method == lineup.PIXEL:
        return baselines.PixelDifference()
    kinds = default.MultiScale, baselines.Holistic, baselines.Detector
    by_name = dict(zip((lineup.DEFAULT, *lineup.LEARNED_BASELINES), kinds, strict=True))
    network: Verifier = by_name[method](download=download)
    return network


def _untrained(card: VerifierCard) -> Verifier:
    return create_verifier(card.method, download=False).to(memory_format=torch.channels_last)


_CHECKPOINTS = Checkpoints(VERIFIER, VerifierCard, _untrained)
save_verifier, read_verifier_card = _CHECKPOINTS.save, _CHECKPOINTS.read_card
load_verifier = _CHECKPOINTS.load
