"""A user's table of what a model scored on each image, with the split and cameras behind it."""

from pathlib import Path

import polars as pl

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.sources.labels import NOT_KNOWN, camera_ids
from vericam_assets.sources.lplc import read_lplc
from vericam_assets.sources.partition_names import read_split_table
from vericam_assets.sources.path_matching import match_names, tidied
from vericam_assets.sources.scan import ImageIndex
from vericam_assets.sources.tables import ROW, MissingColumnsError, Table, read_table

_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y"), "1"),
    **dict.fromkeys(("false", "f", "no", "n"), "0"),
}
_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_FRACTION = r"^-?\d*[.,]\d+(e[+-]?\d+)?$|^\d+e-\d+$|^[\d.,]+ ?%$"
# These are classes where the model says them too.
_PERHAPS_CLASSES = {"none", "unknown"}


def images_of(table: Table) -> pl.Series:
    table.refuse(table.cells.filter(image=""), "the image cell is empty.")
    return tidied(table.cells["image"])


def read_partitions(splits: Path, cameras: Path | None) -> pl.DataFrame:
    """Rows of `image`, `camera` and `split`, which is a partition or a fold."""
    try:
        table, cells = read_split_table(splits, () if cameras else ("camera",))
    except MissingColumnsError as error:
        raise VeriCamError(f"{error} Name the split with --splits.") from None
    parts = _once_each(table, cells, "split")
    if cameras:
        known = _read_cameras(cameras)
        listed = match_names(parts["image"], known["image"], cameras).to_frame("image")
        parts = parts.with_columns(
            listed.join(known, "image", "left", maintain_order="left")["camera"]
        )
    if not parts["camera"].count():
        raise VeriCamError(
            f"{cameras} names no camera for the images in {splits}."
            if cameras
            else f"{splits} names no camera. Give a table of image and camera with --cameras, such "
            "as the cameras.csv of `vericam discover`."
        )
    return parts


def _read_cameras(path: Path) -> pl.DataFrame:
    if path.suffix.lower() != ".json":
        table = read_table(path, ("image", "camera"))
        return _once_each(table, table.cells)
    labels = read_lplc(path, ImageIndex(path.parent, ()))
    images = tidied(pl.Series(list(labels), dtype=pl.String))
    cameras = pl.Series([label.camera for label in labels.values()], dtype=pl.String)
    return pl.DataFrame({"image": images, "camera": cameras})


def _once_each(table: Table, cells: pl.DataFrame, *more: str) -> pl.DataFrame:
    """Each `image` with its `camera` and `more`, on which its rows must agree."""
    typed = cells["camera"] if "camera" in cells else pl.repeat("", len(cells), eager=True)
    camera = typed.replace_strict(camera_ids(typed.unique()), return_dtype=pl.String)
    rows = cells.with_columns(image=images_of(table), camera=camera)
    if rows["image"].n_unique() < len(rows):
        rows = rows.filter(pl.struct("image", "camera", *more).is_first_distinct())
        cause = f"{{image}} is listed again, with another {' or '.join([*more, 'camera'])}."
        table.refuse(rows.filter(~pl.col("image").is_first_distinct()), cause)
    return rows.select("image", "camera", *more)


def hits(table: Table) -> pl.Series:
    """100 where `prediction` is `label` and 0 where not, or null for a row without a label."""
    # One column often has 3 and True where the other has 3.0 and TRUE.
    plain = pl.col("label", "prediction").str.normalize("NFC").str.to_lowercase()
    cells = table.cells.select(ROW, plain.str.replace(r"^(-?\d+)[.,]0+$", "${1}"))
    said = set(cells["prediction"].unique())
    labels = set(cells["label"].unique()) - (NOT_KNOWN - (_PERHAPS_CLASSES & said))
    cells = cells.with_columns(label=pl.when(pl.col("label").is_in(labels)).then("label"))
    if labels <= {*_TRUTHS, "0", "1"}:
        cells = cells.with_columns(pl.col("label", "prediction").replace(_TRUTHS))
    if not cells["label"].str.contains(_FRACTION).any():
        table.refuse(
            cells.filter(pl.col("prediction").str.contains(_FRACTION)),
            "the prediction {prediction} looks like a probability, and the labels are classes. "
            "Give the predicted class.",
        )
    classes, answers = (
        set(cells[name].drop_nulls().unique()) - NOT_KNOWN for name in ("label", "prediction")
    )
    if classes and answers and classes.isdisjoint(answers):
        raise VeriCamError(
            f"{table.path}: no prediction ({some(sorted(answers), 3)}) is among the labels "
            f"({some(sorted(classes), 3)}). Write both in the same way."
        )
    return 100.0 * (cells["label"] == cells["prediction"]).cast(pl.Float64)


def numbers(table: Table, column: str) -> pl.Series:
    """True and false are 1 and 0, and an empty cell is null."""
    cells = table.cells[column].str.to_lowercase().replace(_TRUTHS)
    commas = cells.filter(cells.str.contains(",", literal=True))
    digits = cells.str.strip_suffix("%").str.strip_chars().str.replace("\u2212", "-")
    if not (cells.str.contains(".", literal=True).any() or commas.str.contains(_THOUSANDS).all()):
        digits = digits.str.replace(",", ".", literal=True)
    value = pl.when(~cells.is_in(NOT_KNOWN)).then(digits.cast(pl.Float64, strict=False))
    hint = " Is its comma a decimal point? Write a dot, or none."
    rows = table.cells.select(
        ROW,
        name=pl.lit(column),
        typed=table.cells[column],
        value=value / pl.when(cells.str.ends_with("%")).then(100).otherwise(1),
        hint=pl.when(cells.str.contains(",", literal=True))
        .then(pl.lit(hint))
        .otherwise(pl.lit("")),
    )
    wrong = ~cells.is_in(NOT_KNOWN) & ~(rows["value"].abs() < 1e100).fill_null(False)
    table.refuse(rows.filter(wrong), "{name} is {typed!r}, not a number, true or false.{hint}")
    return rows["value"]
