"""How alike views look to the network, and how alike their devices are, for this collection."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from vericam_assets.clustering.graph import Labels, Vectors, nearest, other_columns, unit_rows
from vericam_assets.clustering.groups import group_means, group_sums
from vericam_assets.core.scratch import blocks_of
from vericam_assets.parameters import METHOD

_LOOKS = METHOD.appearance
# Views from which the spread of similarities is measured.
_SAMPLE = 2000


class Space:
    """A vector for each view that is `seen`. The others are neither like nor unlike any."""

    def __init__(self, vectors: Vectors, seen: Labels) -> None:
        self._vectors, self._seen = vectors, seen

    def nearest_pairs(self, count: int) -> Labels:
        """Each view beside each of its nearest others."""
        others = self._seen[self._neighbours[0][:, :count]]
        return np.c_[self._seen.repeat(others.shape[1]), others.ravel()]

    def cosines(self, pairs: Labels, otherwise: float) -> Vectors:
        known, cosines = (
            np.isin(pairs, self._seen).all(axis=1),
            np.full(len(pairs), otherwise, np.float32),
        )
        cosines[known] = paired_products(self._vectors, np.searchsorted(self._seen, pairs[known]))
        return cosines

    def margins(self, pairs: Labels) -> Vectors:
        """What each pair's similarity has over that of each view's nearest few.

        A dark or rain-blurred view resembles many, so a similarity alone says little. The unit is
        the standard deviation of the collection's similarities.
        """
        if len(self._seen) < 2:
            return np.zeros(len(pairs), np.float32)
        # Centring leaves unrelated views at minus this.
        offset, sample = 1 / len(self._seen), self._vectors[:_SAMPLE]
        usual = (sample @ sample.T)[np.triu_indices(len(sample), 1)] + offset
        # Few views say little of what is usual.
        spread = np.sqrt(np.mean(usual**2) + offset / 4)
        crowds = (self._neighbours[1][:, : _LOOKS.crowd] + offset).clip(0).sum(
            axis=1
        ) / _LOOKS.crowd
        crowd = crowds.take(np.searchsorted(self._seen, pairs), mode="clip").mean(axis=1)
        return np.nan_to_num((self.cosines(pairs, np.nan) + offset - crowd) / spread)

    @cached_property
    def _neighbours(self) -> tuple[Labels, Vectors]:
        others, similarity = nearest(self._vectors, self._vectors, METHOD.joining.links + 1)
        order = other_columns(others, np.arange(len(others)))
        return np.take_along_axis(others, order, 1), np.take_along_axis(similarity, order, 1)


class Appearances(NamedTuple):
    layouts: Space
    # The rest of the embeddings, whitened for this collection.
    scenes: Space
    # The latter beside the whitened signatures of lens, sensor and encoder, which outlast a turn.
    with_devices: Space


def appearances_of(
    signatures: Vectors, layouts: Vectors, embeddings: Vectors, views: Labels
) -> Appearances:
    """From a row for each keyframe."""
    seen, members = np.unique(views, return_inverse=True)
    if not len(seen):
        return Appearances(*[Space(embeddings, seen)] * 3)
    limit, spread = METHOD.discriminant.signature_limit, METHOD.discriminant.smallest_spread
    standard = (signatures - signatures.mean(axis=0)) / signatures.std(axis=0).clip(spread)
    scenes, devices = (
        _whitened(rows, members) for rows in (embeddings, standard.clip(-limit, limit))
    )
    both = np.hstack([(1 - _LOOKS.devices) ** 0.5 * scenes, _LOOKS.devices**0.5 * devices])
    plain = unit_rows(group_sums(layouts, members)[0])
    return Appearances(*(Space(vectors, seen) for vectors in (plain, scenes, both)))


def paired_products(vectors: Vectors, pairs: Labels) -> Vectors:
    return np.concatenate([np.einsum("ij,ij->i", *vectors[some.T]) for some in blocks_of(pairs)])


def _whitened(rows: Vectors, views: Labels) -> Vectors:
    """Each view's mean, with less of what changes within a view or is common to many streets."""
    centred = rows - rows.mean(axis=0)
    between = group_means(centred, views)[views]
    scatter = (centred - between).T @ (centred - between) + _LOOKS.between * between.T @ between
    variances, axes = np.linalg.eigh(scatter)
    usual = max(variances.sum() / min(centred.shape), 1e-12)
    scales = np.sqrt(variances.clip(0) / usual + _LOOKS.shrinkage)
    return group_means(unit_rows(centred @ (axes / scales)), views)
