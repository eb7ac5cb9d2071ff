"""Where the errors are: by time of day, by camera and by group."""

from typing import Any

import polars as pl

from vericam_assets.benchmark.verification import verification_scores
from vericam_assets.clustering.scores import cluster_scores

_DAY_ORDER = ("morning", "afternoon", "evening", "night")
_MAX_TIMES = 24


def scores_by_time(
    test: pl.DataFrame, scored: pl.DataFrame, threshold: float
) -> list[dict[str, Any]]:
    """Scores within each time of day, then of the pairs that span two. Empty where none is known.

    `test` has image, camera, time and group. A column of timestamps is no time of day.
    """
    known = set(test["time"].drop_nulls())
    if not 0 < len(known) <= _MAX_TIMES:
        return []
    times = dict(test.select("image", "time").iter_rows())
    first, second = (
        pl.col(side).replace_strict(times, return_dtype=pl.String) for side in ("first", "second")
    )
    rows = []
    for time in [name for name in _DAY_ORDER if name in known] + sorted(known - set(_DAY_ORDER)):
        images = test.filter(time=time)
        clusters = cluster_scores(images["camera"].to_numpy(), images["group"].to_numpy())
        pairs = _pair_scores(scored.filter(first == time, second == time), threshold)
        rows.append({"time": time, "images": images.height, **clusters, **pairs})
    across = _pair_scores(scored.filter(first != second), threshold)
    return [*rows, {"time": "two different times", **across}] if across["pairs"] else rows


def _pair_scores(scored: pl.DataFrame, threshold: float) -> dict[str, float]:
    both_kinds = scored["genuine"].n_unique() == 2
    return {"pairs": scored.height} | (verification_scores(scored, threshold) if both_kinds else {})


def most_divided(
    test: pl.DataFrame, whole: str, part: str, limit: int
) -> list[tuple[Any, list[pl.DataFrame]]]:
    """The values of `whole` that `part` cuts up worst, each with its pieces, largest first.

    Cameras cut by groups are splits, and groups cut by cameras are merges. The worst has the most
    pairs cut.
    """
    size = pl.col("len").cast(pl.Int64)
    cut = (
        test.group_by(whole, part)
        .len()
        .group_by(whole)
        .agg(cut=size.sum() ** 2 - (size**2).sum())
        .filter(pl.col("cut") > 0)
        .sort("cut", whole, descending=[True, False])
    )
    return [
        (name, sorted(test.filter(pl.col(whole) == name).partition_by(part), key=len, reverse=True))
        for name in cut[whole].head(limit)
    ]
