"""What a camera's lens, sensor and encoder do to any scene, measured from the pixels.

Sharpness, noise, compression, levels and the picture's rim stay when a camera turns to another
street. Many cameras share each of them, so the signature is a hint and never a proof.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_BLOCK = 8
_CHROMA_FREQUENCIES = 4
_RIM = 10
_LEVELS = (0, 0.001, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 0.999, 1)
# A larger picture is halved as a JPEG decoder would, so that every format is seen at one scale.
SHORT_SIDE = 224
_SMALLEST = 2 * _BLOCK
# The orthonormal DCT-II.
_STEPS = np.arange(_BLOCK, dtype=np.float32)
_COSINES = np.cos(np.pi * _STEPS[:, None] * (_STEPS + 0.5) / _BLOCK)
_COSINES /= np.linalg.norm(_COSINES, axis=1, keepdims=True)

SIGNATURE_LENGTH = 2 * _BLOCK**2 + 2 * _CHROMA_FREQUENCIES**2 + 4 * 2 * _RIM + 3 * len(_LEVELS)


def _halved(picture: Image.Image) -> Image.Image:
    halvings = max(min(picture.size) // SHORT_SIDE, 1).bit_length() - 1
    return picture.reduce(2**halvings)


def measure_signature(picture: Image.Image) -> NDArray[np.float32]:
    picture = _halved(picture)
    picture = picture.resize((max(picture.width, _SMALLEST), max(picture.height, _SMALLEST)))
    planes = np.stack([np.asarray(plane) for plane in picture.convert("YCbCr").split()])
    luma, *chroma = planes.astype(np.float32)
    low = slice(_CHROMA_FREQUENCIES)
    measures = [
        # On an encoder's grid of blocks, and off it.
        _block_spectrum(luma),
        _block_spectrum(luma[_BLOCK // 2 :, _BLOCK // 2 :]),
        *(_block_spectrum(plane)[low, low] for plane in chroma),
        *(_rim(side) for side in (luma, luma[:, ::-1], luma.T, luma.T[:, ::-1])),
        *(_levels(plane) for plane in planes),
    ]
    return np.concatenate([measure.ravel() for measure in measures], dtype=np.float32)


def _block_spectrum(plane: NDArray) -> NDArray:
    """The mean logarithm of each frequency's strength in a block."""
    rows, columns = (side // _BLOCK for side in plane.shape)
    # Many small products run on one thread. A large one would wake a pool that slows the backbone.
    down = _COSINES @ plane[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, -1)
    strengths = np.abs(down.reshape(rows, -1, _BLOCK) @ _COSINES.T)
    logarithms = np.log(strengths + 0.5).mean(axis=0)
    spectrum: NDArray = logarithms.reshape(_BLOCK, columns, _BLOCK).mean(axis=1)
    return spectrum


def _rim(plane: NDArray) -> NDArray:
    """How brightness and detail change from each of the first columns to the next."""
    light = np.log(plane[:, : _RIM + 1] + 10)
    detail = np.log(np.abs(np.diff(light, axis=0)).mean(axis=0) + 1e-3)
    return np.stack([np.median(np.diff(light), axis=0), np.diff(detail)])


def _levels(plane: NDArray) -> NDArray:
    """Quantiles, as logarithms, so that every measure has about the same scale."""
    ranks = np.maximum(np.multiply(_LEVELS, plane.size), 1)
    return np.log(np.searchsorted(np.bincount(plane.ravel()).cumsum(), ranks) + 10)
