"""A dataset's plates: LPLCv2's annotations, or a table of ready crops."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vericam_assets.core.errors import VeriCamError
from vericam_assets.sources.catalogue import label_file
from vericam_assets.sources.labels import NOT_KNOWN, camera_id
from vericam_assets.sources.lplc import lplc_entries
from vericam_assets.sources.scan import ImageIndex, scan_images
from vericam_assets.sources.tables import MissingColumnsError, read_table

# LPLCv2's classes 0 to 3.
LEGIBILITIES = ("illegible", "poor", "good", "perfect")
MAX_CHARACTERS = 25
_SEPARATORS = re.compile(r"[\s.:·•\-\u2010-\u2015\u200b\ufeff]")
_SCHEMA: dict[str, Any] = {
    "image": pl.String,
    # Counts an image's plates from 0.
    "plate": pl.Int64,
    "text": pl.String,
    "legibility": pl.String,
    # Left, top, right and bottom. A ready crop has none.
    "box": pl.List(pl.Float64),
    "problem": pl.String,
}


@dataclass(frozen=True)
class PlateLabels:
    table: pl.DataFrame
    has_cameras: bool
    # Whether the images show whole scenes, in which cameras can be discovered.
    has_scenes: bool


def plate_text(typed: str) -> str:
    """In capitals, without the spaces, dashes and dots that part a plate's groups."""
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", typed)).upper()


def read_plate_labels(root: Path, file: Path | None = None) -> PlateLabels:
    """Every plate, with the `problem` of one that cannot be used. There may be none."""
    index, file = ImageIndex(root, scan_images(root)), file or label_file(root)
    scenes = file is not None and file.suffix.lower() == ".json"
    rows: list[tuple] = []
    cameras = True
    if file and scenes:
        rows = list(_annotated(file, index))
    elif file:
        rows, cameras = _listed(file, index)
    table = pl.DataFrame(rows, _SCHEMA, orient="row").sort("image", "plate")
    return PlateLabels(table, cameras, scenes)


def _annotated(path: Path, index: ImageIndex) -> Iterator[tuple]:
    for image, name, entry in lplc_entries(path, index):
        where, plates = f"{path}, entry {name!r}", entry.get("anns") or []
        if not isinstance(plates, list) or not all(isinstance(each, dict) for each in plates):
            raise VeriCamError(f"{where}: 'anns' must be a list with an object for each plate.")
        for number, plate in enumerate(plates):
            text, problem = _text(plate.get("ocr"), where)
            if (box := _box(plate.get("xy"))) is None:
                problem = problem or "box is not four corners"
            yield image, number, text, _legibility(plate.get("leg"), where), box, problem


def _listed(path: Path, index: ImageIndex) -> tuple[list[tuple], bool]:
    try:
        table = read_table(path, ("image", "text"), ("legibility", "camera"))
    except MissingColumnsError:
        # A table of cameras has no plates. Any other table is a mistake.
        try:
            read_table(path, ("image", "camera"))
        except MissingColumnsError:
            raise MissingColumnsError(path, ("image", "text")) from None
        return [], True
    rows: dict[str, tuple] = {}
    cameras = False
    table.refuse(table.cells.filter(image=""), "the image cell is empty.")
    for row in table:
        where = row.where
        image = index.find(row.cells["image"], path.parent)
        text, problem = _text(row.cells["text"], where)
        plate = (image, 0, text, _legibility(row.cells.get("legibility"), where), None, problem)
        if rows.setdefault(image, plate) != plate:
            raise VeriCamError(
                f"{where}: {image} is listed again, with another text or legibility."
            )
        cameras |= camera_id(row.cells.get("camera"), where) is not None
    return list(rows.values()), cameras


def typed_text(value: Any, where: str) -> str:
    """A cell as a plate's text, undoing what tools do to one that looks like a number."""
    typed = "" if value is None else str(value).strip()
    if re.fullmatch(r"\d[.,]\d+E[+-]\d+|\dE\+\d+", typed, re.IGNORECASE):
        raise VeriCamError(
            f"{where}: a spreadsheet has turned a plate into the number {typed}. Type it again, in "
            "a column that is formatted as text."
        )
    return plate_text(re.sub(r"^(\d+)\.0$", r"\1", typed.removeprefix("'")))


def _text(value: Any, where: str) -> tuple[str, str | None]:
    text = typed_text(value, where)
    if text == "UNKNOWN":
        return text, "the placeholder UNKNOWN"
    if text.lower() in NOT_KNOWN:
        return text, "no text"
    if not (text.isascii() and text.isalnum()):
        return text, "text has characters beyond A-Z and 0-9"
    too_long = f"text has more than {MAX_CHARACTERS} characters"
    return text, too_long if len(text) > MAX_CHARACTERS else None


def _legibility(value: Any, where: str) -> str | None:
    typed = re.sub(r"[.,]0+$", "", str(value).strip().lower())
    if typed in NOT_KNOWN:
        return None
    for number, name in enumerate(LEGIBILITIES):
        if typed in (name, str(number)):
            return name
    raise VeriCamError(
        f"{where}: legibility is 0 to 3, or one of {', '.join(LEGIBILITIES)}, not {value!r}."
    )


def _box(corners: Any) -> list[float] | None:
    try:
        points = np.array(corners, float).reshape(4, 2)
    except (TypeError, ValueError):
        return None
    return [*points.min(0), *points.max(0)] if np.isfinite(points).all() else None
