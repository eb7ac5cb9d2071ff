"""How firmly each image sits in its group."""

import numpy as np

from vericam_assets.clustering.graph import Labels, Vectors
from vericam_assets.clustering.groups import group_means
from vericam_assets.clustering.runners_up import find_runners_up


def confidence(vectors: Vectors, labels: Labels, level: float) -> Vectors:
    """From 0 to 1: how far an image's mean similarity to its group exceeds that to the next best.

    `level` is the similarity at which images were grouped. It stands in for the group of an image
    that is alone, and being alone is every other image's last resort.
    """
    runners_up = find_runners_up(vectors, labels, group_means(vectors, labels))
    others = np.bincount(labels)[labels] - 1
    to_group = (others + 1) * runners_up.own - np.einsum("ij,ij->i", vectors, vectors)
    own = np.where(others > 0, to_group / np.maximum(others, 1), level)
    runner_up = np.maximum(runners_up.score, np.where(others > 0, level / 2, 0))
    return np.clip(1 - runner_up / np.maximum(own, 1e-6), 0, 1).astype(np.float32)
