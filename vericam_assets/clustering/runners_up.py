"""Each image's similarity to its own group and to the best other one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from vericam_assets.clustering.graph import TILE, Graph, Labels, Vectors, affinity_graph
from vericam_assets.clustering.groups import members_of
from vericam_assets.parameters import METHOD


class RunnersUp(NamedTuple):
    # The mean similarity to the image's own group, itself included.
    own: Vectors
    group: Labels
    # Minus infinity where there is no other group.
    score: Vectors


def find_runners_up(
    vectors: Vectors,
    labels: Labels,
    means: Vectors,
    near: Graph | None = None,
    resolution: float | None = None,
) -> RunnersUp:
    """The score is the mean similarity or, with a `resolution`, the image's worth under CPM.

    `near` is the affinity graph of the groups' `means`, if that is at hand.
    """
    count, sizes = len(vectors), np.bincount(labels).astype(np.float32)
    found = RunnersUp(np.empty(count, np.float32), labels.copy(), np.empty(count, np.float32))
    for rows, groups, keys in _meetings(labels, means, near):
        scores, each = vectors[rows] @ keys.T, np.arange(len(rows))
        own = np.searchsorted(groups, labels[rows])
        found.own[rows] = scores[each, own]
        if resolution is not None:
            scores = (scores - np.float32(resolution)) * sizes[groups]
        scores[each, own] = -np.inf
        best = scores.argmax(axis=1)
        found.group[rows], found.score[rows] = groups[best], scores[each, best]
    return found


def _meetings(
    labels: Labels, means: Vectors, near: Graph | None
) -> Iterator[tuple[Labels, Labels, Vectors]]:
    """Blocks of images, each with the sorted groups that it meets, and their means."""
    everyone = np.arange(len(means))
    if len(labels) * len(means) <= METHOD.search.all_pairs_up_to:
        for rows in np.array_split(np.arange(len(labels)), len(labels) // TILE[0] + 1):
            yield rows, everyone, means
        return
    near = near or affinity_graph(means, METHOD.search.group_neighbours)
    ends = np.r_[near.source, near.target, everyone], np.r_[near.target, near.source, everyone]
    links = sparse.csr_array((np.ones(len(ends[0]), bool), ends))
    for group, members in enumerate(members_of(labels)):
        groups = links.indices[links.indptr[group] : links.indptr[group + 1]]
        keys = means[groups]
        for start in range(0, len(members), TILE[0]):
            yield members[start : start + TILE[0]], groups, keys
