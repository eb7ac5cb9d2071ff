"""Training a verifier. After a kill it carries on from its last save."""

import itertools
import logging
import math
import time
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from tqdm import tqdm

from vericam_assets.embedding import devices
from vericam_assets.embedding.checkpoints import Curves
from vericam_assets.embedding.resuming import Autosave, can_resume, restore_training, save_training
from vericam_assets.errors import VeriCamError
from vericam_assets.parallel import in_order
from vericam_assets.vehicles.networks.base import Verifier
from vericam_assets.vehicles.sampling import Sampler

log = logging.getLogger(__name__)

_REPORTS = 10
_CLIP = 5.0


def train_verifier(
    network: Verifier,
    sampler: Sampler,
    state_file: Path,
    *,
    batch: int,
    steps: int,
    seconds: float | None = None,
) -> tuple[float, Curves]:
    """Train for `steps`, or else for `seconds`. Returns the seconds taken, and the loss curve."""
    device = network.device
    precision = devices.training_precision(device)
    state: dict[str, Any] = {
        "step": 0,
        "seconds": 0.0,
        "losses": [],
        "curves": {"step": [], "train_loss": []},
    }

    def progress() -> float:
        return min(1, state["seconds"] / seconds if seconds else state["step"] / steps)

    network.to(memory_format=torch.channels_last).train()
    optimiser = network.optimiser()
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda n: network.rate(n, progress()))
    scaler = torch.amp.GradScaler(device.type, enabled=precision == torch.float16)
    parts = network, optimiser, schedule, scaler
    if can_resume(state_file):
        state |= restore_training(state_file, *parts)[1]
        log.info("Resuming at step %d.", state["step"])
    threads, autosave, clock = 1 if device.type == "cpu" else None, Autosave(), time.monotonic()
    batches = in_order(lambda n: sampler.batch(n, batch), itertools.count(state["step"]), threads)
    shape = "{l_bar}{bar}| {elapsed}<{remaining}"
    bar = tqdm(None, "Training", 1, False, initial=progress(), bar_format=shape, disable=None)
    with bar, closing(batches):
        while progress() < 1:
            # Seeding each step makes dropout, too, the same in a resumed run.
            torch.manual_seed(state["step"])
            with devices.autocast(device, precision):
                loss = network.loss(*(part.to(device) for part in next(batches)))
            if not math.isfinite(loss.item()):
                raise VeriCamError(f"Training diverged at step {state['step']}. Try another seed.")
            optimiser.zero_grad()
            scaler.scale(loss).backward()
            scaler.unscale_(optimiser)
            torch.nn.utils.clip_grad_norm_(network.parameters(), _CLIP)
            scaler.step(optimiser)
            scaler.update()
            before, clock = clock, time.monotonic()
            state["seconds"] += clock - before
            state["step"] += 1
            state["losses"].append(loss.item())
            schedule.step()
            bar.update(progress() - bar.n)
            if progress() * _REPORTS >= min(_REPORTS, len(state["curves"]["step"]) + 1):
                state["curves"]["step"].append(state["step"])
                state["curves"]["train_loss"].append(mean := fmean(state["losses"]))
                state["losses"].clear()
                log.info("  %3.0f%%, step %d: loss %.3f", 100 * progress(), state["step"], mean)
            with autosave.when_due() as due:
                if due:
                    save_training(state_file, *parts, {}, state)
    network.eval()
    return state["seconds"], state["curves"]
