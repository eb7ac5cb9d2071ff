"""Graph and clustering of as many embeddings as the paper's test set has."""

from collections.abc import Callable
from functools import partial

import igraph
import leidenalg
import numpy as np
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score

from benchmarks.measuring import in_turns, row, table
from benchmarks.vectors import hard_embeddings
from vericam_assets import cluster
from vericam_assets.clustering.graph import Labels, Vectors

COUNT, DIMENSIONS, RESOLUTION = 6277, 512, 0.8
PAPER = "Paper-style"


def paper_style(vectors: Vectors) -> Labels:
    """The dense cosine matrix, cut at 0.5, into leidenalg."""
    matrix = np.triu(vectors @ vectors.T, 1)
    partition = leidenalg.find_partition(
        igraph.Graph(len(vectors), np.argwhere(matrix > 0.5)),
        leidenalg.CPMVertexPartition,
        weights=matrix[matrix > 0.5].tolist(),
        resolution_parameter=RESOLUTION,
        seed=42,
    )
    return np.array(partition.membership)


def do_it_yourself(vectors: Vectors) -> Labels:
    """HDBSCAN on cosine distances. What it calls noise stays alone."""
    labels = HDBSCAN(2, metric="cosine", copy=True).fit_predict(vectors)
    return np.where(labels < 0, -1 - np.arange(len(labels)), labels)


def main() -> None:
    vectors, cameras = hard_embeddings(COUNT, DIMENSIONS)
    found: dict[str, Labels] = {}
    methods: dict[str, Callable[[Vectors], Labels]] = {
        PAPER: paper_style,
        "Do-it-yourself": do_it_yourself,
        "VeriCam": partial(cluster, resolution=RESOLUTION),
    }

    def run(name: str) -> None:
        found[name] = methods[name](vectors)

    times = in_turns({name: partial(run, name) for name in methods})
    table(f"{COUNT:,} embeddings", "Seconds", "Times paper-style", "ARI against it", "True ARI")
    for name, time in times.items():
        scores = (100 * adjusted_rand_score(one, found[name]) for one in (found[PAPER], cameras))
        row(name, f"{time:.2f}", times[PAPER] / time, *scores)


if __name__ == "__main__":
    main()
