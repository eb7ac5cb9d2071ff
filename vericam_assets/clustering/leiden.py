"""Leiden clustering under the Constant Potts Model (CPM), without a dense matrix.

CPM rewards a group with the sum of (similarity - resolution) over its pairs. On a
nearest-neighbour graph a missing edge counts as 0, which shatters large cameras. But the total
similarity between two groups is the dot product of their sum vectors, so the pieces are joined on
a second, small graph with exact weights. The objective is thus CPM on the whole cosine matrix, in
memory linear in the number of images.

Traag, Waltman and van Eck, "From Louvain to Leiden" (2019).
"""

import igraph
import leidenalg
import numpy as np

from vericam_assets.clustering.graph import Graph, Labels, Vectors, affinity_graph, nearest
from vericam_assets.clustering.groups import group_means, group_sums, renumber

_NEIGHBOURS = 15
_GROUP_NEIGHBOURS = 30
# Each round raises the objective, and a few suffice; the bound guards against rounding.
_MAX_ROUNDS = 50
_MIN_GAIN = 1e-4


def cluster_vectors(vectors: Vectors, resolution: float, initial: Labels | None = None) -> Labels:
    """Leiden on the usual affinity graph of unit-length `vectors`."""
    return leiden(vectors, affinity_graph(vectors, _NEIGHBOURS), resolution, initial=initial)


def leiden(
    vectors: Vectors,
    graph: Graph,
    resolution: float,
    *,
    seed: int = 42,
    initial: Labels | None = None,
    max_size: int = 0,
) -> Labels:
    """One label for each of the unit-length `vectors`, whose affinity graph is `graph`.

    `initial` is a membership to start from; no image is fixed. `max_size`, unless 0, caps a group.
    """
    if not len(vectors):
        return np.empty(0, dtype=np.int64)
    labels = _optimise(graph, None, resolution, seed, initial, max_size)
    for _ in range(_MAX_ROUNDS):
        merged = _merge_groups(vectors, labels, resolution, seed, max_size)
        if merged.max() == labels.max():
            merged = _move_images(vectors, labels, resolution, max_size)
            if np.array_equal(merged, labels):
                break
        labels = merged
    return labels


def _optimise(
    graph: Graph,
    sizes: Labels | None,
    resolution: float,
    seed: int,
    initial: Labels | None,
    max_size: int,
) -> Labels:
    partition = leidenalg.CPMVertexPartition(
        igraph.Graph(graph.nodes, np.column_stack([graph.source, graph.target])),
        initial_membership=None if initial is None else renumber(initial).tolist(),
        weights=graph.weight.tolist(),
        node_sizes=None if sizes is None else sizes.tolist(),
        resolution_parameter=resolution,
    )
    optimiser = leidenalg.Optimiser()
    optimiser.set_rng_seed(seed)
    if max_size:
        optimiser.max_comm_size = max_size
        # leidenalg treats the cap as a penalty, of 0 by default. This one outweighs any gain.
        optimiser.community_constraint_enforcement = 1 + 4 * float(graph.weight.sum())
    optimiser.optimise_partition(partition)
    return renumber(np.array(partition.membership))


def _merge_groups(
    vectors: Vectors, labels: Labels, resolution: float, seed: int, max_size: int
) -> Labels:
    sizes = np.bincount(labels)
    means = affinity_graph(group_means(vectors, labels), _GROUP_NEIGHBOURS)
    totals = means.weight * sizes[means.source] * sizes[means.target]
    groups = Graph(means.nodes, means.source, means.target, totals.astype(np.float32))
    return renumber(_optimise(groups, sizes, resolution, seed, None, max_size)[labels])


def _move_images(vectors: Vectors, labels: Labels, resolution: float, max_size: int) -> Labels:
    """Move each image to the group where it adds most, or out on its own."""
    labels = labels.copy()
    sums, sizes = group_sums(vectors, labels)
    # With one more coordinate, an image's worth to a group is a single dot product.
    images = np.column_stack([vectors, np.full(len(vectors), -resolution, dtype=np.float32)])
    groups = np.column_stack([sums, sizes]).astype(np.float32)
    candidates, worth = nearest(images, groups, 2)
    itself = np.einsum("ij,ij->i", vectors, vectors) - resolution
    staying = np.einsum("ij,ij->i", images, groups[labels]) - itself
    leaving = np.where(candidates == labels[:, None], 0, worth).max(axis=1, initial=0)
    fresh = len(groups)
    for image in np.flatnonzero(leaving > staying + _MIN_GAIN):
        # Earlier moves have changed the groups, so the gains are taken again.
        home = labels[image]
        best, to_beat = home, images[image] @ groups[home] - itself[image] + _MIN_GAIN
        if to_beat < 0:
            best, to_beat = fresh, 0
        for group in candidates[image]:
            has_room = not max_size or groups[group, -1] < max_size
            if group != home and has_room and (gain := images[image] @ groups[group]) > to_beat:
                best, to_beat = group, gain
        member = np.append(vectors[image], np.float32(1))
        groups[home] -= member
        if best == fresh:
            fresh += 1
        else:
            groups[best] += member
        labels[image] = best
    return renumber(labels)
