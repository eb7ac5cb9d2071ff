"""A verifier with its calibration, as one safetensors file."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors.torch
import torch
from scipy.special import expit

from vericam_assets.embedding.checkpoints import Curves, read_metadata, save_tensors
from vericam_assets.errors import VeriCamError
from vericam_assets.vehicles import methods
from vericam_assets.vehicles.networks import baselines, default, paper
from vericam_assets.vehicles.networks.base import Verifier

_KIND = "vehicle verifier"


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
    if method in methods.PAPER:
        return paper.SiameseVGG(weighted=method == methods.PAPER[1], download=download)
    if method == methods.PIXEL:
        return baselines.PixelDifference()
    kinds = default.MultiScale, baselines.Holistic, baselines.Detector
    by_name = dict(zip((methods.DEFAULT, *methods.LEARNED_BASELINES), kinds, strict=True))
    network: Verifier = by_name[method](download=download)
    return network


def save_verifier(path: Path, network: Verifier, card: VerifierCard) -> None:
    save_tensors(path, network.state_dict(), {"kind": _KIND, **asdict(card)})


def read_verifier_card(path: Path) -> VerifierCard:
    record = read_metadata(path)
    if record.pop("kind", None) != _KIND:
        raise VeriCamError(f"{path} is a VeriCam checkpoint, but not a vehicle verifier.")
    try:
        return VerifierCard(**record)
    except TypeError as error:
        raise VeriCamError(f"{path} is not a whole vehicle verifier ({error}).") from error


def load_verifier(path: Path) -> tuple[Verifier, VerifierCard]:
    """On the CPU, and in evaluation mode. Nothing is downloaded."""
    card = read_verifier_card(path)
    try:
        network = create_verifier(card.method, download=False)
        network.load_state_dict(safetensors.torch.load_file(path))
    except (KeyError, RuntimeError) as error:
        raise VeriCamError(f"The weights in {path} do not fit the network it names.") from error
    return network.to(memory_format=torch.channels_last).eval(), card
