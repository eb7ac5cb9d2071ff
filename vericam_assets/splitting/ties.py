"""What keeps two cameras in one partition, whatever the pictures say."""

import polars as pl

from vericam_assets.clustering.graph import Labels
from vericam_assets.clustering.groups import connect, renumber

# By column, how a note describes the cameras that share a value in it.
_TIES = {
    "device": "whose files have the same serial number",
    "also": "that one clip shows",
    "photo": "that have copies of one photo",
    "together": "that share a value of --keep-together",
}


def _sharing(images: pl.DataFrame, tie: str) -> pl.DataFrame:
    """The rows of `camera` and `value` in which a value has several cameras."""
    rows = images.select("camera", value=tie).drop_nulls()
    if tie == "also":
        rows = rows.explode("value", empty_as_null=False)
        rows = rows.vstack(images.select("camera", value="camera"))
    return rows.unique().filter(pl.col("value").is_duplicated())


def tied_cameras(images: pl.DataFrame) -> dict[str, list[str]]:
    """By what ties them."""
    found = {text: _sharing(images, tie)["camera"].unique().sort() for tie, text in _TIES.items()}
    return {text: cameras.to_list() for text, cameras in found.items() if len(cameras)}


def inseparable(images: pl.DataFrame) -> Labels:
    """Each row's group of tied cameras. Labels can also give one file to two of them."""
    cameras = renumber(images["camera"])
    number = dict(images.select("camera", number=cameras).unique().rows())
    pairs = pl.concat(
        _sharing(images, tie).select("camera", other=pl.first("camera").over("value"))
        for tie in ("content", *_TIES)
    )
    ends = ([number[camera] for camera in end] for end in pairs.unique())
    return connect(cameras.max() + 1, *ends)[cameras]


def tied_to(held: pl.DataFrame, train: pl.DataFrame) -> pl.Series:
    """Which held-out images are in train too: as they are, as a copy, or in part of a clip."""

    def among(column: pl.Expr, theirs: pl.Series) -> pl.Expr:
        return column.is_in(theirs.drop_nulls().unique().implode())

    passing = train["also"].explode(empty_as_null=False)
    filmed = among(pl.element(), pl.concat([passing, train["camera"]]))
    return held.select(
        pl.any_horizontal(
            *(among(pl.col(tie), train[tie]) for tie in ("content", "photo")),
            among(pl.col("camera"), passing),
            pl.col("also").list.eval(filmed).list.any(),
        ).fill_null(False)
    ).to_series()
