"""A table of pairs with its photos: checked, aligned, and loaded for training."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from tqdm import tqdm

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.parallel import in_order
from vericam_assets.sources.inspection import inspect_files
from vericam_assets.sources.source import Folder
from vericam_assets.vehicles.alignment import Alignment, align
from vericam_assets.vehicles.compositing import Canvas
from vericam_assets.vehicles.pair_tables import name_vehicles, read_pairs, split_vehicles
from vericam_assets.vehicles.photos import Photo
from vericam_assets.vehicles.sampling import Example, Vehicles

Row = dict[str, Any]
# A pair has the `reason` why it has no alignment, or else the others.
ALIGNMENT: dict[str, Any] = {
    "reason": pl.String,
    **dict.fromkeys(("to_frame", "size", "anchors", "far"), pl.List(pl.Float64)),
}
_PAIRS_IN_MEMORY = 1000


def catalogue_pairs(
    table: Path, splits: Path | None, seed: int, memo_folder: Path
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The usable pairs with their `vehicle` and `split`, and the others with a `reason`."""
    pairs = read_pairs(table)
    files = inspect_files(
        Folder(table.parent), sorted({*pairs["a"], *pairs["b"]}), memo_folder / "pairs"
    )
    for side in "ab":
        names = {"image": side, "content": f"content_{side}", "problem": f"problem_{side}"}
        pairs = pairs.join(files.select(*names).rename(names), on=side, maintain_order="left")
    reason = pl.coalesce(pl.format("{}: {}", side, f"problem_{side}") for side in "ab")
    pairs = pairs.with_columns(reason=reason).drop("problem_a", "problem_b")
    skipped = pairs.drop_nulls("reason").select("a", "b", "reason")
    if skipped.height == pairs.height:
        raise VeriCamError(f"{table} has no pair that can be read ({skipped['reason'][0]}).")
    usable = (
        pairs.filter(pl.col("reason").is_null())
        .drop("reason")
        .sort("content_a", "content_b", "a", "b")
    )
    return split_vehicles(name_vehicles(usable), splits, seed).drop("named"), skipped


def load_photos(root: Path, row: Row) -> list[Photo]:
    return [Photo.load(root / row[side]) for side in "ab"]


def alignment_cells(found: Alignment | str) -> Row:
    return dict.fromkeys(ALIGNMENT) | (
        {"reason": found} if isinstance(found, str) else found.record()
    )


def each_row(work: Any, rows: Sequence[Any], title: str) -> Iterator[Any]:
    yield from tqdm(in_order(work, rows), title, len(rows), leave=False, disable=None, delay=1)


def align_pairs(root: Path, pairs: pl.DataFrame) -> pl.DataFrame:
    def work(row: Row) -> Row:
        photos = load_photos(root, row)
        box_masks(row, photos)
        return alignment_cells(align(*(photo.pixels for photo in photos)))

    return pairs.hstack(pl.DataFrame(list(each_row(work, pairs.to_dicts(), "Aligning")), ALIGNMENT))


def box_masks(row: Row, photos: Sequence[Photo]) -> list[NDArray]:
    """Each photo's rectangles, at its working size."""
    masks = [np.zeros(photo.pixels.shape[:2], np.uint8) for photo in photos]
    for side, photo, mask in zip("ab", photos, masks, strict=True):
        for corner, sides in np.reshape(row[f"boxes_{side}"], (-1, 2, 2)) / photo.scale:
            (left, top), (right, bottom) = np.maximum(
                [np.floor(corner), np.ceil(corner + sides)], 0
            ).astype(int)
            if not (area := mask[top:bottom, left:right]).size:
                raise VeriCamError(f"A rectangle under boxes_{side} lies outside {row[side]}.")
            area[:] = 255
    return masks


def examples_of(root: Path, aligned: pl.DataFrame, split: str) -> Vehicles:
    """A `different` pair without rectangles cannot teach a map, and serves only as a test."""
    boxed = pl.col("boxes_a").list.len() + pl.col("boxes_b").list.len() > 0
    usable = aligned.filter(pl.col("reason").is_null(), ~pl.col("different") | boxed, split=split)
    if usable.is_empty():
        raise VeriCamError(
            f"Too few vehicles in {root}: {split} has no pair that aligns and is either same or "
            "has rectangles."
        )

    @lru_cache(_PAIRS_IN_MEMORY)
    def load(number: int) -> Example:
        photos = load_photos(root, row := usable.row(number, named=True))
        canvas = Canvas([photo.pixels for photo in photos], Alignment.from_record(row))
        return Example(canvas, box_masks(row, photos) if row["different"] else None)

    groups = usable.with_row_index().group_by("vehicle", maintain_order=True).agg("index")
    return [[partial(load, number) for number in rows] for rows in groups["index"].to_list()]
