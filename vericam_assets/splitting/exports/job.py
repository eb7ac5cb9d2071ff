"""What every export needs: its rows, safe names, and links or copies of the user's files."""

import logging
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl
from tqdm import tqdm

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.core.files import digest
from vericam_assets.core.parallel import in_order
from vericam_assets.sources.annotations.base import Shape
from vericam_assets.sources.dataset import Dataset
from vericam_assets.sources.file_kinds import CLIP
from vericam_assets.sources.images import UnreadableImageError, upright_size
from vericam_assets.sources.source import Folder

log = logging.getLogger(__name__)

UNSAFE = re.compile(r'^\.|[/\\:*?"<>|\x00-\x1f]')
_LONGEST_BYTES = 200


@dataclass(frozen=True)
class Export:
    dataset: Dataset
    splits: pl.DataFrame
    folder: Path
    copy: bool = False
    # The dataset's path as the user typed it.
    spelt: str | None = None

    @property
    def links(self) -> bool:
        """Files in an archive or a bucket can only be copied."""
        return isinstance(self.dataset.source, Folder) and not self.copy

    @cached_property
    def rows(self) -> pl.DataFrame:
        """Those of the images, without masks. Each has the `part` of a tree that it is in."""
        lacking = [name for name in ("mask_of", "copy_of") if name not in self.splits.columns]
        rows = self.splits.with_columns(pl.lit(None, pl.String).alias(name) for name in lacking)
        # A fold that is held out goes without its copies.
        copies = (
            pl.when(pl.col("copy_of").is_not_null()).then(pl.lit("-copies")).otherwise(pl.lit(""))
        )
        part = (
            pl.col("split") if "split" in rows.columns else pl.format("fold-{}{}", "fold", copies)
        )
        return rows.filter(pl.col("mask_of").is_null()).with_columns(part=part)

    @cached_property
    def annotated(self) -> pl.DataFrame:
        """The rows for a detector, which would learn that other pictures show nothing."""
        found, kind = self.dataset.annotations, self.dataset.source.kind
        known = set(found.images if found else self.rows["image"])
        kept = pl.Series(
            [i in known and kind(i) != CLIP for i in self.rows["image"]], dtype=pl.Boolean
        )
        if len(left := self.rows["image"].filter(~kept)):
            log.warning(
                "%s/ leaves out clips, and images that the annotations do not cover: %s.",
                *(self.folder.name, some(left)),
            )
        return self.rows.filter(kept)

    def variants(
        self, rows: pl.DataFrame | None = None, *, with_test: bool = False
    ) -> dict[str, pl.DataFrame]:
        """By the suffix of its files, each table whose `split` column has the partitions.

        Each fold in turn is held out. Where three partitions are needed, the next one validates.
        """
        rows = self.rows if rows is None else rows
        if "split" in rows.columns:
            return {"": rows}
        folds, variants = int(self.rows["fold"].to_numpy().max()) + 1, {}
        for held in range(folds):
            roles = {held: "test", (held + 1) % folds: "val"} if with_test else {held: "val"}
            table = rows.with_columns(split=pl.col("fold").replace_strict(roles, default="train"))
            wanted = pl.col("copy_of").is_null() | (pl.col("split") == "train")
            variants[f"-fold-{held}"] = table.filter(wanted)
        return variants

    def place(self, files: Mapping[str, str], *, copy: bool = False) -> None:
        """Put each of the dataset's files where its key says, in the export's folder."""
        source = self.dataset.source
        for folder in set(map(posixpath.dirname, files)):
            (self.folder / folder).mkdir(parents=True, exist_ok=True)
        if self.links and not copy:
            base = source.root.resolve()
            for place, name in files.items():
                os.symlink(os.path.join(base, name), os.path.join(self.folder, place))
            return

        def fetch(place: str) -> None:
            try:
                source.save(files[place], self.folder / place)
            except UnreadableImageError as error:
                raise VeriCamError(f"Cannot copy {source.where(files[place])}: {error}.") from error

        done = in_order(fetch, files, source.overlapping)
        for _ in tqdm(done, "Copying", len(files), leave=False, disable=None, delay=1):
            pass

    def write(self, place: str, data: bytes) -> None:
        """The whole folder is a draft, so no file of it needs one."""
        (path := self.folder / place).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)

    def size(self, image: str) -> tuple[float, float]:
        if (found := self.dataset.annotations) and (size := found.size(image)):
            return size
        with self.dataset.source.open(image) as file:
            return upright_size(file)

    def shapes(self, image: str, size: tuple[float, float] | None = None) -> list[Shape]:
        """In pixels, for a picture of this `size`, or else in shares of the picture."""
        found = self.dataset.annotations
        if not (found and (shapes := found.shapes.get(image))):
            return []
        if found.relative == (size is None):
            return shapes
        across, down = size or (1 / side for side in self.size(image))
        return [shape.scaled(across, down) for shape in shapes]

    @property
    def class_names(self) -> list[str]:
        found = self.dataset.annotations
        return (found and found.names) or ["object"]


def shortened(name: str) -> str:
    return name.encode()[:_LONGEST_BYTES].decode(errors="ignore")


def safe_name(image: str, suffixes: Sequence[str]) -> tuple[str, str]:
    """A stem and one of these suffixes. Loaders choose by suffix, and decode by content."""
    stem, suffix = posixpath.splitext(name := UNSAFE.sub("_", posixpath.basename(image)))
    return (shortened(stem), suffix) if suffix.lower() in suffixes else (shortened(name), ".jpg")


def distinct(stems: Sequence[str], images: Iterable[str]) -> list[str]:
    """A stem that several images would have gets each one's digest."""
    uses = Counter(map(str.casefold, stems))
    pairs = zip(stems, images, strict=True)
    return [
        stem if uses[stem.casefold()] == 1 else f"{stem}-{digest(image)}" for stem, image in pairs
    ]


def spelling_of(folder: Path) -> Path:
    """The absolute path as the user sees it, with its links left in."""
    # The shell knows the links by which it came to the working directory.
    spelt = Path(os.path.normpath(Path(os.environ.get("PWD", ""), folder).absolute()))
    return next(
        path
        for path in (spelt, Path(os.path.abspath(folder)), folder.resolve())
        if path.resolve() == folder.resolve()
    )
