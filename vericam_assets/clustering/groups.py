"""Bookkeeping for groups of vectors."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from vericam_assets.clustering.graph import Labels, Vectors


def renumber(labels: ArrayLike) -> Labels:
    """Labels 0, 1, 2... in order of first appearance."""
    _, first, inverse = np.unique(np.asarray(labels), return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def group_means(vectors: Vectors, labels: Labels, rows: Labels | None = None) -> Vectors:
    """The dot product of two groups' mean vectors is their mean pairwise similarity."""
    means, sizes = group_sums(vectors, labels, rows)
    means /= sizes[:, None]
    return means


def members_of(labels: Labels) -> list[Labels]:
    """The rows of each group, in order."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def group_sums(
    vectors: Vectors, labels: Labels, rows: Labels | None = None
) -> tuple[Vectors, Labels]:
    """The sum vector and the size of each group, for labels without gaps.

    With `rows`, the labels are those of `vectors[rows]`, which is never copied.
    """
    sizes = np.bincount(labels)
    ends = labels, np.arange(len(labels)) if rows is None else rows
    shape = len(sizes), len(vectors)
    return sparse.csr_array((np.ones(len(labels), np.float32), ends), shape) @ vectors, sizes


def connect(count: int, first: ArrayLike, second: ArrayLike) -> Labels:
    """Labels for `count` items, equal wherever a chain of (first, second) pairs joins them."""
    ends = tuple(np.asarray(end, dtype=np.int64) for end in (first, second))
    pairs = sparse.coo_array((np.ones(len(ends[0])), ends), shape=(count, count))
    return renumber(sparse.csgraph.connected_components(pairs, directed=False)[1])
