"""Recognise a camera that has panned or zoomed, by sliding one view's edges over another's."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import uniform_filter
from tqdm import tqdm

from vericam_assets.clustering.graph import Labels, Vectors
from vericam_assets.clustering.groups import members_of
from vericam_assets.core.parallel import in_order
from vericam_assets.discovery.poses import FROM_CELLS, MIRROR, Pose, moved
from vericam_assets.parameters import METHOD
from vericam_assets.sources.edges import SHAPE, TO_CELLS, local_detail

_ALIGN = METHOD.alignment
# Room for the shifts. The largest wrap around, which only adds a little noise to them.
_PADDED = (40, 72)


def alignments(
    signatures: Vectors, first: Labels, second: Labels, mirrors: bool = False
) -> tuple[Vectors, Pose]:
    """For each pair of rows, their correlation at the best shift and zoom, and that pose.

    It is in standard deviations of chance. Two different streets reach about 4, and seldom 6.
    """
    if mirrors and len(first):
        both = np.vstack([signatures, [moved(each, MIRROR) for each in signatures]])
        (heights, poses), (flipped, theirs) = (
            alignments(both, first + offset, second) for offset in (0, len(signatures))
        )
        better = (flipped > heights)[:, None, None]
        return np.maximum(heights, flipped), np.where(better, theirs @ MIRROR, poses)
    zoomed, fixed = np.r_[first, second], np.r_[second, first]
    scores, peaks = np.zeros(len(zoomed), np.float32), np.zeros(len(zoomed), np.int64)
    if not len(zoomed):
        return scores, np.empty((0, 3, 3))
    views, others = np.unique(zoomed, return_inverse=True)
    plain = np.stack([_spectra(signatures[view], [1])[0] for view in views])

    def align(pairs: Labels) -> None:
        mine = _spectra(signatures[zoomed[pairs[0]]], _zooms()).conj()
        for pair, theirs in zip(pairs, plain[np.searchsorted(views, fixed[pairs])], strict=True):
            product = mine[:, 0] * theirs[0] + mine[:, 1] * theirs[1]
            scores[pair], peaks[pair] = _peak(fft.irfft2(product, _PADDED) * _weights())

    done = in_order(align, members_of(others))
    for _ in tqdm(done, "Aligning", len(views), leave=False, disable=None, delay=1):
        pass
    (ours, theirs), (there, back) = scores.reshape(2, -1), _poses(peaks).reshape(2, -1, 3, 3)
    poses = np.where((ours >= theirs)[:, None, None], there, np.linalg.inv(back))
    return np.maximum(ours, theirs), poses


def _peak(correlations: Vectors) -> tuple[float, int]:
    """Its height, and its place among all zooms and shifts."""
    spread = np.sqrt(np.vdot(correlations, correlations) / _shifts()) + 1e-20
    heights = correlations.max(axis=(1, 2)) / spread - _ALIGN.zoom_cost * np.log(_zooms())
    best = correlations[zoom := int(heights.argmax())]
    return float(heights[zoom]), zoom * best.size + int(best.argmax())


def _poses(peaks: Labels) -> Pose:
    zooms, *shifts = np.unravel_index(peaks, _weights().shape)
    cells, scale = np.tile(np.eye(3), (len(peaks), 1, 1)), 1 / _zooms()[zooms]
    for axis, shift, room, side in zip((1, 0), shifts, _PADDED, SHAPE, strict=False):
        # Of the two shifts that wrap around to this one, that with more overlap.
        centred = side * (1 - scale) / 2
        shift = (shift - centred + room / 2) % room + centred - room / 2
        cells[:, axis, axis], cells[:, axis, 2] = scale, shift + (scale - 1) / 2
    poses: Pose = FROM_CELLS @ cells @ TO_CELLS
    return poses


@cache
def _shifts() -> int:
    return int(np.count_nonzero(_weights()))


def _zooms() -> NDArray:
    return _ALIGN.zoom_step ** np.arange(_ALIGN.zooms)


def _reduced(cells: NDArray, zoom: float) -> NDArray:
    return cv2.resize(cells, None, fx=1 / zoom, fy=1 / zoom, interpolation=cv2.INTER_AREA)


def _spectra(signature: Vectors, zooms: Sequence[float] | NDArray) -> NDArray:
    """Of the view as a camera that zoomed out would see it, with every part equally strong."""
    padded = np.zeros((len(zooms), SHAPE[2], *_PADDED), np.float32)
    for planes, zoom in zip(padded, zooms, strict=True):
        cells = signature.reshape(SHAPE)
        cells = cells if zoom == 1 else local_detail(_reduced(cells, zoom))
        energy = cells[..., 0] ** 2 + cells[..., 1] ** 2
        nearby = cv2.blur(energy, (_ALIGN.window,) * 2) + _ALIGN.floor * energy.mean() + 1e-20
        planes[:, : len(cells), : cells.shape[1]] = cells.transpose(2, 0, 1) / np.sqrt(nearby)
    # The long lines of any two roads can be slid onto each other. They fill few frequencies, so
    # they count for little once all frequencies are equally strong.
    spectra: NDArray = fft.rfft2(padded)
    power = (spectra.real**2 + spectra.imag**2).sum(axis=1, keepdims=True)
    usual = power.mean(axis=(2, 3), keepdims=True)
    spectra /= np.sqrt(
        uniform_filter(power, 3, mode="wrap", axes=(2, 3)) + _ALIGN.floor * usual + 1e-9
    )
    # A smaller picture has less in it.
    strengths = (
        np.linalg.norm(spectra.reshape(len(zooms), -1), axis=1) * np.asarray(zooms, np.float32)
        + 1e-9
    )
    return spectra / strengths[:, None, None, None]


@cache
def _weights() -> Vectors:
    """For each zoom and shift: one over the root of the overlap, or 0 where that is too small."""
    whole, weights = np.ones(SHAPE[:2], np.float32), []
    for small in (_reduced(whole, zoom) for zoom in _zooms()):
        overlap = fft.irfft2(fft.rfft2(whole, _PADDED) * fft.rfft2(small, _PADDED).conj(), _PADDED)
        enough = overlap > _ALIGN.least_overlap * small.size
        weights.append(enough / np.sqrt(overlap.clip(1)))
    return np.array(weights, np.float32)
