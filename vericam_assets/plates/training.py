"""Training a reader."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.optim.lr_scheduler import OneCycleLR

from vericam_assets.nn import devices
from vericam_assets.nn.loop import Trainer
from vericam_assets.plates import tokens
from vericam_assets.plates.accuracy import accuracies
from vericam_assets.plates.augmentation import augment
from vericam_assets.plates.parseq import PARSeq
from vericam_assets.plates.reading import read_plates
from vericam_assets.plates.settings import Schedule
from vericam_assets.sources.images import Pixels
from vericam_assets.synthetic.plates import draw_plate

_STAGES = 10
_GENERATED_VALIDATION = 500
_HARSH, _MILD = 1.0, 0.5
# Not 0, which a seed cannot tell from its own padding.
_BATCHES, _EPOCHS, _VALIDATION = 1, 2, 3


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


class ReaderTrainer(Trainer):
    """Without `train`, every plate is generated."""

    remedy, if_slow = "Lower learning_rate.", "Try a GPU, --reader cpu or --max-steps."

    def __init__(
        self, reader: PARSeq, schedule: Schedule, train: Plates | None, val: Plates, seed: int
    ) -> None:
        self.reader, self._schedule, self._train, self._val = reader, schedule, train, val
        self._order, self.clip = lru_cache(4)(self._shuffle), schedule.clip
        reader.to(memory_format=torch.channels_last)
        matrices = [each for each in reader.parameters() if each.ndim in (2, 4)]
        others = [each for each in reader.parameters() if each.ndim not in (2, 4)]
        groups: list[dict] = [{"params": matrices}, {"params": others, "weight_decay": 0}]
        # Fused steps walk through memory, where restored moments would lie in another order.
        adam = torch.optim.AdamW(groups, weight_decay=schedule.weight_decay, foreach=True)
        super().__init__(reader, adam, seed, devices.training_precision(reader.device))

    @property
    def kept(self) -> dict[str, float]:
        """The figures of the best validation, and of equals the latest."""
        accuracy = self.curves["val_character_accuracy"]
        best = len(accuracy) - 1 - int(np.argmax(accuracy[::-1]))
        return {name: values[best] for name, values in self.curves.items()}

    def run(self, state_file: Path, max_steps: int | None = None) -> None:
        schedule, plates = self._schedule, len(self._train.texts) if self._train else 0
        planned = schedule.steps or schedule.epochs * math.ceil(plates / schedule.batch)
        self.train(state_file, min(planned, max_steps or planned), threads=None)

    def schedule(self) -> OneCycleLR:
        # torch divides by zero in a phase of less than two steps.
        own, steps = self._schedule, self.last + 3
        warm_up = min(0.9, max(own.warm_up, 2 / steps))
        return OneCycleLR(
            self.optimiser, own.learning_rate, steps, pct_start=warm_up, cycle_momentum=False
        )

    def _shuffle(self, epoch: int, count: int) -> np.ndarray:
        return np.random.default_rng([self.seed, _EPOCHS, epoch]).permutation(count)

    def _sample(self, drawn: int, rng: np.random.Generator) -> tuple[Pixels, str]:
        if not (train := self._train):
            return _generated(rng)
        epoch, place = divmod(drawn, len(train.texts))
        row = self._order(epoch, len(train.texts))[place]
        return augment(train.crops[row], rng, _MILD), train.texts[row]

    def batch(self, step: int) -> tuple[Tensor, Tensor, Tensor]:
        rng, size = np.random.default_rng([self.seed, _BATCHES, step]), self._schedule.batch
        samples = [self._sample(drawn, rng) for drawn in range(step * size, (step + 1) * size)]
        crops, texts = zip(*samples, strict=True)
        targets = tokens.encode(texts)
        orders = tokens.draw_orders(targets.shape[1] - 1, self._schedule.permutations, rng)
        return torch.from_numpy(np.stack(crops)), targets, orders

    def loss(self, batch: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        # A CPU's fused attention takes longer over a bf16 gradient than all the other layers.
        with sdpa_kernel(SDPBackend.MATH) if self.device.type == "cpu" else nullcontext():
            return self.reader.loss(*batch, self._schedule.ctc)

    def ends_a_stage(self) -> bool:
        return self.step in {math.ceil(self.last * (n + 1) / _STAGES) for n in range(_STAGES)}

    def validate(self) -> dict[str, float]:
        return {f"val_{k}": v for k, v in mean_accuracies(self.reader, self._val).items()}

    def is_best(self) -> bool:
        return self.kept["step"] == self.step
