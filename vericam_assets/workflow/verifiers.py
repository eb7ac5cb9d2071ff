"""Vehicle verifiers in the registry, and the first one that a new user gets."""

import logging
import tempfile
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from vericam_assets.core.files import file_digest, slug
from vericam_assets.core.home import file_memos, home, lock_file
from vericam_assets.core.locks import taking_turns
from vericam_assets.nn.checkpoint_files import CHECKPOINT, Named
from vericam_assets.nn.model_kinds import VERIFIER
from vericam_assets.synthetic import is_generated
from vericam_assets.synthetic.fronts import fronts_dataset
from vericam_assets.tracking.models import resolve
from vericam_assets.tracking.promotion import promote
from vericam_assets.tracking.registry import obvious_champion, register
from vericam_assets.tracking.runs import StageRun, log_stage
from vericam_assets.tracking.store import Store
from vericam_assets.tracking.versions import own_name
from vericam_assets.vehicles.checkpoints import read_verifier_card
from vericam_assets.vehicles.fitting import Fit
from vericam_assets.vehicles.pair_tables import pair_file
from vericam_assets.vehicles.pairs import align_pairs, catalogue_pairs

log = logging.getLogger(__name__)


def register_verifier(
    fit: Fit,
    checkpoint: Path,
    figures: Mapping[str, float],
    version: str,
    run: str,
    experiment: str,
) -> str:
    """Returns its URI."""
    tags = {
        "dataset": fit.root,
        "experiment": experiment,
        "generated": str(is_generated(fit.root)).lower(),
        "shortened": str(fit.steps < fit.planned_steps).lower(),
        **{name: f"{value:g}" for name, value in figures.items()},
    }
    name = own_name(store := Store.current(), f"vericam-{slug(fit.root.name)}-verifier", fit.root)
    made = register(store, name, checkpoint, fit.seen, version, run, lambda: tags)
    verdict = promote(store, made, fit.compare, once=True)
    log.info("The verifier is registered as %s, and %s.", made.uri, verdict.reason)
    return made.uri


def resolve_verifier(model: str | None, device: str) -> Named:
    """The one that is named, or else the obvious champion."""
    if not model:
        with taking_turns(lock_file("first-verifier"), "the first verifier's training"):
            model = obvious_champion(VERIFIER, whole=True) or train_on_generated(device)
    return resolve(model, VERIFIER)


def train_on_generated(device: str) -> str:
    log.warning(
        "No vehicle verifier is registered, so one is trained on generated vehicles now. That "
        "takes a few minutes, once. `vericam vehicles` trains a better one on your own photos."
    )
    root = fronts_dataset(home())
    pairs, _ = catalogue_pairs(pair_file(root), None, 0, file_memos())
    fit = Fit(root, align_pairs(root, pairs.filter(pl.col("split") != "test")))
    with tempfile.TemporaryDirectory(dir=home()) as scratch:
        figures = fit.run(checkpoint := Path(scratch, CHECKPOINT), home() / "resume", device)
        version, curves = file_digest(checkpoint), read_verifier_card(checkpoint).curves
        about = fit.recipe, figures, dict[str, str](), "For `compare`.", curves
        run = log_stage(
            Store.current(), StageRun(root.name, "verifier_checkpoint", version, *about)
        )
        uri = register_verifier(fit, checkpoint, figures, version, run.id, root.name)
    log.warning("Trained a verifier on generated vehicles.")
    return uri
