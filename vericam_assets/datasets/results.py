"""A user's table of what a model scored on each image, with the split and cameras behind it."""

import math
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from vericam_assets.datasets.catalogue import read_label_file
from vericam_assets.datasets.images import SUFFIXES
from vericam_assets.datasets.labels import NOT_KNOWN, SPLIT_SPELLINGS, camera_id
from vericam_assets.datasets.scan import ImageIndex
from vericam_assets.datasets.tables import MissingColumnsError, Row, read_table
from vericam_assets.errors import VeriCamError

_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class Names:
    """Matches images between tables that start their paths in different folders."""

    def __init__(self, table: Path, names: Iterable[str]) -> None:
        self._table, self._names = table, set(names)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for name in self._names:
            self._by_stem[_stem(name)].append(name)

    def find(self, name: str) -> str | None:
        """The name whose path ends in this one's, or is its end. A suffix may be left off."""
        if name in self._names:
            return name
        fitting = sorted(other for other in self._by_stem[_stem(name)] if _fit(name, other))
        if len(fitting) > 1:
            raise VeriCamError(
                f"{name} could be {fitting[0]} or {fitting[1]} in {self._table}."
                " Give its whole path."
            )
        return fitting[0] if fitting else None


def _parts(name: str) -> tuple[list[str], str]:
    stem, suffix = posixpath.splitext(folded := name.casefold())
    return (stem.split("/"), suffix) if suffix in SUFFIXES else (folded.split("/"), "")


def _stem(name: str) -> str:
    return _parts(name)[0][-1]


def _fit(one: str, other: str) -> bool:
    (ours, suffix), (theirs, other_suffix) = _parts(one), _parts(other)
    shared = min(len(ours), len(theirs))
    return ours[-shared:] == theirs[-shared:] and len({suffix, other_suffix} - {""}) < 2


def _tidy(name: str) -> str:
    return posixpath.normpath(unicodedata.normalize("NFC", name).replace("\\", "/"))


def image_of(path: Path, row: Row) -> str:
    if not row.cells["image"]:
        raise VeriCamError(f"{path}, line {row.line}: the image cell is empty.")
    return _tidy(row.cells["image"])


def read_partitions(splits: Path, cameras: Path | None) -> pl.DataFrame:
    """Rows of `image`, `camera` and `split`, which is a partition or a fold."""
    try:
        column, rows = "split", read_table(splits, ("image", "split"))
    except MissingColumnsError as error:
        try:
            column, rows = "fold", read_table(splits, ("image", "fold"))
        except MissingColumnsError:
            raise VeriCamError(f"{error} Name the split with --splits.") from None
    found: dict[str, tuple[str | None, str]] = {}
    for row in rows:
        where, typed, image = f"{splits}, line {row.line}", row.cells[column], image_of(splits, row)
        part = SPLIT_SPELLINGS.get(typed.lower())
        if column == "fold":
            part = f"fold {plain_label(typed)}" if typed else None
        if part is None:
            raise VeriCamError(f"{where}: {typed!r} is not train, val, test or a fold.")
        entry = None if cameras else camera_id(row.cells.get("camera"), where), part
        if found.setdefault(image, entry) != entry:
            raise VeriCamError(
                f"{where}: {image} is listed again, with another {column} or camera."
            )
    if cameras:
        labels = read_label_file(cameras, ImageIndex(cameras.parent, ()))
        known = {_tidy(image): label.camera for image, label in labels.items()}
        names = Names(cameras, known)
        found = {
            image: (known.get(names.find(image) or ""), part) for image, (_, part) in found.items()
        }
    schema = dict.fromkeys(("image", "camera", "split"), pl.String)
    table = pl.DataFrame([(image, *entry) for image, entry in found.items()], schema, orient="row")
    if not table["camera"].count():
        raise VeriCamError(
            f"{cameras} names no camera for the images in {splits}."
            if cameras
            else f"{splits} names no camera. Give a table of image and camera with --cameras; "
            "`vericam discover` writes one."
        )
    return table


def plain_label(typed: str) -> str:
    """One column often has 3 and True where the other has 3.0 and TRUE."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFC", typed).casefold())


def numbers(path: Path, rows: Sequence[Row], column: str) -> list[float | None]:
    """True and false are 1 and 0, and an empty cell is None."""
    cells = [row.cells[column].lower() for row in rows]
    commas = [cell for cell in cells if "," in cell]
    decimal = not any("." in cell for cell in cells) and not all(map(_THOUSANDS.fullmatch, commas))
    values: list[float | None] = []
    for row, cell in zip(rows, cells, strict=True):
        if cell in NOT_KNOWN or cell in _TRUTHS:
            values.append(_TRUTHS.get(cell))
            continue
        digits = cell.removesuffix("%").replace("\u2212", "-")
        try:
            value = float(digits.replace(",", ".") if decimal else digits)
        except ValueError:
            value = math.nan
        if not abs(value) < 1e100:
            hint = " Is its comma a decimal point? Write a dot, or none." if "," in cell else ""
            raise VeriCamError(
                f"{path}, line {row.line}: {column} is {row.cells[column]!r}, not a number, true "
                f"or false.{hint}"
            )
        values.append(value / 100 if cell.endswith("%") else value)
    return values
