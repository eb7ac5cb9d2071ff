"""Protocol files: a published assignment of cameras, or of images, to partitions."""

import posixpath
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from vericam_assets.datasets.labels import SPLIT_SPELLINGS, SPLITS, camera_id
from vericam_assets.errors import VeriCamError, some
from vericam_assets.files import read_json

CROSS_DEVICE = "cross-device"
INTRA_DEVICE = "intra-device"
SCENARIOS = (CROSS_DEVICE, INTRA_DEVICE)


@dataclass(frozen=True)
class Protocol:
    path: Path
    scenario: str
    # From (camera, image name) to partition. A cross-device protocol's names are empty.
    members: dict[tuple[str, str], str]

    def assign(self, catalogue: pl.DataFrame) -> dict[str, str]:
        """The partition of each catalogued image that the protocol covers."""
        unknown = {camera for camera, _ in self.members} - set(catalogue["camera"])
        if unknown:
            raise VeriCamError(
                f"{self.path} names cameras that the dataset lacks: {some(sorted(unknown))}."
            )
        images = defaultdict(list)
        for image, camera in catalogue.select("image", "camera").iter_rows():
            base = posixpath.basename(image)
            for name in {"", image, base, posixpath.splitext(base)[0]}:
                images[camera, name].append(image)
        if missing := [name for camera, name in self.members if (camera, name) not in images]:
            raise VeriCamError(
                f"{self.path} names images that their camera lacks: {some(missing)}."
            )
        assignment: dict[str, str] = {}
        for member, split in self.members.items():
            for image in images[member]:
                if assignment.setdefault(image, split) != split:
                    raise VeriCamError(
                        f"{self.path} puts image {image} in both {assignment[image]} and {split}."
                    )
        return assignment


def read_protocol(path: Path) -> Protocol:
    """Lists of cameras are cross-device; maps from a camera to file stems are intra-device."""
    partitions = _read_partitions(path)
    if all(isinstance(listed, list) for listed in partitions.values()):
        scenario = CROSS_DEVICE
        entries = [(split, camera, "") for split in SPLITS for camera in partitions[split]]
    elif all(_maps_to_lists(listed) for listed in partitions.values()):
        scenario = INTRA_DEVICE
        entries = [
            (split, camera, str(name).strip().replace("\\", "/"))
            for split in SPLITS
            for camera, names in partitions[split].items()
            for name in names
        ]
    else:
        raise VeriCamError(
            f"{path}: every partition must be a list of camera IDs, or every partition a map "
            "from camera IDs to lists of file stems."
        )
    members: dict[tuple[str, str], str] = {}
    for split, value, name in entries:
        if (camera := camera_id(value, str(path))) is None:
            raise VeriCamError(f"{path}: {value!r} in {split} is not a camera.")
        if (earlier := members.setdefault((camera, name), split)) != split:
            what = f"image {name}" if name else f"camera {camera}"
            raise VeriCamError(f"{path} puts {what} in both {earlier} and {split}.")
    return Protocol(path, scenario, members)


def _read_partitions(path: Path) -> dict[str, Any]:
    content = read_json(path)
    partitions: dict[str, Any] = {}
    for key, listed in content.items() if isinstance(content, dict) else ():
        if (split := SPLIT_SPELLINGS.get(key.strip().lower())) in partitions:
            raise VeriCamError(f"{path} gives the {split} partition twice.")
        if split:
            partitions[split] = listed
    if missing := [split for split in SPLITS if not partitions.get(split)]:
        raise VeriCamError(f"{path} lists nothing under {some(missing)}.")
    return partitions


def _maps_to_lists(listed: object) -> bool:
    return isinstance(listed, dict) and all(isinstance(names, list) for names in listed.values())
