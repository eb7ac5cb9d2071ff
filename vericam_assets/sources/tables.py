"""Read tables as spreadsheets save them, and write CSVs that spreadsheets open safely."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.core.files import content_digest, digest, read_bytes, replacing
from vericam_assets.sources.cells import DELIMITERS, DelimitedRows, Rows, read_sheets, read_text

_FORMULA_START = r"^\s*[=+\-@]|^[\t\r]"
_PATH_COLUMNS = ("image", "a", "b", "mask_of", "copy_of", "train_image")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TITLE_ROWS = 10_000
_AT_ONCE = 50_000
# Headers are read in lower case, so no column of a user's has this name.
ROW = "Row"

# A column's name, or several of which one will do.
Column = str | tuple[str, ...]


class MissingColumnsError(VeriCamError):
    def __init__(self, path: Path, required: Sequence[Column]) -> None:
        names = ", ".join(" or ".join(_choices(column)) for column in required)
        super().__init__(f"{path} needs a header row with the columns {names}.")


@dataclass(frozen=True)
class Row:
    # The file and the line, for a message.
    where: str
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    # The columns that were asked for, as trimmed text, and each row's number under ROW.
    cells: pl.DataFrame
    unit: str = "line"

    def __len__(self) -> int:
        return self.cells.height

    def __iter__(self) -> Iterator[Row]:
        for cells in self.cells.iter_rows(named=True):
            yield Row(self.where(cells.pop(ROW)), cells)

    def where(self, row: int) -> str:
        return f"{self.path}, {self.unit} {row}"

    def refuse(self, rows: pl.DataFrame, cause: str) -> None:
        """Stop at the first of these `rows`, if any. `cause` is formatted with its cells."""
        for row in rows.head(1).iter_rows(named=True):
            raise VeriCamError(f"{self.where(row[ROW])}: {cause.format_map(row)}")


@dataclass(frozen=True)
class _Wanted:
    path: Path
    required: Sequence[Column]
    optional: Sequence[str | re.Pattern[str]]

    def header_in(self, cells: Iterable[str]) -> list[str] | None:
        header = [cell.strip().lower() for cell in cells]
        return header if all({*_choices(c)} & {*header} for c in self.required) else None

    def find_header(self, rows: Rows) -> list[str] | None:
        headers = (self.header_in(cells) for _, cells in islice(rows, _TITLE_ROWS))
        return next(filter(None, headers), None)

    def places(self, header: list[str]) -> dict[str, int]:
        names = {name for column in self.required for name in _choices(column)} | {*self.optional}
        patterns = [each for each in self.optional if isinstance(each, re.Pattern)]
        places: dict[str, int] = {}
        for place, name in enumerate(header):
            wanted = name in names or any(pattern.match(name) for pattern in patterns)
            if wanted and places.setdefault(name, place) != place:
                raise VeriCamError(
                    f"{self.path} has two columns named {name!r}, if case is ignored. Rename one."
                )
        return places


def _choices(column: Column) -> tuple[str, ...]:
    return (column,) if isinstance(column, str) else column


def read_table(
    path: Path, required: Sequence[Column], optional: Sequence[str | re.Pattern[str]] = ()
) -> Table:
    """These columns of the rows under the header that names the `required` ones."""
    wanted, suffix = _Wanted(path, required, optional), path.suffix.lower()
    if suffix == ".parquet":
        return _from_parquet(wanted)
    if suffix in _WORKBOOKS:
        return _from_workbook(wanted)
    data = read_text(path).encode()
    for delimiter in DELIMITERS:
        rows = iter(source := DelimitedRows(path, data, delimiter))
        if header := wanted.find_header(rows):
            source.width = len(header)
            return Table(path, header, _body(wanted, header, rows))
    raise MissingColumnsError(path, required)


def _from_workbook(wanted: _Wanted) -> Table:
    sheets = read_sheets(wanted.path)
    headers = {name: found for name, rows in sheets.items() if (found := wanted.find_header(rows))}
    if not headers:
        raise MissingColumnsError(wanted.path, wanted.required)
    if len(headers) > 1:
        raise VeriCamError(f"{wanted.path} has the table on several sheets: {some(headers)}.")
    ((name, header),) = headers.items()
    # Unlike in a CSV file, a note beside the table cannot be a cell that slipped.
    rows = ((number, cells[: len(header)]) for number, cells in sheets[name])
    return Table(wanted.path, header, _body(wanted, header, rows), "row")


def _from_parquet(wanted: _Wanted) -> Table:
    path = wanted.path
    try:
        stored = pl.scan_parquet(io.BytesIO(read_bytes(path)))
        schema = stored.collect_schema()
        if not (header := wanted.header_in(schema)):
            raise MissingColumnsError(path, wanted.required)
        columns = {name: schema.names()[place] for name, place in wanted.places(header).items()}
        if nested := [name for name in columns.values() if schema[name].is_nested()]:
            raise VeriCamError(
                f"{path}: the column {nested[0]!r} holds lists, not one value a row."
            )
        cells = stored.select(
            pl.col(own).cast(pl.String).str.strip_chars().fill_null("").alias(name)
            for name, own in columns.items()
        ).collect()
    except pl.exceptions.PolarsError as error:
        raise VeriCamError(f"{path} is not a Parquet table that can be read: {error}") from error
    filled = pl.any_horizontal(pl.exclude(ROW) != "")
    return Table(path, header, cells.with_row_index(ROW, 1).filter(filled), "row")


def _body(wanted: _Wanted, header: list[str], rows: Rows) -> pl.DataFrame:
    places, width = wanted.places(header), len(header)
    filled, first = next((place, name) for place, name in enumerate(header) if name)

    def kept() -> Rows:
        for number, cells in rows:
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise VeriCamError(
                        f"{wanted.path}, line {number}: more cells than the header has. Quote a "
                        "cell that holds the separator."
                    )
                cells = (cells + [""] * width)[:width]
            # Most rows show in one cell that they are neither empty nor the header again.
            ordinary = cells[filled].strip().lower() not in ("", first)
            if ordinary or ("".join(cells).strip() and wanted.header_in(cells) != header):
                yield number, cells

    schema = {ROW: pl.UInt32, **dict.fromkeys(places, pl.String)}
    parts, rest = [pl.DataFrame(schema=schema)], kept()
    while batch := list(islice(rest, _AT_ONCE)):
        columns = [[cells[place].strip() for _, cells in batch] for place in places.values()]
        parts.append(
            pl.DataFrame([[number for number, _ in batch], *columns], schema, orient="col")
        )
    return pl.concat(parts)


def table_digest(table: pl.DataFrame) -> str:
    """A short, stable name for a table's rows, however many there are."""
    table = table.with_columns(pl.col(pl.List(pl.String)).list.join("\0"))
    return digest([content_digest(part.write_csv().encode()) for part in table.iter_slices(50_000)])


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Write a CSV and its raw Parquet twin."""
    with replacing(path.with_suffix(".parquet")) as parquet, replacing(path) as text:
        table.write_parquet(parquet)
        defused(table).write_csv(text)


def defused(table: pl.DataFrame) -> pl.DataFrame:
    """Text that a spreadsheet would run gets `./` before it if it is a path, or else a `'`."""
    return table.with_columns(
        pl.when(pl.col(name).str.contains(_FORMULA_START))
        .then(pl.lit("./" if name in _PATH_COLUMNS else "'") + pl.col(name))
        .otherwise(pl.col(name))
        .alias(name)
        for name, kind in table.schema.items()
        if kind == pl.String
    )
