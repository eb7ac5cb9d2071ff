"""The second stage, which compares whole views and joins them into cameras.

A view is a group of frames that look alike in place. Its mean averages traffic and light away.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from tqdm import tqdm

from vericam_assets.clustering.graph import Labels, Vectors, affinity_graph, nearest, unit_rows
from vericam_assets.clustering.groups import connect, group_means, members_of
from vericam_assets.datasets.frames import Frame
from vericam_assets.discovery.reframing import Features, find_features, shared_places

JOINED_ABOVE = 0.7
_LINKS = 30
_CROWD = 10
SHOTS = 3
# Each view is matched by local features with its few likeliest, or with more while that is cheap.
_MATCHED = 3
_CHEAP_MATCHES = 600
# About 2 MB each.
_CACHED_VIEWS = 512

Pair = tuple[int, int]


def layouts(vectors: Vectors, dimensions: int) -> Vectors:
    """The part of each embedding that groups frames. The rest would merge look-alike streets."""
    return unit_rows(vectors[:, :dimensions])


def similarity_unit(resolution: float, usual: float) -> float:
    """Less than `usual` for a network trained end to end, whose similarities crowd towards 1."""
    return max(min(usual, (1 - resolution) / 2.5), 1e-3)


def join_views(
    vectors: Vectors, views: Labels, resolution: float, frames: Sequence[Frame]
) -> tuple[Labels, pl.DataFrame]:
    """Each image's camera, and the links between views that decided it."""
    shots = [[frames[row] for row in rows[varied(vectors[rows])]] for rows in members_of(views)]
    links = match_views(link_views(vectors, views, resolution), shots)
    return cameras_of(views, links), links


def cameras_of(views: Labels, links: pl.DataFrame) -> Labels:
    joined = links.filter(pl.col("chance") > JOINED_ABOVE)
    return connect(views.max() + 1, joined["first"], joined["second"])[views]


def link_views(vectors: Vectors, views: Labels, resolution: float) -> pl.DataFrame:
    """Each view with its nearest others: `first`, `second`, and the `margin` of their likeness.

    A dark or rain-blurred view resembles many. So the margin is what a pair's mean similarity has
    over that of each view's nearest few, as in cross-domain similarity local scaling.
    """
    means = group_means(vectors, views)
    unit = similarity_unit(resolution, usual=0.2)
    unrelated = max(resolution - 1.75 * unit, 0)
    others, similarity = nearest(means, means, _CROWD + 1)
    similarity[others == np.arange(len(means))[:, None]] = unrelated
    crowd = np.sort(similarity.clip(unrelated))[:, -_CROWD:].mean(axis=1)
    graph = affinity_graph(means, _LINKS, floor=-np.inf)
    margin = (graph.weight - (crowd[graph.source] + crowd[graph.target]) / 2) / unit
    return pl.DataFrame({"first": graph.source, "second": graph.target, "margin": margin})


def match_views(
    links: pl.DataFrame,
    shots: Sequence[Sequence[Frame]],
    known: Mapping[Pair, int] | None = None,
    also: Iterable[Pair] = (),
) -> pl.DataFrame:
    """Add the `places` that the likeliest pairs share, and each pair's `chance` of one camera.

    `shots` are a few frames of each view. `known` has places that were counted before, and `also`
    pairs to match in any case. `places` is null for a pair that was not matched.
    """
    found = dict(known or {})

    @lru_cache(_CACHED_VIEWS)
    def features(view: int) -> list[Features]:
        return [find_features(frame) for frame in shots[view]]

    def match(pair: Pair) -> int:
        return shared_places(features(pair[0]), features(pair[1]))

    likeliest = (
        pl.concat(links.with_columns(view=end) for end in ("first", "second"))
        .sort("margin", "first", "second", descending=[True, False, False])
        .group_by("view")
        .head(max(_MATCHED, _CHEAP_MATCHES // len(shots)))
    )
    wanted = {*likeliest.select("first", "second").rows(), *also} - found.keys()
    matched = sorted(pair for pair in wanted if shots[pair[0]] and shots[pair[1]])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        progress = tqdm(pool.map(match, matched), "Matching", len(matched), False, disable=None)
        found.update(zip(matched, progress, strict=True))
    places = pl.Series(
        [found.get(pair) for pair in links["first", "second"].rows()], dtype=pl.Int64
    )
    chance = chance_of_one_camera(links["margin"], places.fill_null(0).to_numpy())
    return links.with_columns(places=places, chance=chance)


def chance_of_one_camera(margin: ArrayLike, places: NDArray) -> NDArray:
    """A logistic fit on draws of 10 to 247 training and validation cameras."""
    chance: NDArray = expit(5.5 * np.asarray(margin) + 0.7 * np.clip(places - 6, 0, 14) - 3.05)
    return chance


def varied(vectors: Vectors) -> list[int]:
    """A typical frame, then others unlike those chosen, such as one by day and one by night."""
    typical = vectors @ vectors.mean(axis=0)
    # The least typical frames may belong to another camera.
    trusted = np.flatnonzero(typical >= 0.6 * np.median(typical))
    chosen = [int(typical.argmax())]
    while len(chosen) < min(SHOTS, len(trusted)):
        chosen.append(int(trusted[(vectors[trusted] @ vectors[chosen].T).max(axis=1).argmin()]))
    return chosen
