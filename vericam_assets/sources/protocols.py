"""Protocol files: a published assignment of cameras, or of images, to partitions."""

import posixpath
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.core.files import read_json
from vericam_assets.sources.labels import camera_id
from vericam_assets.sources.partition_names import SPLITS, partition_names

CROSS_DEVICE = "cross-device"
INTRA_DEVICE = "intra-device"
SCENARIOS = (CROSS_DEVICE, INTRA_DEVICE)


@dataclass(frozen=True)
class Protocol:
    path: Path
    scenario: str
    # From (camera, image name) to partition. A cross-device protocol's names are empty, and so is
    # the camera of an image that is named in a pair.
    members: dict[tuple[str, str], str]

    def assign(self, catalogue: pl.DataFrame) -> dict[str, str]:
        """The partition of each catalogued image that the protocol covers."""
        unknown = {camera for camera, _ in self.members} - {"", *catalogue["camera"]}
        if unknown:
            raise VeriCamError(
                f"{self.path} names cameras that the dataset lacks: {some(sorted(unknown))}."
            )
        images = defaultdict(list)
        for image, camera in catalogue.select("image", "camera").iter_rows():
            base = posixpath.basename(image)
            for name in {"", image, base, posixpath.splitext(base)[0]}:
                images[camera, name].append(image)
                images["", name].append(image)
        # The authors' pairs have paths from their own machine.
        for camera, name in self.members.keys() - images.keys():
            if not camera and (found := images.get(("", posixpath.basename(name)))):
                images[camera, name] = found
        if missing := [member for member in self.members if member not in images]:
            whose = "their camera" if missing[0][0] else "the dataset"
            raise VeriCamError(
                f"{self.path} names images that {whose} lacks: {some(n for _, n in missing)}."
            )
        for camera, name in self.members:
            if not camera and len(alike := images[camera, name]) > 1:
                raise VeriCamError(f"{self.path}: {name} in a pair could be {some(alike)}.")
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
    paired = {split: _take_pairs(path, partitions, split) for split in SPLITS}
    if all(isinstance(listed, list) for listed in partitions.values()):
        scenario = CROSS_DEVICE
        entries = [(split, camera, "") for split in SPLITS for camera in partitions[split]]
    elif all(_maps_to_lists(listed) for listed in partitions.values()):
        scenario = INTRA_DEVICE
        entries = [
            (split, camera, _image_name(name))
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
    # Pairs say which images a partition has, unless it lists them too.
    for split in SPLITS:
        for name in () if partitions[split] else paired[split]:
            if (earlier := members.setdefault(("", name), split)) != split:
                raise VeriCamError(f"{path} puts image {name} in both {earlier} and {split}.")
    return Protocol(path, scenario, members)


def _image_name(typed: object) -> str:
    return str(typed).strip().replace("\\", "/")


def _take_pairs(path: Path, partitions: dict[str, Any], split: str) -> list[str]:
    """Remove a partition's `pairs` of [a, b, label], and return the images that they name."""
    listed = partitions[split]
    pairs = listed.get("pairs") if isinstance(listed, dict) else None
    if not (isinstance(pairs, list) and any(isinstance(pair, list) for pair in pairs)):
        return []
    if not all(isinstance(pair, list) and len(pair) in (2, 3) and all(pair[:2]) for pair in pairs):
        raise VeriCamError(f"{path}: each of the pairs in {split} must be [a, b, label].")
    del listed["pairs"]
    return [_image_name(name) for pair in pairs for name in pair[:2]]


def _read_partitions(path: Path) -> dict[str, Any]:
    content = read_json(path)
    partitions: dict[str, Any] = {}
    meant = partition_names(content) if isinstance(content, dict) else {}
    for key, split in meant.items():
        # VOC's `trainval` beside its `train` only repeats that and val.
        if key.lower() == "trainval" and list(meant.values()).count(split) > 1:
            continue
        if split in partitions:
            raise VeriCamError(f"{path} gives the {split} partition twice.")
        partitions[split] = content[key]
    if missing := [split for split in SPLITS if not partitions.get(split)]:
        raise VeriCamError(f"{path} lists nothing under {some(missing)}.")
    return partitions


def _maps_to_lists(listed: object) -> bool:
    return isinstance(listed, dict) and all(isinstance(names, list) for names in listed.values())
