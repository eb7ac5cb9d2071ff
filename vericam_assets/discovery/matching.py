"""Match many pairs of views by local features, finding each view's features once."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TypeVar

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from vericam_assets.core.parallel import batches, in_order
from vericam_assets.core.scratch import Shelf
from vericam_assets.discovery.reframing import Features, find_features, inliers_between
from vericam_assets.sources.frames import Frame

Pair = tuple[int, int]
T = TypeVar("T")
R = TypeVar("R")


def count_inliers(pairs: Sequence[Pair], keyframes: Sequence[Sequence[Frame]]) -> list[int]:
    """The `inliers_between` of each pair of views, which are known by their `keyframes`."""
    # A view's features take about 0.5 MB, and its partners come in no order that a cache could use.
    with closing(Shelf()) as shelf, threadpool_limits(1, "blas"):

        def describe(view: int) -> None:
            found = map(find_features, keyframes[view])
            shelf.put(view, [array for f in found for array in (f.grey, f.points, f.counts)])

        def features(view: int) -> list[Features]:
            return [Features(*arrays) for arrays in batches(shelf.get(view), 3)]

        _each(describe, sorted({view for pair in pairs for view in pair}), "Describing views")
        return _each(lambda pair: inliers_between(*map(features, pair)), pairs, "Matching")


def _each(work: Callable[[T], R], items: Sequence[T], title: str) -> list[R]:
    return list(tqdm(in_order(work, items), title, len(items), leave=False, disable=None))
