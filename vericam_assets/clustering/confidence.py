"""How firmly each image sits in its group."""

import numpy as np

from vericam_assets.clustering.graph import Labels, Vectors, nearest
from vericam_assets.clustering.groups import group_means, group_sums


def confidence(vectors: Vectors, labels: Labels, level: float) -> Vectors:
    """From 0 to 1: how far an image's mean similarity to its group exceeds that to the next best.

    `level` is the similarity at which images were grouped. It stands in for the group of an image
    that is alone, and being alone is every other image's last resort.
    """
    sums, sizes = group_sums(vectors, labels)
    others = sizes[labels] - 1
    to_group = np.einsum("ij,ij->i", vectors, sums[labels] - vectors)
    own = np.where(others > 0, to_group / np.maximum(others, 1), level)
    groups, similarity = nearest(vectors, group_means(vectors, labels), 2)
    rival = np.where(groups == labels[:, None], 0, similarity).max(axis=1, initial=0)
    rival = np.where(others > 0, np.maximum(rival, level / 2), rival)
    return np.clip(1 - rival / np.maximum(own, 1e-6), 0, 1).astype(np.float32)
