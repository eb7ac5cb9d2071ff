"""A reader as one safetensors file, and weights from elsewhere."""

import pickle
import re
from dataclasses import dataclass, field
from pathlib import Path

import huggingface_hub
import safetensors.torch
import torch
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError
from torch import Tensor

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.nn.checkpoints import Checkpoints, Curves
from vericam_assets.nn.model_kinds import READER
from vericam_assets.plates.parseq import PARSeq
from vericam_assets.plates.settings import Architecture

HUB = "hf-hub:"
_HUB_FILES = ("model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class ReaderCard:
    network: Architecture
    # What it was trained on, in words.
    origin: str
    steps: int = 0
    curves: Curves = field(default_factory=dict)


_CHECKPOINTS = Checkpoints[PARSeq, ReaderCard](
    READER,
    lambda network, **rest: ReaderCard(Architecture(**network), **rest),
    lambda card: PARSeq(card.network),
)
save_reader, read_reader_card = _CHECKPOINTS.save, _CHECKPOINTS.read_card
load_reader = _CHECKPOINTS.load


def weights_file(source: str) -> Path:
    """A path as it is, or `hf-hub:OWNER/NAME` once it is downloaded."""
    if not source.startswith(HUB):
        return Path(source)
    for name in _HUB_FILES:
        try:
            return Path(huggingface_hub.hf_hub_download(source.removeprefix(HUB), name))
        except (EntryNotFoundError, HfHubHTTPError, OSError, ValueError) as error:
            reason = str(error).strip().splitlines()[0]
    raise VeriCamError(f"Cannot get {' or '.join(_HUB_FILES)} from {source}: {reason}")


def load_weights(path: Path, architecture: Architecture) -> PARSeq:
    """PARSeq's published state, in safetensors or torch's format. Only tensors are read."""
    state: object
    try:
        if path.suffix == ".safetensors":
            state = safetensors.torch.load_file(path)
        else:
            state = torch.load(path, "cpu", weights_only=True)
    except OSError as error:
        raise VeriCamError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (
        pickle.UnpicklingError,
        safetensors.SafetensorError,
        RuntimeError,
        EOFError,
        LookupError,
        ValueError,
    ) as error:
        raise VeriCamError(
            f"{path} is damaged, or holds more than tensors. VeriCam runs no code from a file."
        ) from error
    state = state.get("state_dict", state) if isinstance(state, dict) else None
    if not isinstance(state, dict) or not all(isinstance(v, Tensor) for v in state.values()):
        raise VeriCamError(f"{path} is not a state dict, which maps names to tensors.")
    # The authors' training module keeps the network under `model`.
    state = {re.sub(r"^model\.", "", str(name)): value for name, value in state.items()}
    reader = PARSeq(architecture)
    wanted = reader.state_dict()
    shared = sorted(wanted.keys() & state.keys())
    faults = {
        "missing": sorted(wanted.keys() - state.keys()),
        "unknown": sorted(state.keys() - wanted.keys()),
        "of another shape": [name for name in shared if state[name].shape != wanted[name].shape],
        "not finite": [name for name in shared if not state[name].isfinite().all()],
    }
    if listed := "; ".join(
        f"{fault}: {some(names, 2)}" for fault, names in faults.items() if names
    ):
        raise VeriCamError(
            f"The weights in {path} do not fit the reader ({listed}). The published PARSeq-tiny "
            "needs the `paper` reader."
        )
    reader.load_state_dict(state)
    return reader.eval()
