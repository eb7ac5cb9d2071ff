"""The second stage, which compares whole views and joins them into cameras.

A view is a group of frames that look alike in place. Its mean averages traffic and light away.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from vericam_assets.clustering.graph import Labels, Vectors, graph_of, nearest, unit_rows
from vericam_assets.clustering.groups import connect, group_means
from vericam_assets.core.scratch import blocks_of, stack_rows
from vericam_assets.discovery.matching import Pair, count_inliers
from vericam_assets.parameters import METHOD
from vericam_assets.sources.frames import Frame

_JOIN = METHOD.joining


def layouts(vectors: Vectors, dimensions: int) -> Vectors:
    """The part of each embedding that groups frames. The rest would merge look-alike streets."""
    return stack_rows(unit_rows(block[:, :dimensions]) for block in blocks_of(vectors))


def similarity_unit(resolution: float, usual: float) -> float:
    """Less than `usual` for a network trained end to end, whose similarities crowd towards 1."""
    return max(min(usual, (1 - resolution) / 2.5), 1e-3)


def cameras_of(views: Labels, links: pl.DataFrame, were_one: pl.Series | None = None) -> Labels:
    """Each image's camera. `were_one` says of each link whether its views were one camera's."""
    needed = pl.lit(were_one, pl.Boolean).replace_strict(
        {True: _JOIN.still_one_above, False: _JOIN.merged_above}, default=_JOIN.joined_above
    )
    joined = links.filter(pl.col("probability") > needed)
    return connect(views.max() + 1, joined["first"], joined["second"])[views]


def link_views(vectors: Vectors, views: Labels, resolution: float) -> pl.DataFrame:
    """Each view with its nearest others: `first`, `second`, and the `margin` of their likeness.

    A dark or rain-blurred view resembles many. So the margin is what a pair's mean similarity has
    over that of each view's nearest few, as in cross-domain similarity local scaling.
    """
    means = group_means(vectors, views)
    unit = similarity_unit(resolution, usual=_JOIN.unit)
    unrelated = max(resolution - _JOIN.unrelated * unit, 0)
    # Exact, since a missed link is a leak. It costs far less than matching the same views.
    others, similarity = nearest(means, means, _JOIN.links + 1)
    graph = graph_of(others, similarity, floor=-np.inf)
    similarity[others == np.arange(len(means))[:, None]] = unrelated
    crowd = np.sort(similarity[:, : _JOIN.crowd + 1].clip(unrelated))[:, -_JOIN.crowd :].mean(
        axis=1
    )
    margin = (graph.weight - (crowd[graph.source] + crowd[graph.target]) / 2) / unit
    return pl.DataFrame({"first": graph.source, "second": graph.target, "margin": margin})


def match_views(
    links: pl.DataFrame,
    keyframes: Sequence[Sequence[Frame]],
    known: Mapping[Pair, int] | None = None,
    also: Iterable[Pair] = (),
) -> pl.DataFrame:
    """Add the `inliers` of the likeliest pairs, and each pair's `probability` of one camera.

    `keyframes` are a few frames of each view. `known` has inliers that were counted before, and
    `also` pairs to match in any case. `inliers` is null for a pair that was not matched.
    """
    found = dict(known or {})
    likeliest = (
        pl.concat(links.with_columns(view=end) for end in ("first", "second"))
        .sort("margin", "first", "second", descending=[True, False, False])
        .group_by("view")
        .head(max(_JOIN.matched, _JOIN.cheap_matches // len(keyframes)))
    )
    wanted = {*likeliest.select("first", "second").rows(), *also} - found.keys()
    matched = sorted(pair for pair in wanted if keyframes[pair[0]] and keyframes[pair[1]])
    found.update(zip(matched, count_inliers(matched, keyframes), strict=True))
    inliers = pl.Series(
        [found.get(pair) for pair in links["first", "second"].rows()], dtype=pl.Int64
    )
    probability = probability_of_one_camera(links["margin"], inliers.fill_null(0).to_numpy())
    return links.with_columns(inliers=inliers, probability=probability)


def joining_evidence(margin: ArrayLike, inliers: NDArray) -> NDArray:
    """A row for each link, whose product with the fitted weights is its log-odds."""
    counted = np.clip(inliers, *_JOIN.inlier_span) - _JOIN.inlier_span[0]
    return np.column_stack([margin, counted, np.ones(len(counted))])


def probability_of_one_camera(margin: ArrayLike, inliers: NDArray) -> NDArray:
    return np.asarray(expit(joining_evidence(margin, inliers) @ _JOIN.log_odds))


def varied(vectors: Vectors) -> list[int]:
    """A typical frame, then others unlike those chosen, such as one by day and one by night."""
    typical = vectors @ vectors.mean(axis=0)
    # The least typical frames may belong to another camera.
    trusted = np.flatnonzero(typical >= _JOIN.typical_above * np.median(typical))
    chosen = [int(typical.argmax())]
    while len(chosen) < min(_JOIN.keyframes, len(trusted)):
        chosen.append(int(trusted[(vectors[trusted] @ vectors[chosen].T).max(axis=1).argmin()]))
    return chosen
