"""Plate readers in the registry."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from vericam_assets.datasets.images import Pixels
from vericam_assets.errors import VeriCamError
from vericam_assets.ocr.checkpoints import load_reader
from vericam_assets.ocr.training import Plates, mean_accuracies
from vericam_assets.tracking.promotion import settle
from vericam_assets.tracking.registry import (
    Packaging,
    checkpoint_of,
    images_seen_by,
    is_model_uri,
    register,
)
from vericam_assets.tracking.store import Store
from vericam_assets.tracking.versions import (
    CHAMPION,
    READER,
    VERDICT,
    Version,
    champion_of,
    find_version,
    list_versions,
)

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


def challenge(store: Store, version: Version, val: pl.DataFrame, crops: Pixels) -> str | None:
    """A new reader becomes champion if it reads its validation plates better than the champion.

    So a short trial does not stay in charge. Returns the verdict, unless nothing was to be judged.
    """
    champion = champion_of(store, version.name)
    if not champion or champion.number == version.number or VERDICT in version.tags:
        return None
    fair = ~val["pixels"].is_in(images_seen_by(store, champion)["pixels"].implode())
    won, reason = False, f"version {champion.number} trained on all its validation plates"
    if fair.any():
        plates = Plates(crops[fair.to_numpy()], val["text"].filter(fair).to_list())
        own, rival = (
            mean_accuracies(load_reader(checkpoint_of(store, each))[0], plates)[
                "character_accuracy"
            ]
            for each in (version, champion)
        )
        won = own > rival
        reason = (
            f"characters {own:.1f} against {rival:.1f} for version {champion.number}, on "
            f"{fair.sum():,} validation plates"
        )
    return settle(store, version, champion, won, reason).text


def resolve_reader(model: str | None) -> tuple[str, Path]:
    """The name and the checkpoint of a URI or a file, or else of the one obvious champion."""
    if model and not is_model_uri(model):
        return Path(model).name, Path(model).expanduser()
    store = Store.current()
    version = find_version(store, model or _obvious(store))
    if not version.is_reader:
        raise VeriCamError(f"{version.uri} is not a plate reader.")
    return version.uri, checkpoint_of(store, version)


def _obvious(store: Store) -> str:
    """Real plates come before generated ones, and then pretrained before from scratch."""
    champions = [v for v in list_versions(store) if v.is_reader and CHAMPION in v.aliases]
    if not champions:
        raise VeriCamError("No plate reader is registered. `vericam ocr` trains one.")
    ranks = {v.name: (v.tags["generated"], v.tags["start"]) for v in champions}
    uris = [f"models:/{name}@{CHAMPION}" for name in ranks if ranks[name] == min(ranks.values())]
    if len(uris) > 1:
        raise VeriCamError(f"Choose a reader with --model: {' or '.join(uris)}.")
    return uris[0]
