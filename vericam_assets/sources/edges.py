"""A frame's edge signature: which way its edges run, cell by cell. It needs no network.

Two frames of one view have a cosine far above 0, by day and by night, and two of different scenes
have one near 0.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from vericam_assets.parameters import METHOD
from vericam_assets.sources.bars import inside_bars, outside_tilt
from vericam_assets.sources.images import Pixels

Signatures = NDArray[np.int8]

_CELL = 3
_ROWS, _COLUMNS = 36, 47
# Captions, clocks and info bars are nearly always in these cells at the top, bottom and sides.
_SCENE = slice(5, -4), slice(1, -1)
SIZE = (_CELL * _COLUMNS, _CELL * _ROWS)
SHAPE = (27, 45, 2)
LENGTH = int(np.prod(SHAPE))
# From places in a frame, which run from 0 to 1 each way, to a signature's columns and rows.
TO_CELLS = np.array(
    [[_COLUMNS, 0, -0.5 - _SCENE[1].start], [0, _ROWS, -0.5 - _SCENE[0].start], [0, 0, 1]]
)
# The root mean square of the stored numbers.
_LEVEL = 24
_EDGES = METHOD.edges
# On a logarithmic scale, an edge is as strong in the shade as in the sun.
_LOGARITHMS = np.log(np.arange(256, dtype=np.float32) + _EDGES.black)


def edge_signature(grey: Pixels) -> Signatures:
    scene = cv2.resize(grey[inside_bars(grey)], SIZE, interpolation=cv2.INTER_AREA)
    light = cv2.LUT(scene, _LOGARITHMS)
    across, down = cv2.Sobel(light, -1, 1, 0), cv2.Sobel(light, -1, 0, 1)
    strength = cv2.magnitude(across, down)
    scale = 1 / ((strength + 1e-4) * (cv2.blur(strength, (_EDGES.window,) * 2) + _EDGES.noise))
    if (outside := outside_tilt(scene)) is not None:
        # All pictures with one tilt have these edges.
        scale[outside > 0] = 0
    # With its angle doubled, an edge is the same when its contrast reverses at night.
    doubled = cv2.merge([(across * across - down * down) * scale, 2 * across * down * scale])
    cells = local_detail(cv2.resize(doubled, (_COLUMNS, _ROWS), interpolation=cv2.INTER_AREA))
    # A line right across the frame is the end of a border or a bar.
    cells = cells[_SCENE] - cells[_SCENE].mean(axis=0)
    cells -= cells.mean(axis=1, keepdims=True)
    levels = cells.ravel() * (_LEVEL * LENGTH**0.5 / max(float(np.linalg.norm(cells)), 1e-6))
    signature: Signatures = np.rint(levels.clip(-127, 127)).astype(np.int8)
    return signature


def local_detail(cells: NDArray) -> NDArray:
    """What prevails in a neighbourhood, such as the upright lines of buildings, says little."""
    detail: NDArray = cells - cv2.GaussianBlur(cells, (0, 0), _EDGES.neighbourhood)
    return detail
