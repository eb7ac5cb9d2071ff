"""`cluster`, for embeddings of the user's own. Few rows need neither torch nor faiss."""

import numpy as np
from numpy.typing import ArrayLike

from vericam_assets.clustering.graph import Labels, unit_rows
from vericam_assets.clustering.leiden import cluster_vectors
from vericam_assets.core.errors import VeriCamError
from vericam_assets.parameters import METHOD


def cluster(embeddings: ArrayLike, resolution: float = 0.8, *, device: str = "auto") -> Labels:
    """One label a row, by Leiden under the Constant Potts Model on cosine similarity.

    Groups form where the mean cosine exceeds `resolution`. The default is the paper's. The
    neighbours of many rows are searched on `device`.
    """
    vectors = np.asarray(embeddings, dtype=np.float32)
    if vectors.ndim != 2:
        raise VeriCamError(f"Embeddings need one row an image, not the shape {vectors.shape}.")
    if len(broken := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
        raise VeriCamError(f"Row {broken[0]} of the embeddings is not finite.")
    if not 0 <= resolution <= 1:
        raise VeriCamError(f"The resolution is a cosine from 0 to 1, not {resolution}.")
    if device == "auto" and len(vectors) <= METHOD.search.exact_up_to:
        device = "cpu"
    if device != "cpu":
        from vericam_assets.nn.devices import choose_device

        device = str(choose_device(device))
    return cluster_vectors(unit_rows(vectors), resolution, device=device)
