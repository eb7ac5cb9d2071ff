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
from vericam_assets.parameters import METHOD
from vericam_assets.sources.edges import SHAPE, local_detail

_ALIGN = METHOD.alignment
# Room for the shifts. The largest wrap around, which only adds a little noise to them.
_PADDED = (40, 72)


def alignments(signatures: Vectors, first: Labels, second: Labels) -> Vectors:
    """For each pair of rows, their correlation at the best shift and zoom.

    It is in standard deviations of chance. Two different streets reach about 4, and seldom 6.
    """
    zoomed, fixed = np.r_[first, second], np.r_[second, first]
    scores = np.zeros(len(zoomed), np.float32)
    if not len(zoomed):
        return scores
    views, others = np.unique(zoomed, return_inverse=True)
    plain = np.stack([_spectra(signatures[view], [1])[0] for view in views])

    def align(pairs: Labels) -> None:
        mine = _spectra(signatures[zoomed[pairs[0]]], _zooms()).conj()
        for pair, theirs in zip(pairs, plain[np.searchsorted(views, fixed[pairs])], strict=True):
            product = mine[:, 0] * theirs[0] + mine[:, 1] * theirs[1]
            scores[pair] = _peak(fft.irfft2(product, _PADDED) * _weights())

    done = in_order(align, members_of(others))
    for _ in tqdm(done, "Aligning", len(views), leave=False, disable=None, delay=1):
        pass
    best: Vectors = scores.reshape(2, -1).max(axis=0)
    return best


def _peak(correlations: Vectors) -> float:
    spread = np.sqrt(np.square(correlations).sum() / _shifts()) + 1e-20
    return float(
        (correlations.max(axis=(1, 2)) / spread - _ALIGN.zoom_cost * np.log(_zooms())).max()
    )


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
