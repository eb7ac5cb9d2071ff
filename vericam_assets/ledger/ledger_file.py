"""A ledger as one ZIP file, which is replaced whole or not at all."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import check_format, replacing
from vericam_assets.discovery.network import ModelNote
from vericam_assets.ledger.book import SCHEMAS, USER, Ledger, SplitSettings, conform
from vericam_assets.ledger.migration import from_version_1, tables_of
from vericam_assets.sources.dataset import open_source

FORMAT = 4
_RECORD = "ledger.json"
_DAMAGE = (
    zipfile.BadZipFile,
    EOFError,
    KeyError,
    RuntimeError,
    ValueError,
    pl.exceptions.PolarsError,
)


def save_ledger(ledger: Ledger, path: Path) -> None:
    record = {
        "format": FORMAT,
        "root": str(ledger.source),
        "revision": ledger.revision,
        "time": ledger.time,
        "numbered": ledger.numbered,
        "corrections": ledger.events.filter(by=USER).height,
        "model": ledger.model and asdict(ledger.model),
        "split": ledger.split and asdict(ledger.split),
    }
    with replacing(path, durable=True) as draft, zipfile.ZipFile(draft, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal ledgers are equal files.
        archive.writestr(zipfile.ZipInfo(_RECORD), json.dumps(record, indent=1))
        for name in SCHEMAS:
            with archive.open(zipfile.ZipInfo(f"{name}.parquet"), "w", force_zip64=True) as file:
                conform(name, getattr(ledger, name)).rechunk().write_parquet(file)


def _check_version(path: Path, record: dict[str, Any]) -> None:
    if record.get("format") not in range(1, FORMAT):
        check_format(path, record.get("format"), FORMAT)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    try:
        with zipfile.ZipFile(path) as archive:
            record = json.loads(archive.read(_RECORD))
            _check_version(path, record)
            yield archive, record
    except OSError as error:
        raise VeriCamError(f"Cannot read {path}: {error.strerror}.") from error
    except _DAMAGE as error:
        raise VeriCamError(
            f"{path} is not a whole VeriCam ledger ({error}). Restore it from a backup, or start "
            "afresh without it."
        ) from error


def read_summary(path: Path) -> dict[str, Any]:
    """The ledger's record, without its tables."""
    with _opened(path) as (_, record):
        return record


def is_ledger(path: Path) -> bool:
    """Whether it is a ledger, or what is left of one. A newer VeriCam's is refused."""
    try:
        with zipfile.ZipFile(path) as archive:
            if _RECORD not in archive.namelist():
                return False
            _check_version(path, json.loads(archive.read(_RECORD)))
    except _DAMAGE:
        pass
    return True


def load_ledger(path: Path) -> Ledger:
    with _opened(path) as (archive, record):
        if record["format"] == 1:
            model, found = from_version_1(archive, record["model"])
        else:
            model = record["model"] and ModelNote(**record["model"])
            stored = tables_of(record["format"])
            found = {name: pl.read_parquet(archive.read(f"{name}.parquet")) for name in stored}
        if record["format"] < 3:
            found["exemplars"] = found["exemplars"].with_columns(framing="view")
        tables: dict[str, Any] = {name: conform(name, table) for name, table in found.items()}
        return Ledger(
            source=open_source(record["root"]),
            revision=record["revision"],
            time=record["time"],
            numbered=record["numbered"],
            model=model,
            split=record["split"] and SplitSettings(**record["split"]),
            **tables,
        )
