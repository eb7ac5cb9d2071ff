"""The stored settings behind each partition key."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vericam_assets.errors import VeriCamError
from vericam_assets.files import digest, read_record, write_record
from vericam_assets.home import home

_FORMAT = 1


def partition_folder(key: str) -> Path:
    return home() / "partitions" / key


def save_record(key: str, settings: Mapping[str, Any]) -> None:
    write_record(partition_folder(key) / "settings.json", _FORMAT, settings)


def load_record(key: str, adding_job: str) -> dict[str, Any]:
    if not (path := partition_folder(key) / "settings.json").is_file():
        raise VeriCamError(
            f"The partition {key!r} has no settings in {home()}. Add partitions with the "
            f"{adding_job} job."
        )
    return read_record(path, _FORMAT)


def absolute(path: str) -> str:
    return str(Path(path).expanduser().resolve())


def existing_folder(path: str) -> str:
    if not Path(folder := absolute(path)).is_dir():
        raise VeriCamError(f"{path} is not a folder.")
    return folder


def slug(name: str) -> str:
    """Safe in a partition key, a model name, a search filter and a file name."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[^\w.-]+", "-", plain).strip("-.")[:60] or digest(name)[:8]
