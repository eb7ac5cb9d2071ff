"""The checkpoint of a model of cameras."""

from dataclasses import dataclass, field
from typing import Any

from vericam_assets.embedding.networks import Embedder, create_embedder
from vericam_assets.embedding.settings import (
    Clustering,
    DiscriminantFit,
    Network,
    Preset,
    Thresholds,
    TripletTraining,
)
from vericam_assets.nn.checkpoints import Checkpoints, Curves
from vericam_assets.nn.model_kinds import EMBEDDER


@dataclass(frozen=True)
class Card:
    preset: Preset
    scenario: str
    # A digest of the training and validation images with their cameras.
    data: str
    steps: int = 0
    curves: Curves = field(default_factory=dict)


def preset_from_json(record: dict[str, Any]) -> Preset:
    return Preset(
        Network(**record["network"]),
        TripletTraining(**record["triplet"]),
        DiscriminantFit(**record["discriminant"]),
        Thresholds(**record["thresholds"]),
        Clustering(**record["clustering"]),
    )


_CHECKPOINTS = Checkpoints[Embedder, Card](
    EMBEDDER,
    lambda preset, **rest: Card(preset_from_json(preset), **rest),
    lambda card: create_embedder(card.preset, download=False),
)
save_checkpoint, read_card = _CHECKPOINTS.save, _CHECKPOINTS.read_card
load_checkpoint = _CHECKPOINTS.load
