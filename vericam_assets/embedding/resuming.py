"""A training's state in one file, without pickles."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor, nn
from torch.amp import GradScaler
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from vericam_assets.embedding.checkpoints import read_metadata, save_tensors

log = logging.getLogger(__name__)

SAVE_EVERY_SECONDS = 15.0
# A large network trains at least this many times as long as it spends saving.
SAVE_TIME_RATIO = 20


class Autosave:
    def __init__(self) -> None:
        self._next = time.monotonic() + SAVE_EVERY_SECONDS

    @contextmanager
    def when_due(self) -> Iterator[bool]:
        """Yields whether to save, and times the saving."""
        now = time.monotonic()
        yield (due := now >= self._next)
        if due:
            self._next = now + max(SAVE_EVERY_SECONDS, SAVE_TIME_RATIO * (time.monotonic() - now))


def save_training(
    path: Path,
    network: nn.Module,
    optimiser: Optimizer,
    scheduler: LRScheduler,
    scaler: GradScaler,
    best: Mapping[str, Tensor],
    progress: Mapping[str, Any],
) -> None:
    tensors = {f"now/{name}": value for name, value in network.state_dict().items()}
    tensors |= {f"best/{name}": value for name, value in best.items()}
    state = optimiser.state_dict()
    for index, moments in state["state"].items():
        # Muon also notes how it treats each parameter, which it works out again.
        tensors |= {
            f"{index}/{n}": value for n, value in moments.items() if isinstance(value, Tensor)
        }
    record = {
        "progress": progress,
        "param_groups": state["param_groups"],
        "scheduler": scheduler.state_dict(),
        "scaler": scaler.state_dict(),
    }
    save_tensors(path, tensors, record)


def can_resume(path: Path) -> bool:
    """A file that a power cut has damaged costs its progress, and not every later run."""
    try:
        with safetensors.safe_open(path, "pt"):
            return True
    except FileNotFoundError:
        return False
    except safetensors.SafetensorError:
        log.warning("%s is damaged, so training starts again.", path)
        return False


def restore_training(
    path: Path, network: nn.Module, optimiser: Optimizer, scheduler: LRScheduler, scaler: GradScaler
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Returns the best weights so far, and the progress."""
    record = read_metadata(path)
    parts: dict[str, dict[str, Tensor]] = {}
    for key, value in safetensors.torch.load_file(path).items():
        part, name = key.split("/", 1)
        parts.setdefault(part, {})[name] = value.clone()
    network.load_state_dict(parts.pop("now"))
    best = parts.pop("best", {})
    moments = {int(index): values for index, values in parts.items()}
    # How a step is carried out belongs to this device, and not to the one that saved.
    groups = [
        saved | {name: own[name] for name in ("fused", "foreach", "capturable") if name in own}
        for saved, own in zip(record["param_groups"], optimiser.param_groups, strict=True)
    ]
    optimiser.load_state_dict({"state": moments, "param_groups": groups})
    scheduler.load_state_dict(record["scheduler"])
    if record["scaler"]:
        scaler.load_state_dict(record["scaler"])
    return best, record["progress"]
