"""A folder of images without labels."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from vericam_assets.core.errors import VeriCamError
from vericam_assets.parameters import METHOD
from vericam_assets.sources.catalogue import listed_reasons
from vericam_assets.sources.inspection import inspect_files
from vericam_assets.sources.source import Source

BLANK = "blank frame or flat card"


def read_collection(source: Source, memo_folder: Path) -> pl.DataFrame:
    return require_scenes(source.root, catalogue_of(source, source.list(), memo_folder))


def catalogue_of(source: Source, images: Sequence[str], memo_folder: Path) -> pl.DataFrame:
    """Columns: image, content, daylight, device, and any `problem` that sets an image aside."""
    blank = pl.when(pl.col("texture") < METHOD.blank.detail_below).then(pl.lit(BLANK))
    # An unmounted drive looks empty, and must not cost us what we know of its files.
    if not images:
        raise VeriCamError(f"{source.root} holds no images.")
    return inspect_files(source, images, memo_folder).select(
        "image", "content", "daylight", "device", problem=pl.coalesce("problem", blank)
    )


def require_scenes(root: Path, catalogue: pl.DataFrame) -> pl.DataFrame:
    if catalogue["problem"].null_count() == 0:
        raise VeriCamError(
            f"No image in {root} shows a scene ({listed_reasons(skipped_images(catalogue))})."
        )
    return catalogue


def skipped_images(catalogue: pl.DataFrame) -> pl.DataFrame:
    return catalogue.drop_nulls("problem").select("image", reason="problem")


def distinct_images(catalogue: pl.DataFrame) -> pl.DataFrame:
    """One of each usable picture, in order of content, so that file names have no say."""
    usable = catalogue.filter(pl.col("problem").is_null())
    return (
        usable.sort("content", "image")
        .unique("content", keep="first", maintain_order=True)
        .select("image", "content")
    )
