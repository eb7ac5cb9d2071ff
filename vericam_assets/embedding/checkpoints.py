"""A network with everything needed to use it, as one safetensors file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from vericam_assets.embedding.networks import Embedder, create_embedder
from vericam_assets.embedding.settings import (
    Clustering,
    DiscriminantFit,
    Network,
    Preset,
    Thresholds,
    TripletTraining,
)
from vericam_assets.errors import VeriCamError
from vericam_assets.files import check_format, replacing

FORMAT = 1
Curves = dict[str, list[float]]


@dataclass(frozen=True)
class Card:
    """What a checkpoint says about itself."""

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


def tensor_bytes(tensors: dict[str, Tensor], record: dict[str, Any]) -> bytes:
    metadata = {"vericam": json.dumps({"format": FORMAT, **record})}
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(plain, metadata)


def save_tensors(path: Path, tensors: dict[str, Tensor], record: dict[str, Any]) -> None:
    with replacing(path, durable=True) as draft:
        draft.write_bytes(tensor_bytes(tensors, record))


def read_metadata(path: Path) -> dict[str, Any]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            record: dict[str, Any] = json.loads(file.metadata()["vericam"])
    except OSError as error:
        raise VeriCamError(f"Cannot read {path}: {error}.") from error
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise VeriCamError(
            f"{path} is not a whole VeriCam checkpoint in safetensors format."
        ) from error
    check_format(path, record.pop("format", None), FORMAT)
    return record


def save_checkpoint(path: Path, embedder: Embedder, card: Card) -> None:
    save_tensors(path, embedder.state_dict(), asdict(card))


def read_card(path: Path) -> Card:
    record = read_metadata(path)
    if "kind" in record:
        raise VeriCamError(f"{path} is a {record['kind']}, not a model of cameras.")
    try:
        return Card(preset_from_json(record.pop("preset")), **record)
    except (KeyError, TypeError, ValueError) as error:
        raise VeriCamError(f"{path} is not a finished VeriCam checkpoint ({error}).") from error


def load_checkpoint(path: Path) -> tuple[Embedder, Card]:
    """The network, on the CPU and in evaluation mode. Nothing is downloaded."""
    card = read_card(path)
    embedder = create_embedder(card.preset, download=False)
    try:
        embedder.load_state_dict(safetensors.torch.load_file(path))
    except RuntimeError as error:
        raise VeriCamError(f"The weights in {path} do not fit the network it names.") from error
    return embedder, card
