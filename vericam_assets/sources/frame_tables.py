"""A table of images as frames. A million `Frame` objects at once would take 500 MB."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import overload

import polars as pl

from vericam_assets.sources.frames import Frame
from vericam_assets.sources.source import Source


def _frame(source: Source, image: str, content: str, camera: str | None = None) -> Frame:
    return Frame(source.root / image, content, camera, partial(source.read, image))


class FrameTable(Sequence[Frame]):
    """A table's rows as frames, each made when it is asked for."""

    def __init__(self, source: Source, rows: pl.DataFrame) -> None:
        self._source, self._rows = source, rows

    def __len__(self) -> int:
        return self._rows.height

    def __iter__(self) -> Iterator[Frame]:
        return (_frame(self._source, *row) for row in self._rows.iter_rows())

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> "FrameTable": ...
    def __getitem__(self, index: int | slice) -> "Frame | FrameTable":
        if isinstance(index, slice):
            return FrameTable(self._source, self._rows[index])
        return _frame(self._source, *self._rows.row(int(index)))


class FramesByContent(Mapping[str, Frame]):
    """The same by content, for a table of distinct images."""

    def __init__(self, source: Source, rows: pl.DataFrame) -> None:
        self._source, self._images = source, dict(rows.select("content", "image").iter_rows())

    def __len__(self) -> int:
        return len(self._images)

    def __iter__(self) -> Iterator[str]:
        return iter(self._images)

    def __contains__(self, content: object) -> bool:
        return content in self._images

    def __getitem__(self, content: str) -> Frame:
        return _frame(self._source, self._images[content], content)


def frames_of(source: Source, table: pl.DataFrame) -> Sequence[Frame]:
    labelled = ["camera"] if "camera" in table.columns else []
    return FrameTable(source, table.select("image", "content", *labelled))
