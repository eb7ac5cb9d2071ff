"""Read tables as spreadsheets save them, and write CSVs that spreadsheets open safely."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import polars as pl

from vericam_assets.errors import VeriCamError
from vericam_assets.files import content_digest, digest, read_bytes, replacing

_FORMULA_START = r"^\s*[=+\-@]|^[\t\r]"
_PATH_COLUMNS = ("image", "a", "b")


class MissingColumnsError(VeriCamError):
    def __init__(self, path: Path, required: Sequence[str]) -> None:
        super().__init__(f"{path} needs a header row with the columns {', '.join(required)}.")


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]


def read_text(path: Path) -> str:
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = charset_normalizer.from_bytes(read_bytes(path), cp_isolation=encodings, threshold=9)
    if (best := text.best()) is None:
        raise VeriCamError(f"{path} is not a text file. Save it as UTF-8.")
    return str(best)


def read_table(path: Path, required: Sequence[str]) -> list[Row]:
    """The rows under the header that names the `required` columns. Every cell stays text."""
    text = _parquet_as_text(path) if path.suffix.lower() == ".parquet" else read_text(path)
    for delimiter in ",;\t|":
        rows = _rows(path, text, delimiter)
        for _, cells in rows:
            header = [cell.lower() for cell in cells]
            if set(required) <= set(header):
                for name in required:
                    if header.count(name) > 1:
                        raise VeriCamError(f"{path} has two columns named {name!r}.")
                return list(_body(path, header, required, rows))
    raise MissingColumnsError(path, required)


def _parquet_as_text(path: Path) -> str:
    try:
        return pl.read_parquet(io.BytesIO(read_bytes(path))).write_csv()
    except pl.exceptions.PolarsError as error:
        raise VeriCamError(f"{path} is not a Parquet table of plain columns: {error}") from error


def _rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line on which it starts."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise VeriCamError(f"{path}, line {line}: {error}.") from error


def _body(
    path: Path, header: list[str], required: Sequence[str], rows: Iterator[tuple[int, list[str]]]
) -> Iterator[Row]:
    for line, cells in rows:
        if not any(cells) or [cell.lower() for cell in cells] == header:
            continue
        if any(cells[len(header) :]):
            raise VeriCamError(
                f"{path}, line {line}: more cells than the header has. Quote a cell that holds "
                "the separator."
            )
        row = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
        if any(len(row[name].splitlines()) > 1 for name in required):
            raise VeriCamError(f"{path}, line {line}: a quote is not closed on its line.")
        yield Row(line, row)


def table_digest(table: pl.DataFrame) -> str:
    """A short, stable name for a table's rows, however many there are."""
    return digest([content_digest(part.write_csv().encode()) for part in table.iter_slices(50_000)])


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Write a CSV and its raw Parquet twin.

    In the CSV, text that a spreadsheet would run gets `./` before it if it is a path, and an
    apostrophe otherwise.
    """
    defused = table.with_columns(
        pl.when(pl.col(name).str.contains(_FORMULA_START))
        .then(pl.lit("./" if name in _PATH_COLUMNS else "'") + pl.col(name))
        .otherwise(pl.col(name))
        .alias(name)
        for name, kind in table.schema.items()
        if kind == pl.String
    )
    with replacing(path.with_suffix(".parquet")) as parquet, replacing(path) as text:
        table.write_parquet(parquet)
        defused.write_csv(text)
