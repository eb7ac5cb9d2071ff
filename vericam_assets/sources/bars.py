"""Find the picture between letterbox bars, inside a plain border, or tilted on a canvas."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vericam_assets.parameters import METHOD
from vericam_assets.sources.images import Pixels

_BARS = METHOD.bars


def inside_bars(grey: Pixels) -> tuple[slice, slice]:
    """The rows and the columns that are left. A frame may have been padded twice."""
    top, bottom = _thicknesses(grey)
    rows = slice(top, len(grey) - bottom)
    left, right = _thicknesses(grey[rows].T)
    columns = slice(left, grey.shape[1] - right)
    if left or right:
        top, bottom = np.add((top, bottom), _thicknesses(grey[rows, columns])).tolist()
    return slice(top, len(grey) - bottom), columns


def _thicknesses(grey: Pixels) -> tuple[int, int]:
    """Of bars of one colour at the top and the bottom. Medians overlook a caption on them."""
    thinnest, thickest = (int(share * len(grey)) for share in _BARS.thickness)
    if thinnest < 2:
        return 0, 0
    # Most frames have no bars, which a quarter of one row on each side shows.
    probe = np.sort(grey[[0, -1], ::4], axis=None)
    colour = int(probe[len(probe) // 2])
    if 2 * np.count_nonzero(np.abs(probe.astype(np.int16) - colour) <= _BARS.flat) < len(probe):
        return 0, 0
    differences = np.abs(grey.astype(np.int16) - colour)
    off = np.median(differences, axis=1)

    def thickness(off: NDArray) -> int:
        start = int((off[1 : thickest + 3] > _BARS.flat).argmax()) + 1
        # A night sky fades into the scene, and a bar ends at once.
        return start if off[start : start + 2].max() >= _BARS.step and start <= thickest else 0

    # A crop leaves bars unequal. So does a dark scene that continues one, but that is not all flat.
    top, bottom = thickness(off), thickness(off[::-1])
    if min(top, bottom) > 1 and top + bottom >= 2 * thinnest:
        bars = np.vstack([differences[: top - 1], differences[1 - bottom :]])
        if (bars > _BARS.step).mean() < _BARS.marked:
            return top, bottom
    both = thickness(np.maximum(off, off[::-1]))
    return (both, both) if both >= thinnest else (0, 0)


def outside_tilt(scene: NDArray) -> Pixels | None:
    """255 in and beside the plain corners that a tilt has left, or None if there are none."""
    corners = np.sort(scene[[0, 0, -1, -1], [0, -1, 0, -1]].astype(np.int16))
    # A crop may have taken two of them away.
    if (steps := np.diff(corners)).min() > _BARS.flat // 2:
        return None
    colour = int(corners[steps.argmin()])
    plain = cv2.inRange(scene, colour - _BARS.flat, colour + _BARS.flat)
    if cv2.countNonZero(plain) < _BARS.least_fill * scene.size:
        return None
    outlines = cv2.findContours(cv2.bitwise_not(plain), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[
        0
    ]
    if not outlines:
        return None
    hull = cv2.convexHull(outline := max(outlines, key=cv2.contourArea))
    # A dark sky has a ragged border, and a tilted picture one of a few straight lines.
    straight = cv2.contourArea(outline) > _BARS.convex * (inside := cv2.contourArea(hull))
    if not (straight and inside < (1 - _BARS.least_fill) * np.prod(np.subtract(scene.shape, 1))):
        return None
    outside = cv2.fillConvexPoly(np.full_like(scene, 255), hull, (0,))
    return np.asarray(cv2.dilate(outside, np.ones((5, 5), np.uint8)), np.uint8)
