"""From aligned pairs to a calibrated verifier. It never sees a test vehicle."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from vericam_assets.core.files import digest
from vericam_assets.nn.devices import choose_device
from vericam_assets.nn.entrants import Entrant, Verdict
from vericam_assets.synthetic import is_generated
from vericam_assets.vehicles import lineup
from vericam_assets.vehicles.checkpoints import (
    VerifierCard,
    create_verifier,
    load_verifier,
    save_verifier,
)
from vericam_assets.vehicles.common_frame import Frames
from vericam_assets.vehicles.networks.base import Verifier
from vericam_assets.vehicles.pairs import examples_of
from vericam_assets.vehicles.sampling import Sampler, Vehicles
from vericam_assets.vehicles.training import train_verifier
from vericam_assets.vehicles.trials import composite_case, trial_photos
from vericam_assets.vehicles.verdicts import look

log = logging.getLogger(__name__)
VALIDATION_CASES = 240


@dataclass(frozen=True)
class Fit:
    root: Path
    aligned: pl.DataFrame
    method: str = lineup.DEFAULT
    seed: int = 0
    max_steps: int | None = None
    # For a learned baseline, in place of steps.
    seconds: float | None = None

    @property
    def planned_steps(self) -> int:
        briefly = self.method == lineup.DEFAULT and is_generated(self.root)
        return lineup.GENERATED_STEPS if briefly else lineup.STEPS.get(self.method, 0)

    @property
    def steps(self) -> int:
        return min(self.planned_steps, self.max_steps or self.planned_steps)

    @property
    def seen(self) -> pl.DataFrame:
        """The `content` of each training photo."""
        train = self.aligned.filter(split="train")
        return (
            pl.concat([train["content_a"], train["content_b"]]).unique().sort().to_frame("content")
        )

    @property
    def recipe(self) -> dict[str, Any]:
        known = self.aligned.filter(pl.col("split") != "test")
        # Which pairs go together matters, and not what their vehicle is called.
        group = pl.col("content_a").first().over("vehicle")
        data = digest(known.with_columns(vehicle=group).drop("a", "b").rows())
        settings = {"method": self.method, "seed": self.seed, "batch": lineup.BATCH}
        return settings | {"steps": self.steps, "seconds": self.seconds, "training_data": data}

    def run(self, target: Path, work: Path, device: str) -> dict[str, float]:
        """Write the checkpoint, and return its figures. A stopped run resumes from `work`."""
        train, val = (examples_of(self.root, self.aligned, part) for part in ("train", "val"))
        torch.manual_seed(self.seed)
        network = create_verifier(self.method, download=True).to(choose_device(device)).eval()
        state_file = work / f"{digest(self.recipe)}.safetensors"
        seconds, curves = 0.0, dict[str, list[float]]()
        if self.method != lineup.PIXEL:
            log.info("Training %s on %s vehicles.", self.method, f"{len(train):,}")
            if self.method in lineup.PAPER and network.device.type == "cpu" and not self.max_steps:
                log.warning("Without a GPU this takes hours. `--max-steps` shortens it.")
            sampler = Sampler(train, whole=network.whole, seed=self.seed)
            seconds, curves = train_verifier(
                network,
                sampler,
                state_file,
                batch=lineup.BATCH,
                steps=self.steps,
                seconds=self.seconds,
                seed=self.seed,
            )
        raw, different = validate(network, val)
        spread = raw.std() + 1e-9
        line = LogisticRegression(class_weight="balanced").fit(raw[:, None] / spread, different)
        kind = "generated vehicles" if is_generated(self.root) else f"vehicles of {self.root.name}"
        card = VerifierCard(
            self.method,
            f"{len(train):,} {kind}",
            float(line.coef_[0, 0] / spread),
            float(line.intercept_[0]),
            int(curves.get("step", [0])[-1]),
            round(seconds, 1),
            curves,
        )
        save_verifier(target, network, card)
        state_file.unlink(missing_ok=True)
        figures = {"steps": card.steps, "seconds": card.seconds, "train_vehicles": len(train)}
        return figures | {"val_accuracy": accuracy(card, raw, different)}

    def compare(self, challenger: Entrant, champion: Entrant) -> Verdict:
        """On the validation vehicles, less any that the champion trained on."""
        if (shortened := challenger.tags["shortened"]) != champion.tags["shortened"]:
            return Verdict(shortened == "false", "a whole training goes before a shortened one")
        known = pl.col("content_a", "content_b").is_in(champion.seen["content"].implode())
        unseen = ~pl.any_horizontal(known).any().over("vehicle")
        fair = self.aligned.filter(unseen, pl.col("reason").is_null(), different=False, split="val")
        if fair.is_empty():
            return Verdict(
                False, f"version {champion.version} trained on all its validation vehicles"
            )
        vehicles = examples_of(self.root, fair, "val")
        entrants = (load_verifier(each.checkpoint) for each in (challenger, champion))
        own, theirs = (accuracy(card, *validate(network, vehicles)) for network, card in entrants)
        reason = f"accuracy {own:.1f} against {theirs:.1f} for version {champion.version}"
        return Verdict(own > theirs, reason)


def validate(network: Verifier, vehicles: Vehicles) -> tuple[NDArray, NDArray]:
    """Raw scores and truths, with kinds of mark that neither training nor the test has."""
    rng, rows = np.random.default_rng(6), []
    for number in range(VALIDATION_CASES):
        own = vehicles[number // 4 % len(vehicles)]
        example = own[int(rng.integers(len(own)))]()
        canvas, truth = example.canvas, True
        if example.masks and number % 2:
            photos = canvas.photos
        else:
            # A look-alike gives no `same` pair, but either of its photos does with itself.
            base = canvas.with_itself() if example.masks else canvas
            _, cells = composite_case(base, "val", number, rng)
            canvas, photos, truth = base, trial_photos(Path(), cells), cells["different"]
        rows.append((look(network, Frames(photos, canvas.alignment))[0], truth))
    raw, different = np.array(rows).T
    return raw, different > 0


def accuracy(card: VerifierCard, raw: NDArray, different: NDArray) -> float:
    return 100 * float(np.mean([card.score(each) >= 0.5 for each in raw] == different))
