"""Plate readers in the registry."""

from collections.abc import Mapping
from pathlib import Path

from vericam_assets.errors import VeriCamError
from vericam_assets.tracking.registry import Packaging, checkpoint_of, is_model_uri, register
from vericam_assets.tracking.store import Store
from vericam_assets.tracking.versions import CHAMPION, READER, find_version, list_versions

_PACKAGING = Packaging("reader", "packaged_reader.py", "Reads licence plates.")


def register_reader(
    store: Store,
    name: str,
    checkpoint: Path,
    data_version: str,
    run_id: str,
    tags: Mapping[str, str],
) -> str:
    """Returns the version's URI."""
    files, labels = {"checkpoint": checkpoint}, {**tags, "kind": READER}
    number = register(store, name, _PACKAGING, files, data_version, run_id, lambda: labels)
    return f"models:/{name}/{number}"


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
