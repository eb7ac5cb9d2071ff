"""Approximate neighbour search with a faiss inverted file.

Rows are sorted into cells by k-means, and each is compared with those in its nearest few cells.
"""

import math
import sys
from pathlib import Path

import faiss
import numpy as np
from faiss.contrib.ivf_tools import add_preassigned, search_preassigned
from numpy.typing import NDArray

from vericam_assets.parameters import METHOD

_BLOCK = 2**14


def nearest_approximately(
    vectors: NDArray[np.float32], k: int, seed: int
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """About `graph.nearest(vectors, vectors, k)`. Another seed misses other neighbours.

    Where fewer than `k` were compared, the rest are -1, with a product of minus infinity.
    """
    count, dimensions = vectors.shape
    cells = max(min(count // METHOD.search.cell, math.isqrt(count)), 1)
    sample = np.random.default_rng(seed).choice(count, min(count, 32 * cells), replace=False)
    kmeans = faiss.Kmeans(dimensions, cells, niter=4, spherical=True, min_points_per_centroid=1)
    kmeans.train(vectors[np.sort(sample)])
    index = faiss.IndexIVFScalarQuantizer(
        kmeans.index,
        dimensions,
        cells,
        faiss.ScalarQuantizer.QT_fp16,
        faiss.METRIC_INNER_PRODUCT,
        False,
    )
    index.train(vectors[:1])
    index.max_codes = max(METHOD.search.compared, 2 * count // cells, k)
    # Twice as many cells as fill that on average, since many are small.
    index.nprobe = min(2 * index.max_codes * cells // count, cells)
    closeness, probed = kmeans.index.search(vectors, index.nprobe)
    homes = np.ascontiguousarray(probed[:, 0])
    add_preassigned(index, vectors, homes)
    indices, products = np.empty((count, k), np.int64), np.empty((count, k), np.float32)
    # In order of its cells, each row finds what it reads in the processor's cache.
    for rows in np.array_split(np.lexsort(probed.T[2::-1]), count // _BLOCK + 1):
        found = search_preassigned(index, vectors[rows], k, probed[rows], closeness[rows])
        products[rows], indices[rows] = found
    products[indices < 0] = -np.inf
    return indices, products


if __name__ == "__main__":
    folder, numbers = Path(sys.argv[1]), map(int, sys.argv[2:])
    indices, products = nearest_approximately(np.load(folder / "vectors.npy", "c"), *numbers)
    np.save(folder / "indices.npy", indices)
    np.save(folder / "products.npy", products)
