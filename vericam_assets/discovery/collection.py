"""A dataset as one table, with no camera labels."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from vericam_assets.core.errors import VeriCamError
from vericam_assets.parameters import METHOD
from vericam_assets.sources.annotations.masks import ORPHAN, original_of
from vericam_assets.sources.catalogue import listed_reasons
from vericam_assets.sources.dataset import Dataset, PairedDataset
from vericam_assets.sources.inspection import inspect_files
from vericam_assets.sources.source import FURTHER

BLANK = "blank frame or flat card"
WITH_ITS_IMAGE = "mask of an image that is left out"


def read_collection(dataset: Dataset, memo_folder: Path) -> pl.DataFrame:
    if isinstance(dataset, PairedDataset):
        # Each side keeps its own memo, so a train set is read once for any number of pools.
        return pl.concat(
            read_collection(its, memo_folder).with_columns(
                image=f"{side}/" + pl.col("image"),
                masks=pl.col("masks").list.eval(f"{side}/" + pl.element()),
            )
            for side, its in dataset.sides.items()
        )
    return require_scenes(dataset, catalogue_of(dataset, dataset.files, memo_folder))


def catalogue_of(dataset: Dataset, files: Sequence[str], memo_folder: Path) -> pl.DataFrame:
    """Columns: image, content, daylight, device, and any `problem` that sets an image aside.

    A mask has no row, and is among its image's `masks`. `further` has the contents of a clip's
    other scenes, and `original` the name of the photo that an augmented copy was made from.
    """
    blank = pl.when(pl.col("texture") < METHOD.blank.detail_below).then(pl.lit(BLANK))
    # An unmounted drive looks empty, and must not cost us what we know of its files.
    if not files:
        raise VeriCamError(f"{dataset} holds no images.")
    known = set(dataset.images)
    images = [name for name in files if name in known]
    found = inspect_files(dataset.source, images, memo_folder, whole=dataset.is_whole).select(
        "image",
        "content",
        "daylight",
        "device",
        "further",
        masks=pl.Series(list(map(dataset.masks.get, images)), dtype=pl.List(pl.String)),
        original=pl.Series(list(map(original_of, images)), dtype=pl.String),
        problem=pl.coalesce("problem", blank),
    )
    orphans = pl.DataFrame({"image": dataset.orphans}, {"image": pl.String})
    return pl.concat([found, orphans.with_columns(problem=pl.lit(ORPHAN))], how="diagonal")


def require_scenes(dataset: Dataset, catalogue: pl.DataFrame) -> pl.DataFrame:
    if catalogue["problem"].null_count() == 0:
        raise VeriCamError(
            f"No image in {dataset} shows a scene ({listed_reasons(skipped_images(catalogue))})."
        )
    return catalogue


def skipped_images(catalogue: pl.DataFrame) -> pl.DataFrame:
    """A mask is set aside with its image."""
    skipped = catalogue.drop_nulls("problem")
    masks = mask_rows(skipped).select("image", reason=pl.lit(WITH_ITS_IMAGE))
    return skipped.select("image", reason="problem").vstack(masks)


def mask_rows(images: pl.DataFrame) -> pl.DataFrame:
    """A row for each of the `masks`, like that of the image which it is the `mask_of`."""
    owners = images.drop_nulls("masks").explode("masks", empty_as_null=False)
    return owners.with_columns(mask_of="image", image="masks").drop("masks")


def with_masks(images: pl.DataFrame, *columns: str | pl.Expr) -> pl.DataFrame:
    """These columns, for the images and then their masks. `mask_of` is there only with any."""
    if (masks := mask_rows(images)).is_empty():
        return images.select(*columns)
    return pl.concat([images, masks], how="diagonal").select(*columns, "mask_of")


def distinct_pictures(catalogue: pl.DataFrame) -> pl.DataFrame:
    """`distinct_images`, with the further scenes of clips."""
    further = (
        catalogue.drop_nulls("further")
        .explode("further", empty_as_null=False)
        .with_columns(
            content="further",
            image=pl.col("image") + FURTHER + pl.cum_count("further").over("image").cast(pl.String),
        )
    )
    return distinct_images(
        pl.concat(each.select("image", "content", "problem") for each in (catalogue, further))
    )


def distinct_images(catalogue: pl.DataFrame) -> pl.DataFrame:
    """One of each usable picture, in order of content, so that file names have no say."""
    usable = catalogue.filter(pl.col("problem").is_null())
    return (
        usable.sort("content", "image")
        .unique("content", keep="first", maintain_order=True)
        .select("image", "content")
    )
