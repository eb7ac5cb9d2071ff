"""The one gradient loop. A kill interrupts it without changing its result."""

import itertools
import logging
import math
import time
from abc import ABC, abstractmethod
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau
from tqdm import tqdm

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.parallel import in_order
from vericam_assets.nn import devices
from vericam_assets.nn.checkpoint_files import read_metadata
from vericam_assets.nn.checkpoints import Curves, save_tensors
from vericam_assets.nn.process_group import ALONE, ProcessGroup

log = logging.getLogger(__name__)

SAVE_EVERY_SECONDS = 15.0
# A large network trains at least this many times as long as it spends saving.
SAVE_TIME_RATIO = 20
# Reading a loss makes the processor wait for a GPU, so there it is done only every few steps.
STEPS_PER_READING = {"cpu": 1, "cuda": 10}
_WARN_ABOVE_SECONDS = 3 * 3600


class Trainer(ABC):
    """A subclass says what a batch and its loss are, and scores the network after each stage."""

    # What to do if the loss diverges, and if the training will take hours.
    remedy, if_slow = "Lower the learning rate.", ""
    # The limit on the gradient's norm.
    clip: float | None = None

    def __init__(
        self,
        network: nn.Module,
        optimiser: Optimizer,
        seed: int,
        precision: torch.dtype | None,
        group: ProcessGroup = ALONE,
    ) -> None:
        self.network, self.optimiser, self.seed, self.group = network, optimiser, seed, group
        self.device, self._precision = next(network.parameters()).device, precision
        self._scaler = torch.amp.GradScaler(self.device.type, enabled=precision == torch.float16)
        self.step, self.last, self.seconds = 0, 0, 0.0
        self.curves: Curves = {}
        # Of this stage. The unread ones are still on the device.
        self._losses: list[float] = []
        self._unread: list[Tensor] = []
        self._best: dict[str, Tensor] = {}

    @abstractmethod
    def batch(self, step: int) -> Any:
        """It depends on the step and the seed alone, and is made ahead on another thread."""

    @abstractmethod
    def loss(self, batch: Any) -> Tensor: ...

    @abstractmethod
    def schedule(self) -> LRScheduler: ...

    @abstractmethod
    def ends_a_stage(self) -> bool: ...

    def validate(self) -> dict[str, float]:
        return {}

    def is_best(self) -> bool:
        """Whether the stage that has just ended is the one to keep. If none is, the last stays."""
        return False

    def progress(self) -> float:
        """From 0 to 1, where the training ends."""
        return min(1, self.step / self.last)

    def before_training(self) -> None:  # noqa: B027
        pass

    def train(self, state_file: Path, steps: int, threads: int | None = 1) -> None:
        """Go on from `state_file` if it exists. On a GPU, `threads` make the batches."""
        self.last = steps
        self._scheduler = self.schedule()
        self._resume(state_file)
        self.before_training()
        first, clock = self.step, time.monotonic()
        started, due = self.seconds, clock + SAVE_EVERY_SECONDS
        batches = in_order(
            self.batch, itertools.count(first), 1 if self.device.type == "cpu" else threads
        )
        shape, hidden = "{l_bar}{bar}| {elapsed}<{remaining}", None if self.group.leads else True
        bar = tqdm(
            None, "Training", 1, False, initial=self.progress(), bar_format=shape, disable=hidden
        )
        with bar, closing(batches):
            while self.progress() < 1:
                self._take_step(next(batches))
                before, clock = clock, time.monotonic()
                self.seconds += clock - before
                if not isinstance(self._scheduler, ReduceLROnPlateau):
                    self._scheduler.step()
                bar.update(self.progress() - bar.n)
                # The first step sets much up, so the next three are timed.
                if self.step == first + 1:
                    started = self.seconds
                elif self.step == first + 4:
                    self._warn_if_slow((self.seconds - started) / 3 * (steps - self.step))
                ended = self.ends_a_stage() or self.progress() == 1
                if not ended and self.step % STEPS_PER_READING[self.device.type]:
                    continue
                self._read_losses()
                if ended:
                    self._end_stage()
                if (now := time.monotonic()) >= due and self.group.leads:
                    self._save(state_file)
                    due = now + max(SAVE_EVERY_SECONDS, SAVE_TIME_RATIO * (time.monotonic() - now))
        if self._best:
            self.network.load_state_dict(self._best)
        self.network.eval()

    def _take_step(self, batch: Any) -> None:
        group, scaler = self.group, self._scaler
        # Seeding each step makes dropout, too, the same in a resumed run.
        torch.manual_seed(self.seed * 1_000_003 + self.step * group.size + group.rank)
        self.network.train()
        with devices.autocast(self.device, self._precision):
            loss = self.loss(batch)
        self.optimiser.zero_grad()
        # A process group takes the mean of its gradients, and the sum of its shares is wanted.
        scaler.scale(group.size * loss).backward()
        if self.clip:
            scaler.unscale_(self.optimiser)
            nn.utils.clip_grad_norm_(self.network.parameters(), self.clip)
        scaler.step(self.optimiser)
        scaler.update()
        self.step += 1
        self._unread.append(loss.detach())

    def _warn_if_slow(self, seconds: float) -> None:
        if self.if_slow and seconds > _WARN_ABOVE_SECONDS:
            message = "At this pace, this training takes about %.0f hours. Ctrl-C stops it. %s"
            log.warning(message, seconds / 3600, self.if_slow)

    def _read_losses(self) -> None:
        losses = self.group.total(torch.stack(self._unread)).tolist()
        self._unread.clear()
        for step, loss in enumerate(losses, self.step - len(losses)):
            if not math.isfinite(loss):
                raise VeriCamError(f"Training diverged at step {step}. {self.remedy}")
        self._losses += losses

    def _end_stage(self) -> None:
        scores = {"train_loss": fmean(self._losses), **self.validate()}
        self._losses.clear()
        for name, score in ({"step": self.step} | scores).items():
            self.curves.setdefault(name, []).append(score)
        if isinstance(self._scheduler, ReduceLROnPlateau):
            self._scheduler.step(scores["train_loss"])
        if self.is_best():
            self._best = {k: v.to("cpu", copy=True) for k, v in self.network.state_dict().items()}
        shown = (f"{name.replace('_', ' ')} {score:.3g}" for name, score in scores.items())
        log.info("  Step %d (%.0f%%): %s", self.step, 100 * self.progress(), ", ".join(shown))

    def _save(self, path: Path) -> None:
        state = self.optimiser.state_dict()
        parts = {"now": self.network.state_dict(), "best": self._best, **state["state"]}
        # Muon also notes how it treats each parameter, which it works out again.
        tensors = {
            f"{part}/{name}": value
            for part, values in parts.items()
            for name, value in values.items()
            if isinstance(value, Tensor)
        }
        progress = {"step": self.step, "seconds": self.seconds, "curves": self.curves}
        record = {
            "progress": progress | {"losses": self._losses},
            "param_groups": state["param_groups"],
            "scheduler": self._scheduler.state_dict(),
            "scaler": self._scaler.state_dict(),
        }
        save_tensors(path, tensors, record)

    def _resume(self, path: Path) -> None:
        try:
            self._restore(safetensors.torch.load_file(path), read_metadata(path))
            log.info("Resuming training at step %d.", self.step)
        except FileNotFoundError:
            pass
        except safetensors.SafetensorError:
            log.warning("%s is damaged, so training starts again.", path)
        steps = torch.zeros(self.group.size, dtype=torch.int64, device=self.device)
        steps[self.group.rank] = self.step
        if len(self.group.total(steps).unique()) > 1:
            raise VeriCamError(
                f"The processes would resume at different steps. Copy {path} from the first "
                "machine to the others, or share the folder."
            )

    def _restore(self, tensors: dict[str, Tensor], record: dict[str, Any]) -> None:
        parts: dict[str, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            part, name = key.split("/", 1)
            parts.setdefault(part, {})[name] = value.clone()
        self.network.load_state_dict(parts.pop("now"))
        self._best, progress = parts.pop("best", {}), record["progress"]
        # How a step is carried out belongs to this device, and not to the one that saved.
        groups = [
            saved | {name: own[name] for name in ("fused", "foreach", "capturable") if name in own}
            for saved, own in zip(record["param_groups"], self.optimiser.param_groups, strict=True)
        ]
        moments = {int(index): values for index, values in parts.items()}
        self.optimiser.load_state_dict({"state": moments, "param_groups": groups})
        self._scheduler.load_state_dict(record["scheduler"])
        if record["scaler"]:
            self._scaler.load_state_dict(record["scaler"])
        self.step, self.curves = progress["step"], progress["curves"]
        # In version 0.1.0, a triplet training had another name for its losses, and no clock.
        self._losses = progress.get("losses", progress.get("epoch_losses"))
        self.seconds = progress.get("seconds", 0.0)
