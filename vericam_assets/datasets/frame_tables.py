"""A table of images as frames. A million `Frame` objects at once would take 500 MB."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import overload

import polars as pl

from vericam_assets.datasets.frames import Frame


class FrameTable(Sequence[Frame]):
    """A table's rows as frames, each made when it is asked for."""

    def __init__(self, root: Path, rows: pl.DataFrame) -> None:
        self._root, self._rows = root, rows

    def __len__(self) -> int:
        return self._rows.height

    def __iter__(self) -> Iterator[Frame]:
        return (Frame(self._root / image, *rest) for image, *rest in self._rows.iter_rows())

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> "FrameTable": ...
    def __getitem__(self, index: int | slice) -> "Frame | FrameTable":
        if isinstance(index, slice):
            return FrameTable(self._root, self._rows[index])
        image, *rest = self._rows.row(int(index))
        return Frame(self._root / image, *rest)


class FramesByContent(Mapping[str, Frame]):
    """The same by content, for a table of distinct images."""

    def __init__(self, root: Path, rows: pl.DataFrame) -> None:
        self._root, self._images = root, dict(rows.select("content", "image").iter_rows())

    def __len__(self) -> int:
        return len(self._images)

    def __iter__(self) -> Iterator[str]:
        return iter(self._images)

    def __contains__(self, content: object) -> bool:
        return content in self._images

    def __getitem__(self, content: str) -> Frame:
        return Frame(self._root / self._images[content], content)


def frames_of(root: Path, table: pl.DataFrame) -> Sequence[Frame]:
    labelled = ["camera"] if "camera" in table.columns else []
    return FrameTable(root, table.select("image", "content", *labelled))
