"""A sparse affinity graph: each image linked to its most similar neighbours."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vericam_assets.parameters import METHOD

Vectors = NDArray[np.float32]
Labels = NDArray[np.int64]

# Similarities are computed in tiles of this shape, so memory is linear in the number of images.
TILE = (512, 8192)


@dataclass(frozen=True)
class Graph:
    """Undirected edges, each once, with `source < target`."""

    nodes: int
    source: Labels
    target: Labels
    weight: Vectors

    def keeping(self, edges: NDArray[np.bool_]) -> "Graph":
        return Graph(self.nodes, self.source[edges], self.target[edges], self.weight[edges])


def unit_rows(vectors: NDArray) -> Vectors:
    rows = np.asarray(vectors, dtype=np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    unit: Vectors = rows / np.maximum(lengths, 1e-12)[:, None]
    return unit


def nearest(queries: Vectors, keys: Vectors, k: int) -> tuple[Labels, Vectors]:
    """For each query, the `k` keys with the largest dot product and those products, best first."""
    k = min(k, len(keys))
    indices = np.empty((len(queries), k), dtype=np.int64)
    products = np.empty((len(queries), k), dtype=np.float32)
    for row in range(0, len(queries), TILE[0]):
        rows = slice(row, row + TILE[0])
        found, scores = [], []
        for column in range(0, len(keys), TILE[1]):
            tile = queries[rows] @ keys[column : column + TILE[1]].T
            keep = min(k, tile.shape[1])
            top = tile.argmax(1)[:, None] if k == 1 else np.argpartition(tile, -keep)[:, -keep:]
            found.append(top + column)
            scores.append(np.take_along_axis(tile, top, axis=1))
        candidates = np.hstack(scores)
        best = np.argsort(-candidates, axis=1, kind="stable")[:, :k]
        indices[rows] = np.take_along_axis(np.hstack(found), best, axis=1)
        products[rows] = np.take_along_axis(candidates, best, axis=1)
    return indices, products


def other_columns(rows: Labels, own: Labels) -> Labels:
    """Which of `nearest`'s columns to keep: all but each query's `own` row, or else the last."""
    return np.argsort(rows == own[:, None], axis=1, kind="stable")[:, :-1]


def neighbours_of(
    vectors: Vectors, k: int, device: str = "cpu", seed: int = 0
) -> tuple[Labels, Vectors]:
    """Each row's `k` nearest rows: exactly for few rows or on a GPU, and else approximately."""
    if len(vectors) <= METHOD.search.exact_up_to:
        return nearest(vectors, vectors, k)
    if device == "cpu" and sys.platform == "darwin":
        return _approximately_apart(vectors, k, seed)
    if device == "cpu":
        from vericam_assets.clustering.approximate import nearest_approximately

        return nearest_approximately(vectors, k, seed)
    from vericam_assets.clustering.gpu import nearest_on

    return nearest_on(device, vectors, k)


def _approximately_apart(vectors: Vectors, k: int, seed: int) -> tuple[Labels, Vectors]:
    """On macOS, faiss and torch each bring an OpenMP runtime, and one process cannot hold both."""
    with tempfile.TemporaryDirectory() as scratch:
        np.save(Path(scratch, "vectors.npy"), vectors)
        module = "vericam_assets.clustering.approximate"
        subprocess.run([sys.executable, "-P", "-m", module, scratch, str(k), str(seed)], check=True)
        return np.load(Path(scratch, "indices.npy")), np.load(Path(scratch, "products.npy"))


def affinity_graph(
    vectors: Vectors, neighbours: int, floor: float = 0.0, device: str = "cpu", seed: int = 0
) -> Graph:
    """Link each row to its nearest neighbours by dot product, where that exceeds `floor`."""
    return graph_of(*neighbours_of(vectors, neighbours + 1, device, seed), floor)


def graph_of(indices: Labels, products: Vectors, floor: float) -> Graph:
    # Not at the top, so that `nearest` works where there is only NumPy.
    from scipy import sparse

    count = len(indices)
    rows = np.arange(count, dtype=np.int32)[:, None]
    keep = (indices != rows) & (products > floor)
    ends = np.broadcast_to(rows, keep.shape)[keep], indices[keep].astype(np.int32)
    # An edge that both ends have listed is added up, and the imaginary part counts how often.
    listed = products[keep] + np.complex64(1j), (np.minimum(*ends), np.maximum(*ends))
    edges = sparse.csr_array(listed, (count, count)).tocoo()
    source, target = (end.astype(np.int64) for end in edges.coords)
    return Graph(count, source, target, edges.data.real / edges.data.imag)
