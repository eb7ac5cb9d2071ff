"""A folder of images without labels."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from vericam_assets.datasets.catalogue import count_reasons
from vericam_assets.datasets.inspection import inspect_files
from vericam_assets.datasets.looks import BLANK_BELOW
from vericam_assets.datasets.scan import scan_images
from vericam_assets.errors import VeriCamError

BLANK = "blank frame or flat card"


def read_collection(root: Path, memo_folder: Path) -> pl.DataFrame:
    return require_scenes(root, catalogue_of(root, scan_images(root), memo_folder))


def catalogue_of(root: Path, images: Sequence[str], memo_folder: Path) -> pl.DataFrame:
    """Columns: image, content, daylight, and the `problem` of an image that is set aside."""
    blank = pl.when(pl.col("texture") < BLANK_BELOW).then(pl.lit(BLANK))
    # An unmounted drive looks empty, and must not cost us what we know of its files.
    if not images:
        raise VeriCamError(f"{root} holds no images.")
    return inspect_files(root, images, memo_folder).select(
        "image", "content", "daylight", problem=pl.coalesce("problem", blank)
    )


def require_scenes(root: Path, catalogue: pl.DataFrame) -> pl.DataFrame:
    if catalogue["problem"].null_count() == 0:
        reasons = count_reasons(skipped_images(catalogue))
        listed = "; ".join(f"{reason}: {count:,}" for reason, count in reasons.items())
        raise VeriCamError(f"No image in {root} shows a scene ({listed}).")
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
