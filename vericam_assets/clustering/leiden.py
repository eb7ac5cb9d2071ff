"""Leiden clustering under the Constant Potts Model (CPM), without a dense matrix.

CPM rewards a group with the sum of (similarity - resolution) over its pairs. On a
nearest-neighbour graph a missing edge counts as 0, which shatters large cameras. But the total
similarity between two groups is the dot product of their sum vectors, so the pieces are joined on
a second, sparse graph with exact weights. The objective is thus CPM on the whole cosine matrix, in
memory linear in the number of images.

Traag, Waltman and van Eck, "From Louvain to Leiden" (2019).
"""

import random
import threading

import igraph
import leidenalg
import numpy as np

from vericam_assets.clustering.crowds import join_crowds
from vericam_assets.clustering.graph import Graph, Labels, Vectors, affinity_graph
from vericam_assets.clustering.groups import connect, group_means, renumber
from vericam_assets.clustering.runners_up import find_runners_up
from vericam_assets.parameters import METHOD

_SEARCH = METHOD.search
# Each round raises the objective, and a few suffice; the bound guards against rounding.
_MAX_ROUNDS = 50
_MIN_GAIN = 1e-4
# igraph has one random number generator for the whole process.
_IGRAPH = threading.Lock()


def cluster_vectors(
    vectors: Vectors, resolution: float, initial: Labels | None = None, device: str = "cpu"
) -> Labels:
    """Leiden on the usual affinity graph of unit-length `vectors`."""
    graph = affinity_graph(vectors, _SEARCH.neighbours, device=device)
    return leiden(vectors, graph, resolution, initial=initial, device=device)


def leiden(
    vectors: Vectors,
    graph: Graph,
    resolution: float,
    *,
    seed: int = 42,
    initial: Labels | None = None,
    max_size: int = 0,
    device: str = "cpu",
) -> Labels:
    """One label for each of the unit-length `vectors`, whose affinity graph is `graph`.

    `initial` is a membership to start from; no image is fixed. `max_size`, unless 0, caps a group.
    """
    if not len(vectors):
        return np.empty(0, dtype=np.int64)
    ones = np.ones(len(vectors), np.int64)
    if max_size or initial is not None:
        labels = _optimise(graph, ones, resolution, seed, max_size, initial)
    else:
        # Leiden decides close calls better, so single images crowd together only if clearly alike.
        crowds = join_crowds(
            vectors, ones, graph, resolution + (1 - resolution) / 4, _SEARCH.neighbours
        )
        labels = _join_the_rest(crowds, ones, graph, resolution, seed)
    # A join and a move in one round could together pass a cap.
    few_groups, few_images = (0, 0) if max_size else _SEARCH.settled
    for round_ in range(1, _MAX_ROUNDS):
        means, sizes = group_means(vectors, labels), np.bincount(labels)
        near = affinity_graph(means, _SEARCH.group_neighbours, device=device, seed=round_)
        if max_size:
            joined = _optimise(near, sizes, resolution, seed, max_size)
        else:
            crowds = join_crowds(means, sizes, near, resolution, _SEARCH.group_neighbours)
            joined = _join_the_rest(crowds, sizes, near, resolution, seed)
        if len(means) - (joined.max() + 1) > few_groups * len(means):
            labels = renumber(joined[labels])
            continue
        moved = _move_images(vectors, labels, means, near, resolution, max_size)
        settled = (moved != labels).sum() <= few_images * len(labels)
        labels = renumber(np.r_[joined, len(means) + np.arange(len(labels))][moved])
        if settled:
            break
    return labels


def _join_the_rest(
    crowds: Labels, sizes: Labels, graph: Graph, resolution: float, seed: int
) -> Labels:
    """Leiden on the nodes that are in no crowd. Each is a group of `sizes` images."""
    free = np.bincount(crowds)[crowds] == 1
    rest = graph.keeping(free[graph.source] & free[graph.target])
    # The best groups never span parts of the graph that only weak edges connect.
    strong = rest.keeping(rest.weight > resolution)
    parts = connect(rest.nodes, strong.source, strong.target)
    rest = rest.keeping(parts[rest.source] == parts[rest.target])
    linked, ends = np.unique([rest.source, rest.target], return_inverse=True)
    small = Graph(len(linked), ends[0], ends[1], rest.weight)
    labels = crowds.copy()
    labels[linked] = graph.nodes + _optimise(small, sizes[linked], resolution, seed)
    return renumber(labels)


def _optimise(
    graph: Graph,
    sizes: Labels,
    resolution: float,
    seed: int,
    max_size: int = 0,
    initial: Labels | None = None,
) -> Labels:
    network = igraph.Graph(graph.nodes, np.column_stack([graph.source, graph.target]))
    totals = (graph.weight * sizes[graph.source] * sizes[graph.target]).tolist()
    start = None if initial is None else renumber(initial).tolist()
    if max_size:
        # igraph's Leiden is many times faster, but only leidenalg can cap a group.
        partition = leidenalg.CPMVertexPartition(network, start, totals, sizes.tolist(), resolution)
        optimiser = leidenalg.Optimiser()
        optimiser.set_rng_seed(seed)
        optimiser.max_comm_size = max_size
        # leidenalg treats the cap as a penalty, of 0 by default. This one outweighs any gain.
        optimiser.community_constraint_enforcement = 1 + 4 * sum(totals)
        optimiser.optimise_partition(partition)
        return renumber(partition.membership)
    with _IGRAPH:
        igraph.set_random_number_generator(random.Random(seed))
        try:
            partition = network.community_leiden(
                "CPM", totals, resolution, initial_membership=start, node_weights=sizes.tolist()
            )
        finally:
            igraph.set_random_number_generator(random)
    return renumber(partition.membership)


def _move_images(
    vectors: Vectors, labels: Labels, means: Vectors, near: Graph, resolution: float, max_size: int
) -> Labels:
    """Move each image to the group where it adds most, or to a new one after the others."""
    moved, sizes = labels.copy(), np.bincount(labels)
    runners_up = find_runners_up(vectors, labels, means, near, resolution)
    itself = np.einsum("ij,ij->i", vectors, vectors) - resolution
    staying = sizes[labels] * (runners_up.own - resolution) - itself
    restless = np.flatnonzero(np.maximum(runners_up.score, 0) > staying + _MIN_GAIN)
    sums = {
        g: sizes[g] * means[g].astype(float)
        for g in {*labels[restless], *runners_up.group[restless]}
    }
    fresh = len(means)
    for image in restless:
        # Earlier moves have changed the groups, so the gains are taken again.
        vector, home, runner_up = vectors[image], labels[image], runners_up.group[image]
        here, there = (vector @ sums[g] - resolution * sizes[g] for g in (home, runner_up))
        welcome = runner_up != home and there > 0 and not 0 < max_size <= sizes[runner_up]
        if (there if welcome else 0) <= here - itself[image] + _MIN_GAIN:
            continue
        sums[home] -= vector
        sizes[home] -= 1
        if welcome:
            sums[runner_up] += vector
            sizes[runner_up] += 1
            moved[image] = runner_up
        else:
            moved[image], fresh = fresh, fresh + 1
    return moved
