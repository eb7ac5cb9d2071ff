"""The paper's training loop, which a kill interrupts without changing its result."""

import copy
import logging
import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from vericam_assets.datasets.frames import Frame
from vericam_assets.embedding import devices
from vericam_assets.embedding.bank import pixel_source
from vericam_assets.embedding.checkpoints import Curves
from vericam_assets.embedding.inference import Feeder
from vericam_assets.embedding.resuming import Autosave, can_resume, restore_training, save_training
from vericam_assets.embedding.settings import TripletTraining
from vericam_assets.embedding.team import ALONE, Team
from vericam_assets.embedding.triplets import TripletSampler, pair_accuracy, triplet_loss
from vericam_assets.errors import VeriCamError
from vericam_assets.parallel import batches, in_order

log = logging.getLogger(__name__)

# Reading a loss makes the processor wait for a GPU, so there it is done only every few steps.
STEPS_PER_READING = {"cpu": 1, "cuda": 10}
_VALIDATION_BATCH = {"cpu": 32, "cuda": 128}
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
        team: Team = ALONE,
    ) -> None:
        if settings.triplets_per_batch < team.size:
            raise VeriCamError(
                f"{team.size} processes cannot share {settings.triplets_per_batch} triplets. Start "
                "fewer, or raise triplet.triplets_per_batch."
            )
        self._settings, self._seed, self._team = settings, seed, team
        self._pixels = pixel_source(feeder, len(train) + len(val))
        self._train, self._val = TripletSampler(train), TripletSampler(val)
        self._network = feeder.embedder
        self._device = self._network.device
        self._shared = team.averaging_gradients(self._network)
        self._optimiser = torch.optim.Adam(
            self._network.parameters(), settings.learning_rate, fused=self._device.type == "cuda"
        )
        self._scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(
            self._optimiser,
            factor=settings.lr_factor,
            patience=settings.lr_patience,
            min_lr=settings.min_lr,
        )
        half = devices.reduced_precision(self._device) == torch.float16
        self._scaler = torch.amp.GradScaler(self._device.type, enabled=half)
        self._best: dict[str, Tensor] = {}
        self._unread: list[Tensor] = []
        self.progress = Progress()

    def run(self, state_file: Path, max_steps: int | None = None) -> None:
        """Train, from `state_file` if it exists, and leave the network at its best epoch."""
        settings = self._settings
        planned = settings.epochs * settings.batches_per_epoch
        last = min(planned, max_steps or planned)
        parts = self._network, self._optimiser, self._scheduler, self._scaler
        if can_resume(state_file):
            self._best, saved = restore_training(state_file, *parts)
            self.progress = Progress(**saved)
            log.info("Resuming training at step %d.", self.progress.step)
        self._require_one_start(state_file)
        if settings.needs_gpu and self._device.type == "cpu" and self._team.leads:
            log.warning(self._estimate(last))
        progress, hidden = self.progress, None if self._team.leads else True
        autosave = Autosave()
        bar = tqdm(
            None, "Training", last, False, initial=progress.step, unit="step", disable=hidden
        )
        with bar, closing(in_order(self._batch, range(progress.step, last), 1)) as upcoming:
            for pixels in upcoming:
                if progress.epochs_since_best >= settings.early_stopping_patience:
                    break
                self._take_step(pixels)
                bar.update()
                ended = progress.step % settings.batches_per_epoch == 0 or progress.step == last
                if not ended and progress.step % STEPS_PER_READING[self._device.type]:
                    continue
                self._read_losses()
                if ended:
                    self._end_epoch()
                with autosave.when_due() as due:
                    if due and self._team.leads:
                        save_training(state_file, *parts, self._best, asdict(progress))
        self._network.load_state_dict(self._best)
        self._network.eval()

    def _require_one_start(self, state_file: Path) -> None:
        steps = torch.zeros(self._team.size, dtype=torch.int64, device=self._device)
        steps[self._team.rank] = self.progress.step
        if len(self._team.total(steps).unique()) > 1:
            raise VeriCamError(
                f"The processes would resume at different steps. Copy {state_file} from the first "
                "machine to the others, or share the folder."
            )

    def _batch(self, step: int) -> Tensor:
        """A team shares out the very triplets that one process would take."""
        count = self._settings.triplets_per_batch
        frames, own = (
            self._train.draw(count, (self._seed, _TRAINING, step)),
            self._team.share(count),
        )
        return self._pixels(frames[3 * own.start : 3 * own.stop])

    def _take_step(self, pixels: Tensor) -> None:
        team = self._team
        # Seeding each step makes dropout, too, the same in a resumed run.
        torch.manual_seed(self._seed * 1_000_003 + self.progress.step * team.size + team.rank)
        self._shared.train()
        with devices.autocast(self._device):
            vectors = self._shared(pixels)
        share = len(pixels) / (3 * self._settings.triplets_per_batch)
        loss = share * triplet_loss(vectors, self._settings.margin)
        self._optimiser.zero_grad()
        # The team takes the mean of its gradients, and the shares' sum is wanted.
        self._scaler.scale(team.size * loss).backward()
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self.progress.step += 1
        self._unread.append(loss.detach())

    def _read_losses(self) -> None:
        losses = self._team.total(torch.stack(self._unread)).tolist()
        self._unread.clear()
        for step, loss in enumerate(losses, self.progress.step - len(losses)):
            if not math.isfinite(loss):
                raise VeriCamError(
                    f"Training diverged at step {step}. Lower triplet.learning_rate."
                )
        self.progress.epoch_losses += losses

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
        own, distinct = self._team.share(len(rows)), list(rows)
        vectors = torch.zeros(len(rows), self._network.network.dimensions, device=self._device)
        self._network.eval()
        with devices.autocast(self._device):
            for part in batches(own, _VALIDATION_BATCH[self._device.type]):
                pixels = self._pixels([distinct[row] for row in part])
                vectors[part[0] : part[-1] + 1] = self._network(pixels)
        return self._team.total(vectors)[[rows[frame] for frame in frames]]

    def _estimate(self, last: int) -> str:
        """Time two triplets on a copy of the network, and scale that up."""
        settings = self._settings
        trial, pixels = copy.deepcopy(self._network), self._network.blank().expand(6, -1, -1, -1)
        started = time.perf_counter()
        trial(pixels).sum().backward()
        step = (time.perf_counter() - started) * settings.triplets_per_batch / 2 / self._team.size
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
