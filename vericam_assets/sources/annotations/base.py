"""What the formats for detection share."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import ClassVar, NamedTuple, TypeVar

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.parallel import batches, in_order
from vericam_assets.sources.cells import text_of
from vericam_assets.sources.images import UnreadableImageError
from vericam_assets.sources.source import Source

MAX_ANNOTATION_BYTES = 2_000_000_000

T = TypeVar("T")


class Shape(NamedTuple):
    """One object, for a format other than its own."""

    # Its place among the dataset's class names.
    kind: int
    # Left, top, width and height.
    box: Sequence[float]
    # x, y, x, y...
    outline: Sequence[float] = ()
    crowd: bool = False

    def scaled(self, across: float, down: float) -> "Shape":
        box, outline = (
            [value * (across, down)[place % 2] for place, value in enumerate(values)]
            for values in (self.box, self.outline)
        )
        return self._replace(box=box, outline=outline)


class Annotations(ABC):
    format: ClassVar[str]
    # Whether its shapes are in shares of the picture, and not in pixels.
    relative: ClassVar[bool] = False
    # The images that belong to it, and (image, partition) wherever it names one.
    images: list[str]
    partitions: list[tuple[str, str]]

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """Of the classes."""

    @property
    @abstractmethod
    def shapes(self) -> dict[str, list[Shape]]:
        """By image. Reading them names any that is malformed."""

    def size(self, image: str) -> tuple[float, float] | None:
        """The width and height in which its shapes were drawn, if the annotations say."""
        return None


def note_bytes(source: Source, name: str, limit: int = MAX_ANNOTATION_BYTES) -> bytes:
    try:
        if source.status(name).size > limit:
            raise UnreadableImageError(f"more than {limit:,} bytes")
        return source.fetch(name)
    except UnreadableImageError as error:
        raise VeriCamError(f"Cannot read {source.where(name)}: {error}.") from error


def note_text(source: Source, name: str, limit: int = MAX_ANNOTATION_BYTES) -> str:
    text = text_of(note_bytes(source, name, limit), source.where(name))
    return io.StringIO(text, newline=None).read() if "\r" in text else text


def each_note(source: Source, read: Callable[[str], T], names: Sequence[str]) -> Iterator[T]:
    """`map`, with reads that overlap where the source is far away."""
    if not source.overlapping:
        return map(read, names)
    done = in_order(lambda some: list(map(read, some)), batches(names, 4), source.overlapping)
    return chain.from_iterable(done)


def malformed(source: Source, name: str, line: int | None, cause: str) -> VeriCamError:
    return VeriCamError(f"{source.where(name)}{f', line {line}' if line else ''}: {cause}.")
