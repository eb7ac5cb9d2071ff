"""The paper's training loop, which a kill interrupts without changing its result."""

import copy
import logging
import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor
from tqdm import tqdm

from vericam_assets.datasets.frames import Frame
from vericam_assets.embedding import devices
from vericam_assets.embedding.checkpoints import Curves, read_metadata, save_tensors
from vericam_assets.embedding.inference import Feeder, batches
from vericam_assets.embedding.settings import TripletTraining
from vericam_assets.embedding.triplets import TripletSampler, pair_accuracy, triplet_loss
from vericam_assets.errors import VeriCamError

log = logging.getLogger(__name__)

SAVE_EVERY_SECONDS = 15.0
# A large network trains at least this many times as long as it spends saving.
SAVE_TIME_RATIO = 20
_TRAINING, _VALIDATION = 0, 1


@dataclass
class Progress:
    step: int = 0
    epoch_losses: list[float] = field(default_factory=list)
    curves: Curves = field(default_factory=dict)

    @property
    def epochs_since_best(self) -> int:
        accuracy = self.curves.get("val_accuracy")
        return len(accuracy) - 1 - accuracy.index(max(accuracy)) if accuracy else 0


class TripletTrainer:
    def __init__(
        self,
        feeder: Feeder,
        settings: TripletTraining,
        train: Sequence[Frame],
        val: Sequence[Frame],
        seed: int,
    ) -> None:
        self._feeder, self._settings, self._seed = feeder, settings, seed
        self._train, self._val = TripletSampler(train), TripletSampler(val)
        self._network = feeder.embedder
        self._device = self._network.device
        self._optimiser = torch.optim.Adam(self._network.parameters(), settings.learning_rate)
        self._scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(
            self._optimiser,
            factor=settings.lr_factor,
            patience=settings.lr_patience,
            min_lr=settings.min_lr,
        )
        half = devices.reduced_precision(self._device) == torch.float16
        self._scaler = torch.amp.GradScaler(self._device.type, enabled=half)
        self._best: dict[str, Tensor] = {}
        self.progress = Progress()

    def run(self, state_file: Path, max_steps: int | None = None) -> None:
        """Train, from `state_file` if it exists, and leave the network at its best epoch."""
        settings = self._settings
        last = min(settings.epochs * settings.batches_per_epoch, max_steps or math.inf)
        if state_file.exists():
            self._restore(state_file)
            log.info("Resuming training at step %d.", self.progress.step)
        if settings.needs_gpu and self._device.type == "cpu":
            log.warning(self._estimate(int(last)))
        progress = self.progress
        save_at = time.monotonic() + SAVE_EVERY_SECONDS
        bar = tqdm(None, "Training", last, False, initial=progress.step, unit="step", disable=None)
        with bar, ThreadPoolExecutor(1) as loader:
            upcoming = loader.submit(self._batch, progress.step)
            while (
                progress.step < last
                and progress.epochs_since_best < settings.early_stopping_patience
            ):
                pixels, upcoming = upcoming.result(), loader.submit(self._batch, progress.step + 1)
                self._take_step(pixels)
                bar.update()
                if progress.step % settings.batches_per_epoch == 0 or progress.step == last:
                    self._end_epoch()
                if (now := time.monotonic()) >= save_at:
                    self._save(state_file)
                    save_at = now + max(
                        SAVE_EVERY_SECONDS, SAVE_TIME_RATIO * (time.monotonic() - now)
                    )
        self._network.load_state_dict(self._best)
        self._network.eval()

    def _batch(self, step: int) -> Tensor:
        frames = self._train.draw(self._settings.triplets_per_batch, (self._seed, _TRAINING, step))
        return self._feeder.pixels(frames)

    def _take_step(self, pixels: Tensor) -> None:
        # Seeding each step makes dropout, too, the same in a resumed run.
        torch.manual_seed(self._seed * 1_000_003 + self.progress.step)
        self._network.train()
        with devices.autocast(self._device):
            vectors = self._network(pixels)
        loss = triplet_loss(vectors, self._settings.margin)
        if not math.isfinite(value := loss.item()):
            raise VeriCamError(
                f"Training diverged at step {self.progress.step}. Lower triplet.learning_rate."
            )
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self.progress.step += 1
        self.progress.epoch_losses.append(value)

    def _end_epoch(self) -> None:
        progress = self.progress
        vectors = self._validation_vectors()
        scores = {
            "step": progress.step,
            "train_loss": sum(progress.epoch_losses) / len(progress.epoch_losses),
            "val_loss": float(triplet_loss(vectors, self._settings.margin)),
            "val_accuracy": 100 * pair_accuracy(vectors, self._settings.genuine_above),
            "learning_rate": self._optimiser.param_groups[0]["lr"],
        }
        for name, score in scores.items():
            progress.curves.setdefault(name, []).append(score)
        progress.epoch_losses.clear()
        self._scheduler.step(scores["train_loss"])
        if progress.epochs_since_best == 0:
            weights = self._network.state_dict()
            self._best = {name: tensor.to("cpu", copy=True) for name, tensor in weights.items()}
        log.info(
            "Epoch %d: loss %.3f, validation accuracy %.1f",
            len(progress.curves["step"]),
            scores["train_loss"],
            scores["val_accuracy"],
        )

    @torch.no_grad()
    def _validation_vectors(self) -> Tensor:
        seed = (self._seed, _VALIDATION, self.progress.step)
        frames = self._val.draw(self._settings.validation_triplets, seed)
        rows = {frame: row for row, frame in enumerate(dict.fromkeys(frames))}
        self._network.eval()
        with devices.autocast(self._device):
            parts = [self._network(self._feeder.pixels(batch)) for batch in batches(list(rows))]
        return torch.cat(parts)[[rows[frame] for frame in frames]]

    def _estimate(self, last: int) -> str:
        """Time two triplets on a copy of the network, and scale that up."""
        settings = self._settings
        trial, pixels = copy.deepcopy(self._network), self._network.blank().expand(6, -1, -1, -1)
        started = time.perf_counter()
        trial(pixels).sum().backward()
        step = (time.perf_counter() - started) * settings.triplets_per_batch / 2
        soonest = min(last, (settings.early_stopping_patience + 1) * settings.batches_per_epoch)
        low, high = (
            timedelta(seconds=round(step * max(0, steps - self.progress.step)))
            for steps in (soonest, last)
        )
        span = f"about {high}" if low == high else f"from {low} to {high}"
        return (
            f"This preset needs a GPU to finish. On this CPU a step takes about {step:.0f} s, so "
            f"training will take {span}, plus validation. Ctrl-C stops it. Try --preset "
            "paper-small or --max-steps, or take it to a GPU with `vericam pack`."
        )

    def _save(self, path: Path) -> None:
        tensors = {f"now/{name}": value for name, value in self._network.state_dict().items()}
        tensors |= {f"best/{name}": value for name, value in self._best.items()}
        optimiser = self._optimiser.state_dict()
        for index, moments in optimiser["state"].items():
            tensors |= {f"{index}/{name}": value for name, value in moments.items()}
        record = {
            "progress": asdict(self.progress),
            "param_groups": optimiser["param_groups"],
            "scheduler": self._scheduler.state_dict(),
            "scaler": self._scaler.state_dict(),
        }
        save_tensors(path, tensors, record)

    def _restore(self, path: Path) -> None:
        record = read_metadata(path)
        parts: dict[str, dict[str, Tensor]] = {}
        for key, value in safetensors.torch.load_file(path).items():
            part, name = key.split("/", 1)
            parts.setdefault(part, {})[name] = value.clone()
        self._network.load_state_dict(parts.pop("now"))
        self._best = parts.pop("best", {})
        moments = {int(index): values for index, values in parts.items()}
        self._optimiser.load_state_dict({"state": moments, "param_groups": record["param_groups"]})
        self._scheduler.load_state_dict(record["scheduler"])
        if record["scaler"]:
            self._scaler.load_state_dict(record["scaler"])
        self.progress = Progress(**record["progress"])
