"""From a preset and a split to a checkpoint."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from vericam_assets.core.cache import ArrayCache
from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import digest
from vericam_assets.embedding.batch_embedder import BatchEmbedder
from vericam_assets.embedding.checkpoints import Card, load_checkpoint, save_checkpoint
from vericam_assets.embedding.discriminant import fit_head
from vericam_assets.embedding.grid_head import GridHead
from vericam_assets.embedding.networks import create_embedder
from vericam_assets.embedding.settings import Preset
from vericam_assets.embedding.triplet_training import TripletTrainer
from vericam_assets.nn.devices import choose_device
from vericam_assets.nn.process_group import ALONE, ProcessGroup
from vericam_assets.sources.frames import Frame

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingJob:
    """Everything that decides a checkpoint. It holds no test image."""

    preset: Preset
    scenario: str
    seed: int
    max_steps: int | None
    train: list[Frame]
    val: list[Frame]
    data: str

    @classmethod
    def plan(
        cls,
        preset: Preset,
        scenario: str,
        seed: int,
        max_steps: int | None,
        train: Sequence[Frame],
        val: Sequence[Frame],
    ) -> "TrainingJob":
        """Frames go in order of content, so that file names have no say in the result."""
        parts = [sorted(part, key=lambda frame: frame.content) for part in (train, val)]
        data = digest([[(frame.content, frame.camera) for frame in part] for part in parts])
        return cls(preset, scenario, seed, max_steps, parts[0], parts[1], data)

    @property
    def recipe(self) -> dict[str, Any]:
        return {
            "network": asdict(self.preset.network),
            "training": asdict(self.preset.training),
            "scenario": self.scenario,
            "seed": self.seed,
            "max_steps": self.max_steps,
            "training_data": self.data,
        }


def train(
    job: TrainingJob,
    target: Path,
    work: Path,
    cache: ArrayCache,
    device: str,
    group: ProcessGroup = ALONE,
) -> Card:
    """Write the checkpoint to `target`. An interrupted run resumes from `work` and the cache."""
    if group.size > 1 and job.preset.network.kind == "grid":
        raise VeriCamError(
            "This preset is fitted in closed form, by one process. Leave torchrun out."
        )
    place = choose_device(device)
    torch.manual_seed(job.seed)
    embedder = create_embedder(job.preset).to(place)
    batch_embedder = BatchEmbedder(embedder, cache)
    state_file = work / f"{digest(job.recipe)}.safetensors"
    log.info("Training on %s images, on %s.", f"{len(job.train):,}", place)
    if isinstance(embedder.head, GridHead):
        if job.max_steps:
            log.info("This preset is fitted in closed form, so it has no steps to limit.")
        steps, curves = (
            0,
            fit_head(embedder.head, batch_embedder, job.train, job.preset.discriminant),
        )
    else:
        trainer = TripletTrainer(
            batch_embedder, job.preset.triplet, job.train, job.val, job.seed, group
        )
        trainer.run(state_file, job.max_steps)
        steps, curves = trainer.step, trainer.curves
    card = Card(job.preset, job.scenario, job.data, steps, curves)
    if group.leads:
        save_checkpoint(target, embedder, card)
        state_file.unlink(missing_ok=True)
    return card


def adopt(job: TrainingJob, source: Path, target: Path) -> Card:
    """Take a checkpoint that was trained elsewhere, once it proves to belong to this job."""
    embedder, card = load_checkpoint(source)
    if card.data != job.data:
        raise VeriCamError(
            f"{source} was trained on another split, so it may have seen these test images. Use "
            "the dataset, --protocol, --min-images and --seed that `vericam pack` had."
        )
    if (card.preset.network, card.preset.training) != (job.preset.network, job.preset.training):
        raise VeriCamError(
            f"{source} was trained with another preset, on {card.preset.network.backbone}. Give "
            "the --preset that `vericam pack` had."
        )
    save_checkpoint(target, embedder, card)
    return card
