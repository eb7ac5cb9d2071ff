"""The stored settings behind each partition key."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vericam_assets.errors import VeriCamError
from vericam_assets.files import read_record, write_record
from vericam_assets.home import home

_FORMAT = 1
SETTINGS = "settings.json"


def partition_folder(key: str) -> Path:
    return home() / "partitions" / key


def save_record(key: str, settings: Mapping[str, Any]) -> None:
    write_record(partition_folder(key) / SETTINGS, _FORMAT, settings)


def load_record(key: str, adding_job: str | None = None) -> dict[str, Any]:
    if not (path := partition_folder(key) / SETTINGS).is_file():
        advice = f" Add partitions with the {adding_job} job." if adding_job else ""
        raise VeriCamError(f"The partition {key!r} has no settings in {home()}.{advice}")
    return read_record(path, _FORMAT)
