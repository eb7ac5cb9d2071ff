"""A dataset as its owner holds it: the items, and whatever it declares of them."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any

import polars as pl

from vericam_assets.core.errors import VeriCamError, passing_over_bad_files
from vericam_assets.sources.annotations.base import Annotations, note_text
from vericam_assets.sources.annotations.coco import Coco
from vericam_assets.sources.annotations.masks import find_masks
from vericam_assets.sources.annotations.voc import Voc
from vericam_assets.sources.annotations.yolo import Yolo, settings_file
from vericam_assets.sources.locations import locate, read_list
from vericam_assets.sources.paired import SIDES, Paired, sides_of
from vericam_assets.sources.partition_names import class_folders, partition_folders
from vericam_assets.sources.scan import ImageIndex, Scan
from vericam_assets.sources.source import Source

MAX_CLASSES = 200
CLASSES: dict[str, Any] = {"image": pl.String, "classes": pl.List(pl.String), "folder": pl.String}
_opened: ContextVar[dict[str, "Dataset"] | None] = ContextVar("opened", default=None)


class Dataset:
    """It is listed once, and each annotation is read once, when it is first needed."""

    def __init__(
        self, source: Source, entry: str | None = None, only: list[str] | None = None
    ) -> None:
        """The `entry` file says what is in it. Or that is `only` these images, or else all."""
        self.source, self._entry, self._only = source, entry, only
        # What its images showed, once they have been read.
        self.catalogue: pl.DataFrame | None = None

    def __str__(self) -> str:
        if self._only:
            return "The list"
        return self.source.where(self._entry) if self._entry else str(self.source)

    @property
    def is_whole(self) -> bool:
        """Whether it has all of its source's images."""
        return not (self._entry or self._only)

    @cached_property
    def scan(self) -> Scan:
        if self._entry:
            assert self.annotations
            return Scan(self.annotations.images, {}, [self._entry])
        return Scan(self._only, {}, []) if self._only else self.source.scan()

    @cached_property
    def files(self) -> list[str]:
        """Every picture, clip and archive, and any more that a data.yaml lists."""
        # Finding cameras does not depend on sound annotations.
        with passing_over_bad_files():
            if self.is_whole and settings_file(self.source, self.scan) and self.annotations:
                listed = {image for image, _ in self.annotations.partitions}
                scan = self.scan
                rest = (
                    image for image in scan.images if listed.isdisjoint(scan.other_names(image))
                )
                return sorted(listed.union(rest))
        return self.scan.images

    @cached_property
    def _masks(self) -> tuple[dict[str, list[str]], list[str]]:
        return find_masks(self.files)

    @property
    def masks(self) -> dict[str, list[str]]:
        return self._masks[0]

    @property
    def orphans(self) -> list[str]:
        """Masks whose image is not there."""
        return self._masks[1]

    @cached_property
    def images(self) -> list[str]:
        """The files that are no masks."""
        masks = {*self.orphans, *(mask for each in self.masks.values() for mask in each)}
        return [name for name in self.files if name not in masks]

    @cached_property
    def index(self) -> ImageIndex:
        return ImageIndex(self.source.root, self.files)

    @cached_property
    def annotations(self) -> Annotations | None:
        source, entry = self.source, self._entry
        if entry and entry.lower().endswith(".json"):
            return Coco(source, {entry: note_text(source, entry)}, None)
        if entry:
            return Yolo(source, None, entry)
        scan = self.scan
        return (
            Yolo.recognise(source, scan)
            or Coco.recognise(source, scan)
            or Voc.recognise(source, scan, self.images)
        )

    @cached_property
    def partitions(self) -> list[tuple[str, str]]:
        """(image, partition), as its annotations say, or else its folders.

        An image is in a partition under any of the names that linked folders give it.
        """
        declared = self.annotations.partitions if self.annotations else []
        if len({partition for _, partition in declared}) > 1:
            return declared
        names = [
            (n, image) for image in self.images for n in (image, *self.scan.other_names(image))
        ]
        found = partition_folders(name for name, _ in names)
        folders = ((posixpath.dirname(name), image) for name, image in names)
        return [(image, found[folder][1]) for folder, image in folders if folder in found]

    def classes(self) -> pl.DataFrame:
        """Each image's annotated `classes`, or else the `folder` that may be its class."""
        rows: list[tuple[str, list[str] | None, str | None]] = []
        if found := self.annotations:
            rows = [
                (image, sorted({found.names[shape.kind] for shape in shapes}), None)
                for image, shapes in sorted(found.shapes.items())
            ]
        elif self.is_whole and not self.masks:
            folders = class_folders(self.images)
            if 1 < len(set(folders) - {None}) <= MAX_CLASSES:
                rows = [(image, None, f) for image, f in zip(self.images, folders, strict=True)]
        return pl.DataFrame(rows, CLASSES, orient="row")


class PairedDataset(Dataset):
    """All of one dataset is held out, and all of another is train."""

    def __init__(self, pool: Dataset, train: Dataset) -> None:
        super().__init__(Paired(pool.source, train.source))
        self.pool, self.sides = pool, dict(zip(SIDES, (pool, train), strict=True))

    @cached_property
    def files(self) -> list[str]:
        return [f"{side}/{name}" for side, its in self.sides.items() for name in its.files]

    @cached_property
    def partitions(self) -> list[tuple[str, str]]:
        if empty := [its for its in self.sides.values() if not its.images]:
            raise VeriCamError(f"{empty[0]} holds no images.")
        return [(f"{side}/{name}", side) for side, its in self.sides.items() for name in its.images]


def open_dataset(location: str) -> Dataset:
    """Within `one_look`, a location gives the same one each time."""
    opened = {} if (shared := _opened.get()) is None else shared
    if location not in opened and (sides := sides_of(location)):
        opened[location] = PairedDataset(*map(open_dataset, sides))
    if location not in opened:
        listed = read_list(location)
        opened[location] = (
            Dataset(listed[0], None, listed[1]) if listed else Dataset(*locate(location))
        )
    return opened[location]


def open_source(location: str) -> Source:
    """That of a dataset which is open, if there is one, since a bucket's knows its listing."""
    sources = (dataset.source for dataset in (_opened.get() or {}).values())
    return next((each for each in sources if str(each) == location), None) or locate(location)[0]


@contextmanager
def one_look() -> Iterator[None]:
    """For a command, whose steps then all see the same files, and list them once."""
    token = _opened.set({} if (outer := _opened.get()) is None else outer)
    try:
        yield
    finally:
        _opened.reset(token)
