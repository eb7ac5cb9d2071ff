"""Cut the plates out of their images, at the reader's size."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from tqdm import tqdm

from vericam_assets.core.files import content_digest
from vericam_assets.core.parallel import in_order
from vericam_assets.plates.annotations import PlateLabels
from vericam_assets.plates.settings import HEIGHT, WIDTH
from vericam_assets.sources.frames import Frame
from vericam_assets.sources.images import MAX_PIXELS, Pixels, decode, fit_pixels
from vericam_assets.sources.inspection import inspect_files
from vericam_assets.sources.source import Folder
from vericam_assets.sources.tables import table_digest

PIXELS = "crops.npy"
_SMALLEST_SIDE = 2


@dataclass(frozen=True)
class Crops:
    # `image`, `plate`, `text`, `legibility`, `clipped`, the `row` of its pixels and their digest.
    kept: pl.DataFrame
    # `image`, `plate`, `text`, `reason`.
    excluded: pl.DataFrame


def inspect_plates(root: Path, labels: PlateLabels, memo_folder: Path) -> pl.DataFrame:
    """The plates with their image's `content`, or its problem."""
    images = labels.table["image"].unique().sort().to_list()
    # The camera benchmark's memo would forget every image without a plate.
    files = inspect_files(Folder(root), images, memo_folder / "plates")
    return labels.table.join(
        files.select("image", "content", unread="problem"), on="image", maintain_order="left"
    ).select(pl.exclude("problem", "unread"), problem=pl.coalesce("problem", "unread"))


def plates_digest(plates: pl.DataFrame) -> str:
    return table_digest(plates.with_columns(pl.col("box").cast(pl.List(pl.String)).list.join(" ")))


def cut_crops(root: Path, plates: pl.DataFrame, target: Path) -> Crops:
    """Write the pixels to `target`, as one array. Boxes are clipped to their image."""
    usable = plates.filter(pl.col("problem").is_null()).with_row_index("row")
    pixels = np.lib.format.open_memmap(target, "w+", np.uint8, (usable.height, HEIGHT, WIDTH, 3))
    images = usable.partition_by("image")
    found = []
    work = in_order(lambda image: _cut(root, image), images)
    for crops in tqdm(work, "Cropping", len(images), leave=False, disable=None, delay=1):
        for row, crop, clipped in crops:
            pixels[row] = crop
            found.append((row, content_digest(crop.tobytes()), clipped))
    pixels.flush()
    schema = {"row": pl.UInt32, "pixels": pl.String, "clipped": pl.Boolean}
    cut = pl.DataFrame(found, schema, orient="row")
    outside = usable.join(cut, on="row", how="anti").with_columns(
        problem=pl.lit("box is empty or outside the image")
    )
    excluded = pl.concat([plates.drop_nulls("problem"), outside.drop("row")])
    return Crops(
        usable.join(cut, on="row", maintain_order="left").drop("box", "problem", "content"),
        excluded.select("image", "plate", "text", reason="problem").sort("image", "plate"),
    )


def _cut(root: Path, plates: pl.DataFrame) -> list[tuple[int, Pixels, bool]]:
    frame = Frame(root / plates["image"][0], plates["content"][0])
    # A ready crop is decoded as `vericam read` will. A box needs every pixel.
    image = decode(frame.read(), MAX_PIXELS if plates["box"].count() else WIDTH)
    crops: list[tuple[int, Pixels, bool]] = []
    for row, box in plates.select("row", "box").iter_rows():
        left, top, right, bottom = box or (0, 0, *image.size)
        wanted = math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)
        inside: Any = tuple(
            min(max(edge, 0), limit) for edge, limit in zip(wanted, image.size * 2, strict=True)
        )
        if min(inside[2] - inside[0], inside[3] - inside[1]) >= _SMALLEST_SIDE:
            crop = fit_pixels(image.crop(inside), HEIGHT, WIDTH, "stretch")
            crops.append((row, crop, inside != wanted))
    return crops
