"""Vehicle verifiers in the registry, and the first one that a new user gets."""

import logging
import tempfile
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from vericam_assets.datasets.demo import is_generated
from vericam_assets.datasets.demo.fronts import fronts_dataset
from vericam_assets.datasets.pairs import pair_file
from vericam_assets.files import file_digest, slug
from vericam_assets.home import file_memos, home
from vericam_assets.locks import taking_turns
from vericam_assets.tracking.choosing import obvious_champion, resolve
from vericam_assets.tracking.promotion import challenge
from vericam_assets.tracking.registry import Packaging, checkpoint_of, images_seen_by, register
from vericam_assets.tracking.runs import StageRun, log_stage
from vericam_assets.tracking.store import Store
from vericam_assets.tracking.versions import VERIFIER, Version, find_version, own_name
from vericam_assets.vehicles.checkpoints import load_verifier, read_verifier_card
from vericam_assets.vehicles.fitting import Fit, accuracy, validate
from vericam_assets.vehicles.pairs import align_pairs, catalogue_pairs, examples_of

log = logging.getLogger(__name__)
_PACKAGING = Packaging(
    "verifier",
    "packaged_verifier.py",
    "Verifies look-alike vehicles.",
    ("matplotlib", "opencv-python-headless", "scipy"),
)


def register_verifier(
    store: Store,
    fit: Fit,
    checkpoint: Path,
    figures: Mapping[str, float],
    data_version: str,
    run_id: str,
    experiment: str,
) -> str:
    """Returns the version's URI."""
    tags = {
        "kind": VERIFIER,
        "dataset": str(fit.root),
        "experiment": experiment,
        "generated": str(is_generated(fit.root)).lower(),
        "shortened": str(fit.steps < fit.planned_steps).lower(),
        **{name: f"{value:g}" for name, value in figures.items()},
    }
    name = own_name(store, f"vericam-{slug(fit.root.name)}-verifier", fit.root)
    number = register(
        store, name, _PACKAGING, checkpoint, fit.seen, data_version, run_id, lambda: tags
    )
    version = find_version(store, f"models:/{name}/{number}")

    def contest(champion: Version) -> tuple[bool, str]:
        if champion.tags["shortened"] != tags["shortened"]:
            return tags["shortened"] == "false", "a whole training goes before a shortened one"
        known = images_seen_by(store, champion)["content"].implode()
        unseen = ~(pl.col("content_a").is_in(known) | pl.col("content_b").is_in(known)).any().over(
            "vehicle"
        )
        fair = fit.aligned.filter(
            unseen, pl.col("reason").is_null(), ~pl.col("different"), split="val"
        )
        if fair.is_empty():
            return False, f"version {champion.number} trained on all its validation vehicles"
        entrants = (load_verifier(checkpoint_of(store, each)) for each in (version, champion))
        vehicles = examples_of(fit.root, fair, "val")
        own, rival = (accuracy(card, *validate(network, vehicles)) for network, card in entrants)
        return own > rival, f"accuracy {own:.1f} against {rival:.1f} for version {champion.number}"

    log.info("The verifier is registered as %s%s.", version.uri, challenge(store, version, contest))
    return version.uri


def resolve_verifier(model: str | None, device: str) -> tuple[str, Path]:
    """The name and the checkpoint of a URI or a file, or else of the obvious champion."""
    if not model:
        store = Store.current()
        (locks := home() / "locks").mkdir(exist_ok=True)
        with taking_turns(locks / "first-verifier.lock", "the first verifier's training"):
            model = obvious_champion(store, VERIFIER, whole=True) or train_on_generated(
                store, device
            )
    return resolve(model, VERIFIER)


def train_on_generated(store: Store, device: str) -> str:
    log.warning(
        "No vehicle verifier is registered, so one is trained on generated vehicles now. That "
        "takes a few minutes, once. `vericam vehicles` trains a better one on your own photos."
    )
    root = fronts_dataset(home())
    pairs, _ = catalogue_pairs(pair_file(root), None, 0, file_memos())
    fit = Fit(root, align_pairs(root, pairs.filter(pl.col("split") != "test")))
    with tempfile.TemporaryDirectory(dir=home()) as scratch:
        figures = fit.run(
            checkpoint := Path(scratch, "checkpoint.safetensors"), home() / "resume", device
        )
        version, curves = file_digest(checkpoint), read_verifier_card(checkpoint).curves
        run = StageRun(
            root.name,
            "verifier_checkpoint",
            version,
            fit.recipe,
            figures,
            {},
            "For `compare`.",
            curves,
        )
        uri = register_verifier(
            store, fit, checkpoint, figures, version, log_stage(store, run).id, root.name
        )
    log.warning("Trained a verifier on generated vehicles.")
    return uri
