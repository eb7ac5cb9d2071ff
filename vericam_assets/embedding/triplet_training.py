"""The paper's training: triplets, Adam on a plateau schedule, and early stopping."""

import copy
import logging
import time
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import torch
from torch import Tensor
from torch.optim.lr_scheduler import ReduceLROnPlateau

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.parallel import batches
from vericam_assets.embedding.batch_embedder import BatchEmbedder
from vericam_assets.embedding.settings import TripletTraining
from vericam_assets.embedding.tensor_cache import pixel_source
from vericam_assets.embedding.triplets import TripletSampler, pair_accuracy, triplet_loss
from vericam_assets.nn import devices
from vericam_assets.nn.loop import Trainer
from vericam_assets.nn.process_group import ALONE, ProcessGroup
from vericam_assets.sources.frames import Frame

log = logging.getLogger(__name__)

_VALIDATION_BATCH = {"cpu": 32, "cuda": 128}
_TRAINING, _VALIDATION = 0, 1


class TripletTrainer(Trainer):
    remedy = "Lower triplet.learning_rate."

    def __init__(
        self,
        batch_embedder: BatchEmbedder,
        settings: TripletTraining,
        train: Sequence[Frame],
        val: Sequence[Frame],
        seed: int,
        group: ProcessGroup = ALONE,
    ) -> None:
        if settings.triplets_per_batch < group.size:
            raise VeriCamError(
                f"{group.size} processes cannot share {settings.triplets_per_batch} triplets. "
                "Start fewer, or raise triplet.triplets_per_batch."
            )
        self._settings, self._embedder = settings, (network := batch_embedder.embedder)
        self._pixels = pixel_source(batch_embedder, len(train) + len(val))
        self._train, self._val = TripletSampler(train), TripletSampler(val)
        self._shared, fused = group.averaging_gradients(network), network.device.type == "cuda"
        adam = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=fused)
        super().__init__(network, adam, seed, devices.reduced_precision(network.device), group)

    def run(self, state_file: Path, max_steps: int | None = None) -> None:
        planned = self._settings.epochs * self._settings.batches_per_epoch
        self.train(state_file, min(planned, max_steps or planned))

    def schedule(self) -> ReduceLROnPlateau:
        own = self._settings
        return ReduceLROnPlateau(
            self.optimiser, "min", own.lr_factor, own.lr_patience, min_lr=own.min_lr
        )

    def batch(self, step: int) -> Tensor:
        """A process group shares out the very triplets that one process would take."""
        own = self.group.share(count := self._settings.triplets_per_batch)
        frames = self._train.draw(count, (self.seed, _TRAINING, step))
        return self._pixels(frames[3 * own.start : 3 * own.stop])

    def loss(self, batch: Tensor) -> Tensor:
        share, vectors = len(batch) / (3 * self._settings.triplets_per_batch), self._shared(batch)
        with torch.autocast(self.device.type, enabled=False):
            return share * triplet_loss(vectors, self._settings.margin)

    def ends_a_stage(self) -> bool:
        return self.step % self._settings.batches_per_epoch == 0

    def _epochs_since_best(self) -> int:
        accuracy = self.curves.get("val_accuracy")
        return len(accuracy) - 1 - accuracy.index(max(accuracy)) if accuracy else 0

    def is_best(self) -> bool:
        return self._epochs_since_best() == 0

    def progress(self) -> float:
        stopped = self._epochs_since_best() >= self._settings.early_stopping_patience
        return 1 if stopped else super().progress()

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        settings, network = self._settings, self._embedder.eval()
        frames = self._val.draw(settings.validation_triplets, (self.seed, _VALIDATION, self.step))
        rows = {frame: row for row, frame in enumerate(dict.fromkeys(frames))}
        own, distinct = self.group.share(len(rows)), list(rows)
        vectors = torch.zeros(len(rows), network.network.dimensions, device=self.device)
        with devices.autocast(self.device):
            for part in batches(own, _VALIDATION_BATCH[self.device.type]):
                vectors[part[0] : part[-1] + 1] = network(self._pixels([distinct[r] for r in part]))
        vectors = self.group.total(vectors)[[rows[frame] for frame in frames]]
        return {
            "val_loss": float(triplet_loss(vectors, settings.margin)),
            "val_accuracy": 100 * pair_accuracy(vectors, settings.genuine_above),
            "learning_rate": self.optimiser.param_groups[0]["lr"],
        }

    def before_training(self) -> None:
        if self._settings.needs_gpu and self.device.type == "cpu" and self.group.leads:
            log.warning(self._estimate(self.last))

    def _estimate(self, last: int) -> str:
        """Time two triplets on a copy of the network, and scale that up."""
        settings = self._settings
        trial, pixels = copy.deepcopy(self._embedder), self._embedder.blank().expand(6, -1, -1, -1)
        started = time.perf_counter()
        trial(pixels).sum().backward()
        step = (time.perf_counter() - started) * settings.triplets_per_batch / 2 / self.group.size
        soonest = min(last, (settings.early_stopping_patience + 1) * settings.batches_per_epoch)
        low, high = (
            timedelta(seconds=round(step * max(0, steps - self.step))) for steps in (soonest, last)
        )
        span = f"about {high}" if low == high else f"from {low} to {high}"
        return (
            f"This preset needs a GPU to finish. On this CPU a step takes about {step:.0f} s, so "
            f"training will take {span}, plus validation. Ctrl-C stops it. Try --preset "
            "paper-small or --max-steps, or take it to a GPU with `vericam pack`."
        )
