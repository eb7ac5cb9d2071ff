"""Atomic writes, content digests and versioned JSON records."""

import errno
import hashlib
import json
import os
import re
import shutil
import unicodedata
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vericam_assets.core.errors import VeriCamError

# A folder that holds this file is VeriCam's own, and scans for images leave it out.
OWN_FOLDER_MARK = ".vericam"
LEDGER = "ledger.zip"
# What file managers leave in any folder that they have shown.
LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")
_LEAVING = re.compile(r"^([/\\]|[A-Za-z]:)|(^|[/\\])\.\.($|[/\\])")
_FULL_BELOW = 100_000


@contextmanager
def naming_a_full_disk(path: Path) -> Iterator[None]:
    """NumPy and polars each report a full disk in words of their own, and name no file."""
    try:
        yield
    except Exception as error:
        if path.parent.exists() and shutil.disk_usage(path.parent).free < _FULL_BELOW:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from error
        raise


def sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds.

    A `durable` file, which nothing could rebuild, is whole after a power cut too.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with naming_a_full_disk(path):
            yield draft
        if durable:
            sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def require_empty(path: Path) -> None:
    if path.exists() and any(path.iterdir()):
        raise VeriCamError(f"{path} is not empty. Choose a new folder.")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder that becomes `path`, marked as our own, if the block succeeds."""
    require_empty(path)
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        draft.mkdir(parents=True)
        (draft / OWN_FOLDER_MARK).touch()
        yield draft
        if path.exists():
            path.rmdir()
        draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path, durable=True) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def is_url(typed: str) -> bool:
    return "://" in typed


def absolute(path: str) -> str:
    return str(Path(path).expanduser().resolve())


def existing_folder(path: str) -> str:
    if not path.strip():
        raise VeriCamError("Name a folder. An empty name would mean the working directory.")
    if not Path(folder := absolute(path)).is_dir():
        raise VeriCamError(f"{path} is not a folder.")
    return folder


def stays_inside(name: str) -> bool:
    """Whether a path is below the folder in which it starts, on Windows too."""
    return bool(name.strip("./")) and not _LEAVING.search(name)


def printable(name: str) -> str:
    """A file's name for tables and pages, with any bytes that are not UTF-8 written as `\\xe9`."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def slug(name: str) -> str:
    """Safe in a partition key, a model name, a search filter and a file name."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[^\w.-]+", "-", plain).strip("-.")[:60] or digest(name)[:8]


def digest(*parts: object) -> str:
    """A short, stable name for values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def content_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def file_digest(path: Path) -> str:
    """The `content_digest` of a file of any size."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise VeriCamError(f"Cannot read {path}: {error.strerror}.") from error


def write_cached(path: Path, data: bytes) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines([data, checksum(path.name, data)])


def read_cached(path: Path) -> bytes | None:
    """None if the file is absent, or is not what `write_cached` wrote under this name."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    return data if checksum(path.name, data := stored[:-4]) == stored[-4:] else None


def checksum(name: str, data: bytes) -> bytes:
    """Four bytes that tie a cache entry to its name."""
    return zlib.crc32(data, zlib.crc32(name.encode())).to_bytes(4)


def read_json(path: Path) -> Any:
    """Parse a JSON file. A key given twice with different values is an error, not a choice."""

    def unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if found.setdefault(key, value) is not value and found[key] != value:
                raise VeriCamError(f"{path} gives {key!r} twice, with different values.")
        return found

    try:
        return json.loads(read_bytes(path), object_pairs_hook=unambiguous)
    except ValueError as error:
        raise VeriCamError(f"{path} is not valid JSON: {error}.") from error


def write_record(path: Path, version: int, record: Mapping[str, Any]) -> None:
    write_text(path, json.dumps({"format": version, **record}, indent=1) + "\n")


def read_record(path: Path, version: int) -> dict[str, Any]:
    record: dict[str, Any] = read_json(path)
    check_format(path, record.pop("format", None), version)
    return record


def check_format(path: Path, found: object, version: int) -> None:
    if found != version:
        newer = isinstance(found, int) and found > version
        advice = (
            "A newer VeriCam wrote it: upgrade." if newer else "It is not VeriCam's, or is damaged."
        )
        raise VeriCamError(
            f"{path} has format {found}, and this VeriCam reads format {version}. {advice}"
        )
