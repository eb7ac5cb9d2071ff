"""Compare edge signatures, leaving out the logos and captions that cameras share.

An overlay shows itself where two frames are identical in some tiles and unrelated in the rest. So
it is found wherever it is, whether all cameras have it or only two.

Heavy traffic can leave the frames of one camera like that too. But those seldom agree all over with
any other frame, so the last word is with the groups that do.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vericam_assets.clustering.graph import Labels, Vectors, nearest, other_columns, unit_rows
from vericam_assets.core.parallel import batches
from vericam_assets.parameters import METHOD
from vericam_assets.sources.edges import LENGTH, SHAPE

_OVERLAYS, _VIEWS = METHOD.overlays, METHOD.views
# In cells.
_TILE = 3
_GRID = SHAPE[0] // _TILE, SHAPE[1] // _TILE
_FOLDS = 5
SHORT_LENGTH = LENGTH // _FOLDS
_SIGNS = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (_FOLDS, SHORT_LENGTH))
# Pairs that are compared at once, which then fit in the processor's cache.
_PAIRS = 256


def shortened(signatures: NDArray) -> Vectors:
    """Unit vectors a fifth as long, with the same cosines to within about 0.05."""
    return unit_rows(np.einsum("nfd,fd->nd", signatures.reshape(-1, *_SIGNS.shape), _SIGNS))


class Matches(NamedTuple):
    """A row for each group that was asked about."""

    candidates: Labels
    # With each candidate: the plain cosine, and that outside any overlay.
    cosines: Vectors
    likeness: Vectors
    # Whether each tile is free of overlays.
    scene: NDArray[np.bool_]


class Gallery:
    """Groups of frames in which to look for matches, as the sums of their signatures."""

    def __init__(self, sums: Vectors) -> None:
        self.signatures = unit_rows(sums)

    @cached_property
    def _short(self) -> Vectors:
        return shortened(self.signatures)

    def candidates(self, queries: Vectors, count: int, own: Labels | None = None) -> Labels:
        """The rows nearest to each query, apart from its `own`."""
        wanted = count + (own is not None)
        if len(self.signatures) <= _VIEWS.exact_up_to:
            rows = nearest(queries, self.signatures, wanted)[0]
        else:
            rows = nearest(shortened(queries), self._short, wanted)[0]
        return rows if own is None else np.take_along_axis(rows, other_columns(rows, own), axis=1)

    def roughly_nearest(self, short: Vectors) -> Labels:
        """The one row that is nearest to each `shortened` query."""
        return nearest(short, self._short, 1)[0][:, 0]

    def clearly_match(self, queries: Vectors, rows: Labels) -> NDArray[np.bool_]:
        """Whether each query agrees with its one row all over, as no overlay could explain."""
        parts = zip(batches(queries, _PAIRS), batches(rows, _PAIRS), strict=True)
        compared = (_Tiles(some, self.signatures[its, None]) for some, its in parts)
        clear = [each.clear & (each.cosines() > _VIEWS.joined_above) for each in compared]
        return np.concatenate(clear)[:, 0]

    def matches(self, rows: Labels, trusted: NDArray[np.bool_]) -> Matches:
        """Those of some of the gallery's own groups. It takes two `trusted` to show an overlay."""
        candidates = self.candidates(self.signatures[rows], _VIEWS.candidates, rows)
        # A camera's own frames can fill the candidates, so a few others are asked about overlays.
        pool, width = np.flatnonzero(trusted), candidates.shape[1]
        steps = np.linspace(0, len(pool), min(_OVERLAYS.strangers, len(pool)), False, dtype=int)
        strangers = pool[(rows[:, None] + steps) % max(len(pool), 1)]
        repeated = (strangers[..., None] == candidates[:, None]).any(axis=2)
        asked, heard = np.c_[candidates, strangers], np.c_[trusted[candidates], ~repeated]

        def compare(part: slice) -> tuple[NDArray, ...]:
            tiles = _Tiles(self.signatures[rows[part]], self.signatures[asked[part]])
            sharing = tiles.partly_identical & heard[part]
            scene = tiles.scene(sharing & (sharing.sum(axis=1) + trusted[rows[part]] > 1)[:, None])
            return tiles.cosines()[:, :width], tiles.likeness(scene)[:, :width], scene

        step = _PAIRS // max(asked.shape[1], 1)
        found = [compare(slice(start, start + step)) for start in range(0, len(rows), step)]
        return Matches(candidates, *map(np.concatenate, zip(*found, strict=True)))

    def without_overlays(self, scene: NDArray[np.bool_]) -> Vectors:
        """The signatures, with 0 outside each one's `scene`."""
        cells = scene.reshape(-1, *_GRID).repeat(_TILE, axis=1).repeat(_TILE, axis=2)
        kept: Vectors = self.signatures.reshape(-1, *SHAPE) * cells[..., None]
        return kept.reshape(-1, LENGTH)


class _Tiles:
    """Sums over each tile, as queries x candidates x tiles."""

    def __init__(self, queries: Vectors, candidates: Vectors) -> None:
        queries = queries[:, None]
        self._both = _tile_sums(queries * candidates)
        self._own, self._theirs = _tile_sums(queries**2), _tile_sums(candidates**2)
        self._alike = self._both / np.sqrt(self._own * self._theirs + 1e-14)
        ranked = np.sort(self._alike)
        weaker_half = ranked[..., : ranked.shape[-1] // 2].mean(axis=-1)
        self.clear = weaker_half > _OVERLAYS.clear
        self.partly_identical = (ranked[..., -_OVERLAYS.tiles] > _OVERLAYS.identical) & (
            weaker_half < _OVERLAYS.unrelated
        )

    def cosines(self, kept: NDArray | bool = True) -> Vectors:
        both, own, theirs = ((s * kept).sum(axis=2) for s in (self._both, self._own, self._theirs))
        cosines: Vectors = both / np.sqrt(own * theirs + 1e-12)
        return cosines

    def scene(self, sharing: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Each query's tiles that are not covered by what it is `sharing` with some candidates."""
        count, (level, noise) = sharing.sum(axis=1, keepdims=True), _OVERLAYS.covered
        agreement = (self._alike * sharing[..., None]).sum(axis=1)
        scene: NDArray[np.bool_] = agreement <= level * count + noise * np.sqrt(count)
        return scene

    def likeness(self, scene: NDArray[np.bool_]) -> Vectors:
        # The less is left of a scene, the more alike two different ones are by chance.
        left = np.sqrt(scene.mean(axis=1, keepdims=True, dtype=np.float32))
        return np.where(self.clear, self.cosines(), self.cosines(scene[:, None]) * left)


def _tile_sums(values: Vectors) -> Vectors:
    bands = values.reshape(-1, _TILE, SHAPE[1] * SHAPE[2])
    columns = (bands[:, 0] + bands[:, 1] + bands[:, 2]).reshape(-1, _TILE * SHAPE[2])
    sums: Vectors = columns @ np.ones(_TILE * SHAPE[2], np.float32)
    return sums.reshape(*values.shape[:2], _GRID[0] * _GRID[1])
