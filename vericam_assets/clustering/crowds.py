"""Join the nodes that have more matches than a list of neighbours can hold.

In a large camera or a burst of near-copies, most true edges are missing from the graph, and the
cleanest frames fill everybody's list. Leiden would gather such a crowd by a few nodes a round. Here
the graph only proposes pairs, likest first, and exact sums decide.
"""

import numpy as np
from scipy import sparse

from vericam_assets.clustering.graph import Graph, Labels, Vectors
from vericam_assets.clustering.groups import connect


def join_crowds(means: Vectors, sizes: Labels, graph: Graph, level: float, crowd: int) -> Labels:
    """Labels for the nodes, which are groups of `sizes` images.

    Only nodes with `crowd` neighbours above the similarity `level` are joined, and only while
    their groups' mean similarity is above it too.
    """
    strong = graph.weight > level
    matches = sum(np.bincount(end, strong, graph.nodes) for end in (graph.source, graph.target))
    crowded = np.asarray(matches) >= crowd
    edges = graph.keeping(strong & crowded[graph.source] & crowded[graph.target])
    distances = sparse.csr_array(
        (2 - edges.weight, (edges.source, edges.target)), (graph.nodes,) * 2
    )
    forest = sparse.csgraph.minimum_spanning_tree(distances, overwrite=True).tocoo()
    trees = connect(graph.nodes, forest.row, forest.col)[forest.row]
    order = np.lexsort((forest.data, trees))

    leader, counts = list(range(graph.nodes)), sizes.tolist()
    sums: dict[int, Vectors] = {}

    def root(node: int) -> int:
        while (above := leader[node]) != node:
            leader[node] = node = leader[above]
        return node

    def total(node: int) -> Vectors:
        return sums[node] if node in sums else means[node] * counts[node]

    latest = None
    for tree, *ends in zip(
        *(a[order].tolist() for a in (trees, forest.row, forest.col)), strict=True
    ):
        if tree != latest:
            latest = tree
            sums.clear()
        first, second = map(root, ends)
        one, other = total(first), total(second)
        if one.dot(other) > level * counts[first] * counts[second]:
            leader[second], sums[first] = first, one + other
            counts[first] += counts[second]
            sums.pop(second, None)
    return connect(graph.nodes, np.arange(graph.nodes), leader)
