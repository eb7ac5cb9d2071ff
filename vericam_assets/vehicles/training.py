"""Training a verifier."""

from pathlib import Path

import torch
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR

from vericam_assets.nn import devices
from vericam_assets.nn.checkpoints import Curves
from vericam_assets.nn.loop import Trainer
from vericam_assets.vehicles.networks.base import Verifier
from vericam_assets.vehicles.sampling import Sampler

_STAGES = 10


class _VerifierTrainer(Trainer):
    remedy, clip = "Try another seed.", 5.0

    def __init__(
        self, network: Verifier, sampler: Sampler, size: int, seed: int, limit: float | None
    ) -> None:
        self._verifier, self._sampler, self._size, self._limit = network, sampler, size, limit
        network.to(memory_format=torch.channels_last)
        super().__init__(
            network, network.optimiser(), seed, devices.training_precision(network.device)
        )

    def schedule(self) -> LambdaLR:
        return LambdaLR(self.optimiser, lambda step: self._verifier.rate(step, self.progress()))

    def batch(self, step: int) -> tuple[Tensor, ...]:
        return self._sampler.batch(step, self._size)

    def loss(self, batch: tuple[Tensor, ...]) -> Tensor:
        return self._verifier.loss(*(part.to(self.device) for part in batch))

    def progress(self) -> float:
        return min(1, self.seconds / self._limit) if self._limit else super().progress()

    def ends_a_stage(self) -> bool:
        return self.progress() * _STAGES >= len(self.curves.get("step", ())) + 1


def train_verifier(
    network: Verifier,
    sampler: Sampler,
    state_file: Path,
    *,
    batch: int,
    steps: int,
    seconds: float | None = None,
    seed: int = 0,
) -> tuple[float, Curves]:
    """Train for `steps`, or else for `seconds`. Returns the seconds taken, and the loss curve."""
    (trainer := _VerifierTrainer(network, sampler, batch, seed, seconds)).train(
        state_file, steps, None
    )
    return trainer.seconds, trainer.curves
