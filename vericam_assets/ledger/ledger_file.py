"""A ledger as one ZIP file, which is replaced whole or not at all."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import check_format, replacing
from vericam_assets.ledger.book import SCHEMAS, USER, Ledger, ModelNote, SplitSettings, conform
from vericam_assets.sources.source import Folder

FORMAT = 1
_RECORD, _VECTORS, _TRANSFORM = "ledger.json", "vectors.npy", "transform.safetensors"
_DAMAGE = (
    zipfile.BadZipFile,
    EOFError,
    KeyError,
    RuntimeError,
    ValueError,
    pl.exceptions.PolarsError,
)
# What the file calls a table and some columns.
_MEMBERS = {name: f"{name}.parquet" for name in SCHEMAS} | {"exemplars": "witnesses.parquet"}
_COLUMNS = {"thumbnail": "reference", "inliers": "places", "probability": "chance"}


def save_ledger(ledger: Ledger, path: Path) -> None:
    record = {
        "format": FORMAT,
        "root": str(ledger.root),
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
        archive.writestr(zipfile.ZipInfo(_TRANSFORM), ledger.transform)
        with archive.open(zipfile.ZipInfo(_VECTORS), "w", force_zip64=True) as file:
            np.save(file, ledger.vectors.astype(np.float16))
        for name, member in _MEMBERS.items():
            table = conform(name, getattr(ledger, name)).rename(_COLUMNS, strict=False)
            table.rechunk().write_parquet(buffer := io.BytesIO())
            archive.writestr(zipfile.ZipInfo(member), buffer.getbuffer())


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    try:
        with zipfile.ZipFile(path) as archive:
            record = json.loads(archive.read(_RECORD))
            check_format(path, record.get("format"), FORMAT)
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
            check_format(path, json.loads(archive.read(_RECORD)).get("format"), FORMAT)
    except _DAMAGE:
        pass
    return True


def load_ledger(path: Path) -> Ledger:
    with _opened(path) as (archive, record):
        vectors = np.load(io.BytesIO(archive.read(_VECTORS)), allow_pickle=False)
        ours = {stored: own for own, stored in _COLUMNS.items()}
        tables: dict[str, Any] = {
            name: conform(name, pl.read_parquet(archive.read(member)).rename(ours, strict=False))
            for name, member in _MEMBERS.items()
        }
        return Ledger(
            source=Folder(Path(record["root"])),
            revision=record["revision"],
            time=record["time"],
            numbered=record["numbered"],
            model=record["model"] and ModelNote(**record["model"]),
            transform=archive.read(_TRANSFORM),
            split=record["split"] and SplitSettings(**record["split"]),
            vectors=vectors.astype(np.float32),
            **tables,
        )
