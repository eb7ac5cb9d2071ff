"""The rows of a CSV file or a workbook, as text, before any of them is known to be a header."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from bs4.dammit import UnicodeDammit
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import read_bytes

# Each row with its number, which in a text file is the line on which it starts.
Rows = Iterator[tuple[int, list[str]]]
DELIMITERS = ",;\t|"

# A spare column may hold a whole mask.
csv.field_size_limit(2**31 - 1)


def read_text(path: Path) -> str:
    return text_of(read_bytes(path), path)


def text_of(data: bytes, where: object) -> str:
    """What a byte-order mark says, or else UTF-8 if it is valid, or else Windows-1252."""
    if not data:
        return ""
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if "\0" in text or decoded.contains_replacement_characters:
        raise VeriCamError(f"{where} is not a text file. Save it as UTF-8.")
    return text


class DelimitedRows:
    """Once `width` is set to the header's, a quote that swallows rows is refused."""

    def __init__(self, path: Path, data: bytes, delimiter: str) -> None:
        self._path, self._data, self._delimiter = path, data, delimiter
        self.width = 0

    def __iter__(self) -> Rows:
        lines: list[str] = []

        def noting() -> Iterator[str]:
            for line in io.TextIOWrapper(io.BytesIO(self._data), "utf-8", newline=""):
                lines.append(line)
                yield line
            # Only a quote that is still open takes this into its row.
            lines.append("")
            yield ""

        number = 1
        for cells in csv.reader(noting(), delimiter=self._delimiter, skipinitialspace=True):
            if len(lines) > 1 and self.width and self._swallows(lines):
                raise VeriCamError(
                    f"{self._path}, line {number}: a quote is not closed on its line, and would "
                    "swallow the rows after it."
                )
            yield number, cells
            number += len(lines)
            lines.clear()

    def _swallows(self, lines: list[str]) -> bool:
        """A cell may hold a line break, but not what looks like a second whole row."""
        whole = sum(line.count(self._delimiter) >= self.width - 1 for line in lines)
        return not lines[-1] or whole > 1


def read_sheets(path: Path) -> dict[str, Rows]:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        merged = path.suffix.lower() != ".ods"
        return {
            name: _sheet_rows(book.get_sheet_by_name(name, load_merged_cells=merged), merged)
            for name in book.sheet_names
        }
    except CalamineError as error:
        raise VeriCamError(f"{path} is not a workbook that can be read: {error}.") from error


def _sheet_rows(sheet: CalamineSheet, merged: bool) -> Rows:
    grid = sheet.to_python(skip_empty_area=False)
    # A cell that is merged over several rows speaks for each of them.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merged else ():
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]
    for number, row in enumerate(grid, 1):
        whole = (int(c) if isinstance(c, float) and c.is_integer() else c for c in row)
        yield number, list(map(str, whole))
