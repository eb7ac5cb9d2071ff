"""Where assets live.

A result is a folder that is written once, named after everything that went into it. Each asset
partition has a small record that points at its current folder. So a repeat finds its work done,
and a failure never touches an earlier result.
"""

import json
import logging
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import (
    LITTER,
    check_format,
    digest,
    file_digest,
    naming_a_full_disk,
    read_record,
    write_record,
)
from vericam_assets.core.home import home
from vericam_assets.workflow.partition_settings import SETTINGS, partition_folder, split_key

log = logging.getLogger(__name__)

_FORMAT = 1
_MANIFEST = ".result.json"
_SKIPPED = "skipped.txt"

Metrics = Mapping[str, float]
# Writes an asset's files into the folder, and returns its figures.
Build = Callable[[Path], Metrics]


@dataclass(frozen=True)
class Result:
    """What one asset hands to the next."""

    # `asset`, or `scenario/asset`.
    name: str
    # Relative to VERICAM_HOME, which can therefore move.
    location: str
    version: str
    metrics: dict[str, float]
    # The version of every asset that went into this one, by name.
    lineage: dict[str, str]
    # Empty for a Python function, which is not tracked.
    mlflow_run: str = ""
    mlflow_url: str = ""

    def __post_init__(self) -> None:
        # A user's asset reads it where the home resource is no longer in force.
        vars(self)["_home"] = home()

    @property
    def folder(self) -> Path:
        return Path(vars(self)["_home"], self.location)

    @property
    def skipped(self) -> str | None:
        """Why the asset had nothing to make."""
        note = self.file(_SKIPPED)
        return note.read_text(encoding="utf-8") if note.exists() else None

    @property
    def settings(self) -> dict[str, Any] | None:
        """Those that it was made with. Version 0.1.0 did not note them."""
        settings: dict[str, Any] | None = read_record(self.file(_MANIFEST), _FORMAT).get("settings")
        return settings

    def facts(self, experiment: str) -> dict[str, str]:
        """For an output folder: reports of one experiment agree if they rest on the same data."""
        data = ("image_catalogue", "plate_crops")
        return {"experiment": experiment} | {k: v for k, v in self.lineage.items() if k in data}

    def file(self, name: str) -> Path:
        return self.folder / name

    def table(self, name: str | None = None) -> pl.DataFrame:
        """By default, the one that is named after the asset."""
        name = name or self.folder.parent.name
        return pl.read_parquet(self.file(f"{name}.parquet"), glob=False)


def note_skip(folder: Path, reason: str) -> Metrics:
    (folder / _SKIPPED).write_text(reason, encoding="utf-8")
    return {}


def build_once(
    location: str, settings: Mapping[str, Any], build: Build
) -> tuple[dict[str, Any], bool]:
    """The folder's manifest (`version` and `metrics`), and whether the folder was there already."""
    folder = home() / location
    folder.parent.mkdir(parents=True, exist_ok=True)
    # The system drops this lock with a killed process, which it does not do for a Dagster pool.
    with FileLock(folder.with_suffix(".lock")):
        if not (reused := folder.exists() and _is_whole(folder, settings)):
            draft = folder.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            if folder.exists():
                log.warning("%s is damaged, so it is made again.", folder)
                shutil.rmtree(folder.rename(draft))
            draft.mkdir()
            try:
                with naming_a_full_disk(folder):
                    metrics = {name: float(value) for name, value in build(draft).items()}
                version = _version(draft, settings, metrics)
                manifest = {"version": version, "metrics": metrics, "settings": settings}
                write_record(draft / _MANIFEST, _FORMAT, manifest)
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        # `vericam gc` spares what was used lately.
        os.utime(folder)
    return read_record(folder / _MANIFEST, _FORMAT), reused


def _version(folder: Path, settings: Mapping[str, Any], metrics: Metrics) -> str:
    files = {
        path.relative_to(folder).as_posix(): file_digest(path)
        for path in folder.rglob("*.*")
        if path.name not in (_MANIFEST, *LITTER)
    }
    return digest(settings, metrics, files)


def _is_whole(folder: Path, settings: Mapping[str, Any]) -> bool:
    """A power cut can leave a file short or full of zeros."""
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        check_format(folder / _MANIFEST, manifest["format"], _FORMAT)
        return bool(manifest["version"] == _version(folder, settings, manifest["metrics"]))
    except (OSError, ValueError, KeyError):
        return False


def _pointer(asset: str, partition: str) -> Path:
    experiment, scenario = split_key(partition)
    return partition_folder(experiment) / (scenario or "") / f"{asset}.json"


def point_to(result: Result, asset: str, partition: str) -> None:
    write_record(_pointer(asset, partition), _FORMAT, asdict(result))


def current_result(asset: str, partition: str) -> Result:
    if (pointer := _pointer(asset, partition)).exists():
        result = Result(**read_record(pointer, _FORMAT))
        if result.file(_MANIFEST).exists():
            return result
    raise VeriCamError(f"{asset} has no result for {partition}. Materialise it first.")


def has_result(asset: str, partition: str) -> bool:
    return _pointer(asset, partition).exists()


def locations_in_use() -> set[str]:
    pointers = (path for path in home().glob("partitions/**/*.json") if path.name != SETTINGS)
    return {read_record(pointer, _FORMAT)["location"] for pointer in pointers}
