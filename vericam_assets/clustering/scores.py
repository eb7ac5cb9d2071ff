"""Scores of found groups against true cameras."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics
from sklearn.metrics.cluster import contingency_matrix

from vericam_assets.clustering.groups import renumber


def cluster_scores(cameras: ArrayLike, groups: ArrayLike) -> dict[str, float]:
    """Scores are out of 100; `groups` is a count."""
    truth, found = renumber(cameras), renumber(groups)
    homogeneity, completeness, v_measure = metrics.homogeneity_completeness_v_measure(truth, found)
    return {
        "homogeneity": 100 * float(homogeneity),
        "completeness": 100 * float(completeness),
        "v_measure": 100 * float(v_measure),
        "ari": 100 * float(metrics.adjusted_rand_score(truth, found)),
        "bcubed_f": 100 * _bcubed_f(truth, found),
        "groups": float(found.max() + 1),
    }


def _bcubed_f(truth: np.ndarray, found: np.ndarray) -> float:
    """The harmonic mean of per-image precision and recall (Bagga and Baldwin, 1998)."""
    table = contingency_matrix(truth, found, sparse=True).tocoo()
    overlap = table.data.astype(np.float64) ** 2
    precision = (overlap / np.bincount(found)[table.col]).sum() / len(truth)
    recall = (overlap / np.bincount(truth)[table.row]).sum() / len(truth)
    return float(2 * precision * recall / (precision + recall))
