"""What a dataset declares of its images, held against the cameras that were found.

None of it decides a camera. It keeps images together in a split, and gives that its classes.
"""

from typing import Any

import polars as pl

from vericam_assets.parameters import METHOD

_SPLIT = METHOD.splitting
SCHEMA: dict[str, Any] = {
    "image": pl.String,
    # The same for the augmented copies of one photo. All but one of them are a `copy_of` that one.
    "photo": pl.String,
    "copy_of": pl.String,
    # The cameras of a clip's further scenes.
    "also": pl.List(pl.String),
    "classes": pl.List(pl.String),
    # Its class, if the folders are classes.
    "folder": pl.String,
}


def declared_of(
    images: pl.DataFrame, pictures: pl.DataFrame, classes: pl.DataFrame
) -> pl.DataFrame:
    """`images` are the usable files, and `pictures` has the camera of every content."""
    also = (
        images.select("image", own="camera", content="further")
        .drop_nulls()
        .explode("content", empty_as_null=False)
        .join(pictures.select("content", "camera"), on="content")
        .filter(pl.col("camera") != pl.col("own"))
        .group_by("image")
        .agg(also=pl.col("camera").unique().sort())
    )
    table = images.select("image", "camera")
    for part in (_photos(images.drop_nulls("original")), also, classes):
        table = table.join(part, on="image", how="left", maintain_order="left")
    if not _folders_are_classes(table.drop_nulls("folder")):
        table = table.with_columns(folder=pl.lit(None, pl.String))
    return table.select(*SCHEMA)


def _photos(copies: pl.DataFrame) -> pl.DataFrame:
    """Frames of different videos often have one name. So a name spans cameras only if it has just
    as many files as a photo usually has copies.
    """
    sizes = copies.group_by("original", "camera").len()["len"]
    several = sizes.filter(sizes > 1)
    usual = several.mode().max() if 10 * len(several) > len(sizes) else 1
    whole = pl.len().over("original") == usual
    photo = pl.when(whole).then("original").otherwise(pl.format("{}/{}", "original", "camera"))
    # The copy that best matches its camera's other frames is the least altered.
    ranked = copies.sort(
        "arrived", "firmness", "content", "image", descending=[False, True, False, False]
    )
    best = pl.first("image").over("photo")
    return ranked.with_columns(photo=photo).select(
        "image", "photo", copy_of=pl.when(pl.col("image") != best).then(best)
    )


def _folders_are_classes(images: pl.DataFrame) -> bool:
    """Balancing a folder for each camera would pull the pieces of a camera apart."""
    if images.is_empty():
        return False
    images = images.with_columns(size=pl.len().over("folder", "camera"))
    largest = pl.max("size").over("folder") / pl.len().over("folder")
    spanning = pl.n_unique("folder").over("camera") > 1
    mixed, shared = images.select(largest.median(), spanning.mean()).row(0)
    return bool(mixed < _SPLIT.one_camera_above or shared > _SPLIT.shared_above)
