"""Training a reader. A kill interrupts it without changing its result."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from tqdm import tqdm

from vericam_assets.datasets.demo.plates import draw_plate
from vericam_assets.datasets.images import Pixels
from vericam_assets.embedding import devices
from vericam_assets.embedding.checkpoints import Curves
from vericam_assets.embedding.resuming import Autosave, can_resume, restore_training, save_training
from vericam_assets.errors import VeriCamError
from vericam_assets.ocr import tokens
from vericam_assets.ocr.accuracy import accuracies
from vericam_assets.ocr.augmentation import augment
from vericam_assets.ocr.parseq import PARSeq
from vericam_assets.ocr.reading import read_plates
from vericam_assets.ocr.settings import Schedule
from vericam_assets.parallel import in_order

log = logging.getLogger(__name__)

_VALIDATIONS = 10
_GENERATED_VALIDATION = 500
_HARSH, _MILD = 1.0, 0.5
# Not 0, which a seed cannot tell from its own padding.
_BATCHES, _EPOCHS, _VALIDATION = 1, 2, 3
_WARN_ABOVE_SECONDS = 3 * 3600


@dataclass(frozen=True)
class Plates:
    crops: Pixels
    texts: Sequence[str]


def _generated(rng: np.random.Generator) -> tuple[Pixels, str]:
    plate, text = draw_plate(rng)
    return augment(plate, rng, _HARSH), text


def generated_validation() -> Plates:
    rng = np.random.default_rng([0, _VALIDATION])
    crops, texts = zip(*(_generated(rng) for _ in range(_GENERATED_VALIDATION)), strict=True)
    return Plates(np.stack(crops), texts)


def mean_accuracies(reader: PARSeq, plates: Plates) -> dict[str, float]:
    readings = [text for text, _ in read_plates(reader, plates.crops)]
    return {name: fmean(each) for name, each in accuracies(plates.texts, readings).items()}


class ReaderTrainer:
    """Without `train`, every plate is generated."""

    def __init__(
        self, reader: PARSeq, schedule: Schedule, train: Plates | None, val: Plates, seed: int
    ) -> None:
        self.reader, self._schedule, self._train, self._val = reader, schedule, train, val
        self._seed, self._device = seed, reader.device
        self._order = lru_cache(4)(self._shuffle)
        reader.to(memory_format=torch.channels_last)
        matrices = [each for each in reader.parameters() if each.ndim in (2, 4)]
        others = [each for each in reader.parameters() if each.ndim not in (2, 4)]
        groups: list[dict] = [{"params": matrices}, {"params": others, "weight_decay": 0}]
        self._optimiser = torch.optim.AdamW(
            groups,
            weight_decay=schedule.weight_decay,
            # Fused steps walk through memory, where restored moments would lie in another order.
            foreach=True,
        )
        self._precision = devices.training_precision(self._device)
        half = self._precision == torch.float16
        self._scaler = torch.amp.GradScaler(self._device.type, enabled=half)
        self._best: dict[str, Tensor] = {}
        self._losses: list[float] = []
        self.step = 0
        self.curves: Curves = {}

    @property
    def kept(self) -> dict[str, float]:
        """The figures of the best validation, and of equals the latest."""
        accuracy = self.curves["val_character_accuracy"]
        best = len(accuracy) - 1 - int(np.argmax(accuracy[::-1]))
        return {name: values[best] for name, values in self.curves.items()}

    def run(self, state_file: Path, max_steps: int | None = None) -> None:
        """Train, from `state_file` if it exists, and leave the reader at its best validation."""
        schedule = self._schedule
        plates = len(self._train.texts) if self._train else 0
        planned = schedule.steps or schedule.epochs * math.ceil(plates / schedule.batch)
        last = min(planned, max_steps or planned)
        cycle = torch.optim.lr_scheduler.OneCycleLR(
            self._optimiser,
            schedule.learning_rate,
            # torch divides by zero in a phase of less than two steps.
            total_steps=last + 3,
            pct_start=min(0.9, max(schedule.warm_up, 2 / (last + 3))),
            cycle_momentum=False,
        )
        parts = self.reader, self._optimiser, cycle, self._scaler
        if can_resume(state_file):
            self._best, progress = restore_training(state_file, *parts)
            self.step, self._losses, self.curves = (
                progress["step"],
                progress["losses"],
                progress["curves"],
            )
            log.info("Resuming at step %d of %d.", self.step, last)
        checks = {math.ceil(last * (n + 1) / _VALIDATIONS) for n in range(_VALIDATIONS)}
        autosave, first, started = Autosave(), self.step, time.monotonic()
        bar = tqdm(None, "Training", last, False, initial=first, unit="step", disable=None)
        threads = 1 if self._device.type == "cpu" else None
        with bar, closing(in_order(self._batch, range(first, last), threads)) as batches:
            for batch in batches:
                self._take_step(*batch)
                cycle.step()
                bar.update()
                if self.step in checks:
                    self._validate(last)
                # The first step sets much up, so the next three are timed.
                if self.step == first + 1:
                    started = time.monotonic()
                if self.step == first + 4:
                    _warn_if_slow((time.monotonic() - started) / 3 * (last - self.step))
                with autosave.when_due() as due:
                    if due:
                        progress = {
                            "step": self.step,
                            "losses": self._losses,
                            "curves": self.curves,
                        }
                        save_training(state_file, *parts, self._best, progress)
        self.reader.load_state_dict(self._best)
        self.reader.eval()

    def _shuffle(self, epoch: int, count: int) -> np.ndarray:
        return np.random.default_rng([self._seed, _EPOCHS, epoch]).permutation(count)

    def _sample(self, drawn: int, rng: np.random.Generator) -> tuple[Pixels, str]:
        if not (train := self._train):
            return _generated(rng)
        epoch, place = divmod(drawn, len(train.texts))
        row = self._order(epoch, len(train.texts))[place]
        return augment(train.crops[row], rng, _MILD), train.texts[row]

    def _batch(self, step: int) -> tuple[Tensor, Tensor, Tensor]:
        rng, size = np.random.default_rng([self._seed, _BATCHES, step]), self._schedule.batch
        samples = [self._sample(drawn, rng) for drawn in range(step * size, (step + 1) * size)]
        crops, texts = zip(*samples, strict=True)
        targets = tokens.encode(texts)
        orders = tokens.draw_orders(targets.shape[1] - 1, self._schedule.permutations, rng)
        return torch.from_numpy(np.stack(crops)), targets, orders

    @contextmanager
    def _mixed_precision(self) -> Iterator[None]:
        # A CPU's fused attention takes longer over a bf16 gradient than all the other layers.
        plain = sdpa_kernel(SDPBackend.MATH) if self._device.type == "cpu" else nullcontext()
        with plain, devices.autocast(self._device, self._precision):
            yield

    def _take_step(self, pixels: Tensor, targets: Tensor, orders: Tensor) -> None:
        # Seeding each step makes dropout, too, the same in a resumed run.
        torch.manual_seed(self._seed * 1_000_003 + self.step)
        self.reader.train()
        with self._mixed_precision():
            loss = self.reader.loss(pixels, targets, orders, self._schedule.ctc)
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimiser)
        torch.nn.utils.clip_grad_norm_(self.reader.parameters(), self._schedule.clip)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._losses.append(loss.item())
        if not math.isfinite(self._losses[-1]):
            raise VeriCamError(f"Training diverged at step {self.step}. Lower learning_rate.")
        self.step += 1

    def _validate(self, last: int) -> None:
        scores = {"step": self.step, "train_loss": fmean(self._losses)}
        scores |= {f"val_{k}": v for k, v in mean_accuracies(self.reader, self._val).items()}
        self._losses.clear()
        for name, score in scores.items():
            self.curves.setdefault(name, []).append(score)
        if self.kept["step"] == self.step:
            weights = self.reader.state_dict()
            self._best = {name: tensor.to("cpu", copy=True) for name, tensor in weights.items()}
        log.info(
            "  Step %(step)d of %(last)d: loss %(train_loss).3f; in validation, plates "
            "%(val_plate_accuracy).1f and characters %(val_character_accuracy).1f",
            scores | {"last": last},
        )


def _warn_if_slow(seconds: float) -> None:
    if seconds > _WARN_ABOVE_SECONDS:
        log.warning(
            "At this pace, this one training takes about %.0f hours. Ctrl-C stops it. Try a GPU, "
            "--reader cpu or --max-steps.",
            seconds / 3600,
        )
