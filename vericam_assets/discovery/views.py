"""Views, which are groups of frames that look alike in place, and the evidence between them."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
import polars as pl
from tqdm import tqdm

from vericam_assets.clustering.graph import Labels, Vectors, affinity_graph, unit_rows
from vericam_assets.clustering.groups import group_means, members_of
from vericam_assets.datasets.frames import Frame
from vericam_assets.discovery.reframing import Features, find_features, shared_places

_LINKS = 8
_FRAMES = 3
# Each view is matched by local features with its few nearest, or with more while that is cheap.
_MATCHED = 3
_CHEAP_MATCHES = 600
# About 2 MB each.
_CACHED_VIEWS = 512


def link_views(vectors: Vectors, views: Labels, frames: Sequence[Frame]) -> pl.DataFrame:
    """Each view with its nearest others: `first`, `second`, `similarity` and shared `places`."""
    means, members = group_means(vectors, views), members_of(views)
    directions = unit_rows(means)

    def pairs(neighbours: int) -> list[tuple[int, int]]:
        graph = affinity_graph(directions, neighbours, floor=-1)
        return list(zip(graph.source.tolist(), graph.target.tolist(), strict=True))

    @lru_cache(_CACHED_VIEWS)
    def features(view: int) -> list[Features]:
        rows = members[view][_varied(vectors[members[view]])]
        return [find_features(frames[row]) for row in rows]

    def match(pair: tuple[int, int]) -> int:
        return shared_places(features(pair[0]), features(pair[1]))

    matched = pairs(max(_MATCHED, _CHEAP_MATCHES // len(means)))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        progress = tqdm(pool.map(match, matched), "Matching", len(matched), False, disable=None)
        places = dict(zip(matched, progress, strict=True))
    rows = [
        (a, b, float(means[a] @ means[b]), places.get((a, b), 0))
        for a, b in sorted({*matched, *pairs(_LINKS)})
    ]
    schema = {"first": pl.Int64, "second": pl.Int64, "similarity": pl.Float64, "places": pl.Int64}
    return pl.DataFrame(rows, schema=schema, orient="row")


def _varied(vectors: Vectors) -> list[int]:
    """A typical frame, then others unlike those chosen, such as one by day and one by night."""
    typical = vectors @ vectors.mean(axis=0)
    # The least typical frames may belong to another camera.
    trusted = np.flatnonzero(typical >= 0.6 * np.median(typical))
    chosen = [int(typical.argmax())]
    while len(chosen) < min(_FRAMES, len(trusted)):
        chosen.append(int(trusted[(vectors[trusted] @ vectors[chosen].T).max(axis=1).argmin()]))
    return chosen
