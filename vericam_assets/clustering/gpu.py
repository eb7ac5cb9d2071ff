"""Exact neighbour search on a GPU. It needs only torch."""

import numpy as np
import torch
from numpy.typing import NDArray

# A tile of similarities takes 1 GB.
TILE = (4096, 65536)


def nearest_on(
    device: str, vectors: NDArray[np.float32], k: int
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """`graph.nearest(vectors, vectors, k)`, with the vectors held on the device throughout."""
    k = min(k, len(vectors))
    blocks = [
        torch.tensor(vectors[start : start + TILE[1]], device=device)
        for start in range(0, len(vectors), TILE[1])
    ]
    indices, products = [], []
    for queries in (part for block in blocks for part in block.split(TILE[0])):
        tops = [(queries @ keys.T).topk(min(k, len(keys))) for keys in blocks]
        candidates = torch.hstack([top.indices + n * TILE[1] for n, top in enumerate(tops)])
        best = torch.hstack([top.values for top in tops]).topk(k)
        indices.append(candidates.gather(1, best.indices))
        products.append(best.values)
    return torch.cat(indices).cpu().numpy(), torch.cat(products).cpu().numpy()
