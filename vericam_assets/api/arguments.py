"""Lists and data frames, as the files that the steps take."""

import os
from collections.abc import Iterable
from typing import Any

import polars as pl

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import replacing
from vericam_assets.core.home import home
from vericam_assets.sources.locations import location_of_list
from vericam_assets.sources.tables import table_digest

PathLike = str | os.PathLike[str]
# A file, or a polars or pandas data frame.
Table = Any
# A dataset's place, a list of paths, or a data frame with an `image` column.
Images = PathLike | Iterable[PathLike] | Table


def location_of(images: Images) -> str:
    if isinstance(images, str | os.PathLike):
        return os.fspath(images)
    return location_of_list(paths_in(images))


def paths_in(images: Any) -> list[str]:
    if hasattr(images, "columns"):
        if "image" not in (table := _as_text(images)).columns:
            raise VeriCamError("A data frame of images needs the column image.")
        images = table["image"]
    try:
        # A feature matrix has its paths in one column.
        return [
            os.fsdecode(each)
            for each in (images.ravel() if hasattr(images, "ndim") and images.ndim > 1 else images)
        ]
    except TypeError as error:
        raise VeriCamError(f"Each image must be a path: {error}.") from error


def has_split(images: Images) -> bool:
    return bool({"split", "fold"} & {str(name).lower() for name in getattr(images, "columns", ())})


def table_file(table: Table | None) -> str | None:
    if table is None or isinstance(table, str | os.PathLike):
        return os.fspath(table) if table else None
    text = _as_text(table)
    if not (file := home() / "lists" / table_digest(text) / "data-frame.parquet").exists():
        with replacing(file) as draft:
            text.write_parquet(draft)
    return str(file)


def _as_text(table: Table) -> pl.DataFrame:
    """The columns that hold one value a row. They may hold `Path`s, and pandas' may mix types."""
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if not hasattr(table, "columns"):
        raise VeriCamError(f"A table is a file or a data frame, not a {type(table).__name__}.")
    if isinstance(table, pl.DataFrame):
        columns = {each.name: each.to_list() for each in table if not each.dtype.is_nested()}
    else:
        table = table.reset_index() if any(table.index.names) else table
        columns = table.astype(object).where(table.notna(), None).to_dict("list")
    cells = {str(name): [v if v is None else str(v) for v in its] for name, its in columns.items()}
    return pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
