"""Plate readers in the registry."""

import logging
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from vericam_assets.datasets.images import Pixels
from vericam_assets.errors import VeriCamError
from vericam_assets.ocr.checkpoints import load_reader
from vericam_assets.ocr.training import Plates, mean_accuracies
from vericam_assets.tracking.choosing import obvious_champion, resolve
from vericam_assets.tracking.promotion import challenge
from vericam_assets.tracking.registry import Packaging, checkpoint_of, images_seen_by, register
from vericam_assets.tracking.store import Store
from vericam_assets.tracking.versions import READER, Version, find_version

log = logging.getLogger(__name__)
_PACKAGING = Packaging("reader", "packaged_reader.py", "Reads licence plates.")


def register_reader(
    store: Store,
    name: str,
    checkpoint: Path,
    seen: pl.DataFrame,
    data_version: str,
    run_id: str,
    tags: Mapping[str, str],
) -> Version:
    """`seen` has the digests of its training plates' `pixels`."""
    labels = {**tags, "kind": READER}
    number = register(
        store, name, _PACKAGING, checkpoint, seen, data_version, run_id, lambda: labels
    )
    return find_version(store, f"models:/{name}/{number}")


def challenge_reader(store: Store, version: Version, val: pl.DataFrame, crops: Pixels) -> None:
    """A new reader becomes champion if it reads its validation plates better than the champion."""

    def contest(champion: Version) -> tuple[bool, str]:
        fair = ~val["pixels"].is_in(images_seen_by(store, champion)["pixels"].implode())
        if not fair.any():
            return False, f"version {champion.number} trained on all its validation plates"
        plates = Plates(crops[fair.to_numpy()], val["text"].filter(fair).to_list())
        readers = (load_reader(checkpoint_of(store, each))[0] for each in (version, champion))
        own, rival = (mean_accuracies(each, plates)["character_accuracy"] for each in readers)
        return (
            own > rival,
            f"characters {own:.1f} against {rival:.1f} for version {champion.number}",
        )

    log.info("The reader is registered as %s%s.", version.uri, challenge(store, version, contest))


def resolve_reader(model: str | None) -> tuple[str, Path]:
    if not (model := model or obvious_champion(Store.current(), READER)):
        raise VeriCamError("No plate reader is registered. `vericam ocr` trains one.")
    return resolve(model, READER)
