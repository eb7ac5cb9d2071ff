"""A sparse affinity graph: each image linked to its most similar neighbours."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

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


def unit_rows(vectors: NDArray) -> Vectors:
    rows = np.asarray(vectors, dtype=np.float32)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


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
            top = np.argpartition(tile, -keep, axis=1)[:, -keep:]
            found.append(top + column)
            scores.append(np.take_along_axis(tile, top, axis=1))
        candidates = np.hstack(scores)
        best = np.argsort(-candidates, axis=1, kind="stable")[:, :k]
        indices[rows] = np.take_along_axis(np.hstack(found), best, axis=1)
        products[rows] = np.take_along_axis(candidates, best, axis=1)
    return indices, products


def affinity_graph(vectors: Vectors, neighbours: int, floor: float = 0.0) -> Graph:
    """Link each row to its nearest neighbours by dot product, where that exceeds `floor`."""
    count = len(vectors)
    indices, products = nearest(vectors, vectors, neighbours + 1)
    rows = np.broadcast_to(np.arange(count)[:, None], indices.shape)
    keep = (indices != rows) & (products > floor)
    low, high = np.minimum(rows, indices)[keep], np.maximum(rows, indices)[keep]
    _, first = np.unique(low * count + high, return_index=True)
    return Graph(count, low[first], high[first], products[keep][first])
