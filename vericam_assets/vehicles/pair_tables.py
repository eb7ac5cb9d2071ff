"""A user's table of pairs of vehicle photos."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.core.files import digest
from vericam_assets.sources.labels import camera_id
from vericam_assets.sources.partition_names import SPLITS, partition_names
from vericam_assets.sources.scan import ImageIndex, scan_images
from vericam_assets.sources.tables import read_table

PAIR_FILES = ("pairs.csv", "same_pairs.csv")
_LABELS = {"": False, "same": False, "different": True}
_BOXES = re.compile(r"(b|bounding.?)?box|rect")
_FIFTHS = ("train", "val", "test", "train", "train")
_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("a", "b", "vehicle"), pl.String),
    "different": pl.Boolean,
    # Left, top, width and height of each rectangle, one after the other.
    **dict.fromkeys(("boxes_a", "boxes_b"), pl.List(pl.Float64)),
}


def pair_file(dataset: Path) -> Path:
    if not dataset.is_dir():
        return dataset
    files = {path.name.lower(): path for path in dataset.iterdir()}
    if not (found := [files[name] for name in PAIR_FILES if name in files]):
        raise VeriCamError(f"{dataset} has no pairs.csv. It needs the columns a and b.")
    return found[0]


def _rows(path: Path) -> Iterator[tuple[str, tuple[str, ...], dict[str, str]]]:
    """Each row's place, photos and cells. Paths start at the table's folder."""
    index = ImageIndex(path.parent.resolve(), scan_images(path.parent))
    if not (rows := read_table(path, ("a", "b"), ("label", "vehicle", _BOXES))):
        raise VeriCamError(f"{path} lists no pair.")
    for row in rows:
        where = row.where
        if not (row.cells["a"] and row.cells["b"]):
            raise VeriCamError(f"{where}: a pair needs a photo under both a and b.")
        yield where, tuple(index.find(row.cells[side], path.parent) for side in "ab"), row.cells


def pair_paths(path: Path) -> list[tuple[str, ...]]:
    return [names for _, names, _ in _rows(path)]


def read_pairs(path: Path) -> pl.DataFrame:
    rows: dict[tuple[str, ...], tuple] = {}
    for where, names, cells in _rows(path):
        boxes = [_boxes(cell, where) for cell in _box_cells(cells, path)]
        label = cells.get("label", "").lower() or ("different" if any(boxes) else "")
        if label not in _LABELS or (not label and "label" in cells):
            raise VeriCamError(f"{where}: the label is same or different, not {cells['label']!r}.")
        if any(boxes) and not _LABELS[label]:
            raise VeriCamError(f"{where}: a pair with rectangles of differences cannot be same.")
        pair = (*names, camera_id(cells.get("vehicle"), where), _LABELS[label], *boxes)
        if rows.setdefault(names, pair) != pair:
            raise VeriCamError(f"{where}: the pair is listed again, with something else.")
    return pl.DataFrame(list(rows.values()), _SCHEMA, orient="row")


def _box_cells(cells: dict[str, str], path: Path) -> list[str]:
    """Rectangles under a name that went unread would turn a different pair into a same one."""
    sides: dict[str, list[str]] = {"a": [], "b": []}
    for name, cell in cells.items():
        if known := re.fullmatch(r"box(?:es)?[ _-]?([ab])", name):
            sides[known[1]].append(cell)
        elif _BOXES.match(name):
            raise VeriCamError(f"{path}: name the column {name!r} boxes_a or boxes_b.")
    return [";".join(side) for side in sides.values()]


def _boxes(cell: str, where: str) -> list[float]:
    found: list[float] = []
    for box in filter(str.strip, cell.split(";")):
        numbers = re.split(r"\s*,\s*|\s+", box.strip(" []()"))
        plain = len(numbers) == 4 and all(re.fullmatch(r"-?\d{1,6}(\.\d+)?", n) for n in numbers)
        if not plain or min(map(float, numbers[2:])) < 1:
            raise VeriCamError(
                f"{where}: {box.strip()!r} is not a rectangle. Give its left, top, width and "
                "height in pixels, and put ; between rectangles."
            )
        found += map(float, numbers)
    return found


def name_vehicles(pairs: pl.DataFrame) -> pl.DataFrame:
    """Pairs go together if they share a `vehicle` or a picture, by `content_a` and `content_b`.

    Without a name, a pair's folder is its vehicle, provided that there are several such folders.
    """
    folders = [
        posixpath.dirname(a) if posixpath.dirname(a) == posixpath.dirname(b) else ""
        for a, b in pairs.select("a", "b").rows()
    ]
    by_folder = len(set(folders) - {""}) >= len(SPLITS)
    names = [
        given or (folder if by_folder and folder else a)
        for given, folder, a in zip(pairs["vehicle"], folders, pairs["a"], strict=True)
    ]
    _, keys = np.unique([names, pairs["content_a"], pairs["content_b"]], return_inverse=True)
    own, *pictures = keys.reshape(3, -1)
    links = sparse.coo_array(
        (np.ones(2 * len(own)), (np.tile(own, 2), np.concatenate(pictures))), (keys.max() + 1,) * 2
    )
    _, groups = sparse.csgraph.connected_components(links, directed=False)
    named = pairs.with_columns(named=pl.Series(names), group=groups[own])
    return named.with_columns(vehicle=pl.col("named").min().over("group")).drop("group")


def split_vehicles(pairs: pl.DataFrame, given: Path | None, seed: int) -> pl.DataFrame:
    """Add `split`, from a table of vehicle and split, or else 60/20/20."""
    if given is None:
        order = sorted(set(pairs["vehicle"]), key=lambda vehicle: digest(seed, vehicle))
        split = pl.col("vehicle").replace_strict(
            {name: _FIFTHS[n % 5] for n, name in enumerate(order)}
        )
        return pairs.with_columns(split=split)
    parts: dict[str, str] = {}
    listed = read_table(given, ("vehicle", "split"))
    meant = partition_names(listed.cells["split"])
    for row in listed:
        where, part = row.where, meant.get(row.cells["split"])
        if part is None:
            raise VeriCamError(f"{where}: {row.cells['split']!r} is not train, val or test.")
        if (vehicle := camera_id(row.cells["vehicle"], where)) is None:
            raise VeriCamError(f"{where}: the vehicle has no name.")
        if parts.setdefault(vehicle, part) != part:
            raise VeriCamError(f"{where}: {vehicle} is in two partitions.")
    if missing := sorted(set(pairs["named"]) - parts.keys()):
        raise VeriCamError(f"{given} gives no partition for {some(missing)}.")
    table = pairs.with_columns(split=pl.Series([parts[name] for name in pairs["named"]]))
    if len(torn := table.filter(pl.col("split").n_unique().over("vehicle") > 1)):
        raise VeriCamError(
            f"{given} parts vehicles that share a photo: {some(sorted(set(torn['named'])))}."
        )
    return table
