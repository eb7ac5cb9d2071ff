"""What users type for a dataset: a folder, a ZIP file, a data.yaml, a COCO file or an address."""

import json
import os
import posixpath
from collections.abc import Iterable
from pathlib import Path

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import (
    absolute,
    digest,
    existing_folder,
    is_url,
    read_record,
    write_record,
)
from vericam_assets.core.home import home
from vericam_assets.sources.archives import Archive
from vericam_assets.sources.buckets import Bucket, checked_url
from vericam_assets.sources.paired import AGAINST, Paired, sides_of
from vericam_assets.sources.source import Folder, Source

# These files say what is in the dataset.
ENTRIES = (".yaml", ".yml", ".json")
_LIST, _LIST_FORMAT = ".vericam-list", 1


def lasting_location(typed: str) -> str:
    """The same from any working directory."""
    if sides := sides_of(typed):
        return AGAINST.join(map(lasting_location, sides))
    if is_url(typed):
        return checked_url(typed)
    if not Path(typed).expanduser().is_file():
        return existing_folder(typed)
    if not typed.lower().endswith((*ENTRIES, ".zip", _LIST)):
        raise VeriCamError(f"{typed} is not a folder, a .zip, a data.yaml or a COCO .json file.")
    return absolute(typed)


def locate(location: str) -> tuple[Source, str | None]:
    """The files, and the one among them that says what is in the dataset. Nothing is read yet."""
    if sides := sides_of(location):
        return Paired(*(locate(side)[0] for side in sides)), None
    parent, name = (posixpath if is_url(location) else os.path).split(location)
    if (
        os.path.isdir(location)
        or not name.lower().endswith((*ENTRIES, ".zip"))
        or parent.endswith(":")
    ):
        return Bucket(location) if is_url(location) else Folder(Path(location)), None
    # COCO keeps its images beside the folder of its annotations.
    if name.lower().endswith(".json") and os.path.basename(parent).lower() == "annotations":
        parent, name = os.path.dirname(parent), f"{os.path.basename(parent)}/{name}"
    holder = Bucket(parent) if is_url(location) else Folder(Path(parent))
    return (Archive(holder, name), None) if name.lower().endswith(".zip") else (holder, name)


def location_of_list(paths: Iterable[str]) -> str:
    """A file in the home that stands for these paths, from this working directory."""
    record = {"root": os.getcwd(), "images": sorted(set(paths))}
    if not record["images"]:
        raise VeriCamError("The list of images is empty.")
    if any(map(is_url, record["images"])):
        raise VeriCamError("A list takes local paths. For a bucket, give its address alone.")
    file = home() / "lists" / digest(json.dumps(record)) / f"images{_LIST}"
    if not file.exists():
        write_record(file, _LIST_FORMAT, record)
    return str(file)


def read_list(location: str) -> tuple[Source, list[str]] | None:
    if not location.endswith(_LIST):
        return None
    record = read_record(Path(location), _LIST_FORMAT)
    return Folder(Path(record["root"])), record["images"]
