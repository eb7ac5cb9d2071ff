"""The second stage, which compares whole views and joins them into cameras.

A view is a group of frames that look alike in place. Its mean averages traffic and light away.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from vericam_assets.clustering.graph import Labels, Vectors, graph_of, nearest, unit_rows
from vericam_assets.clustering.groups import connect, group_means, members_of
from vericam_assets.datasets.frames import Frame
from vericam_assets.datasets.scratch import blocks_of, stack_rows
from vericam_assets.discovery.matching import Pair, count_places

JOINED_ABOVE = 0.7
_LINKS = 30
_CROWD = 10
SHOTS = 3
_SHOT_SAMPLE = 1000
# Each view is matched by local features with its few likeliest, or with more while that is cheap.
_MATCHED = 3
_CHEAP_MATCHES = 600


def layouts(vectors: Vectors, dimensions: int) -> Vectors:
    """The part of each embedding that groups frames. The rest would merge look-alike streets."""
    return stack_rows(unit_rows(block[:, :dimensions]) for block in blocks_of(vectors))


def similarity_unit(resolution: float, usual: float) -> float:
    """Less than `usual` for a network trained end to end, whose similarities crowd towards 1."""
    return max(min(usual, (1 - resolution) / 2.5), 1e-3)


def join_views(
    vectors: Vectors, views: Labels, resolution: float, frames: Sequence[Frame]
) -> tuple[Labels, pl.DataFrame]:
    """Each image's camera, and the links between views that decided it."""
    shots = [[frames[row] for row in rows] for rows in choose_shots(vectors, views)]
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
    # Exact, since a missed link is a leak. It costs far less than matching the same views.
    others, similarity = nearest(means, means, _LINKS + 1)
    graph = graph_of(others, similarity, floor=-np.inf)
    similarity[others == np.arange(len(means))[:, None]] = unrelated
    crowd = np.sort(similarity[:, : _CROWD + 1].clip(unrelated))[:, -_CROWD:].mean(axis=1)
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
    likeliest = (
        pl.concat(links.with_columns(view=end) for end in ("first", "second"))
        .sort("margin", "first", "second", descending=[True, False, False])
        .group_by("view")
        .head(max(_MATCHED, _CHEAP_MATCHES // len(shots)))
    )
    wanted = {*likeliest.select("first", "second").rows(), *also} - found.keys()
    matched = sorted(pair for pair in wanted if shots[pair[0]] and shots[pair[1]])
    found.update(zip(matched, count_places(matched, shots), strict=True))
    places = pl.Series(
        [found.get(pair) for pair in links["first", "second"].rows()], dtype=pl.Int64
    )
    chance = chance_of_one_camera(links["margin"], places.fill_null(0).to_numpy())
    return links.with_columns(places=places, chance=chance)


def chance_of_one_camera(margin: ArrayLike, places: NDArray) -> NDArray:
    """A logistic fit on draws of 10 to 247 training and validation cameras."""
    chance: NDArray = expit(5.5 * np.asarray(margin) + 0.7 * np.clip(places - 6, 0, 14) - 3.05)
    return chance


def choose_shots(vectors: Vectors, views: Labels) -> list[list[int]]:
    """The rows of a few frames of each view, from among its first, which are a random sample."""
    samples = (rows[:_SHOT_SAMPLE] for rows in members_of(views))
    return [rows[varied(vectors[rows])].tolist() for rows in samples]


def varied(vectors: Vectors) -> list[int]:
    """A typical frame, then others unlike those chosen, such as one by day and one by night."""
    typical = vectors @ vectors.mean(axis=0)
    # The least typical frames may belong to another camera.
    trusted = np.flatnonzero(typical >= 0.6 * np.median(typical))
    chosen = [int(typical.argmax())]
    while len(chosen) < min(SHOTS, len(trusted)):
        chosen.append(int(trusted[(vectors[trusted] @ vectors[chosen].T).max(axis=1).argmin()]))
    return chosen
