"""The LPLCv2 layout: a JSON file of annotations beside a folder of images."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import read_json
from vericam_assets.sources.labels import Label, camera_id
from vericam_assets.sources.scan import ImageIndex

ANNOTATION_FILES = ("annotations_v2.json", "annotations.json")
_IMAGE_FOLDERS = ("images", "src_images")


def lplc_entries(path: Path, index: ImageIndex) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each image, the name under which the file has it, and its annotations."""
    root = path.parent
    folder = next((name for name in _IMAGE_FOLDERS if (root / name).is_dir()), _IMAGE_FOLDERS[0])
    entries = read_json(path)
    if not isinstance(entries, dict):
        raise VeriCamError(f"{path} must map each file name to its annotations.")
    for name, entry in entries.items():
        if not isinstance(entry, dict):
            raise VeriCamError(f"{path}, entry {name!r}: expected an object with a 'cam' key.")
        relative = name.replace("\\", "/").removeprefix(f"{folder}/")
        yield index.find(f"{folder}/{relative}", root), name, entry


def read_lplc(
    path: Path, index: ImageIndex, key: str | None = None, together: str | None = None
) -> dict[str, Label]:
    """Labels by image. `cams.json` supplies the cameras of entries that have no `cam` key."""
    cams = path.with_name("cams.json")
    listed = _read_cams(cams) if cams.is_file() else {}
    labels = {}
    for image, name, entry in lplc_entries(path, index):
        where, time = f"{path}, entry {name!r}", entry.get("time")
        labels[image] = Label(
            camera_id(entry["cam"], where) if "cam" in entry else listed.get(name),
            time.strip().lower() or None if isinstance(time, str) else None,
            str(entry[key]) if key and entry.get(key) is not None else None,
            camera_id(entry.get(together), where) if together else None,
        )
    if labels and not any(label.camera for label in labels.values()):
        raise VeriCamError(f"{path} names no camera: its entries need a 'cam' key.")
    return labels


def _read_cams(path: Path) -> dict[str, str | None]:
    cameras = read_json(path)
    if not isinstance(cameras, dict) or not all(isinstance(v, list) for v in cameras.values()):
        raise VeriCamError(f"{path} must map each camera ID to a list of file names.")
    return {
        str(name): camera_id(camera, str(path))
        for camera, names in cameras.items()
        for name in names
    }
