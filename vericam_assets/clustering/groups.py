"""Bookkeeping for groups of vectors."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from vericam_assets.clustering.graph import Labels, Vectors


def renumber(labels: ArrayLike) -> Labels:
    """Labels 0, 1, 2... in order of first appearance."""
    _, first, inverse = np.unique(np.asarray(labels), return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def group_sums(vectors: Vectors, labels: Labels) -> tuple[Vectors, Labels]:
    """The sum vector and the size of each group, for labels without gaps."""
    count = len(labels)
    membership = sparse.csr_array((np.ones(count, np.float32), (labels, np.arange(count))))
    return membership @ vectors, np.bincount(labels)
