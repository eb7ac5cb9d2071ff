"""Find the picture between letterbox bars, or inside a plain border."""

import numpy as np

from vericam_assets.parameters import METHOD
from vericam_assets.sources.images import Pixels

_BARS = METHOD.bars


def inside_bars(grey: Pixels) -> tuple[slice, slice]:
    """The rows and the columns that are left. A frame may have been padded twice."""
    top = _thickness(grey)
    rows = slice(top, len(grey) - top)
    left = _thickness(grey[rows].T)
    columns = slice(left, grey.shape[1] - left)
    if left:
        top += _thickness(grey[rows, columns])
    return slice(top, len(grey) - top), columns


def _thickness(grey: Pixels) -> int:
    """Of a bar at the top and an equal one at the bottom. Medians overlook a caption on them."""
    thinnest, thickest = (int(share * len(grey)) for share in _BARS.thickness)
    if thinnest < 2:
        return 0
    # Most frames have no bars, which a quarter of one row on each side shows.
    probe = np.sort(grey[[thinnest - 1, -thinnest], ::4], axis=None)
    colour = int(probe[len(probe) // 2])
    if 2 * np.count_nonzero(np.abs(probe.astype(np.int16) - colour) <= _BARS.flat) < len(probe):
        return 0
    off = np.median(np.abs(grey.astype(np.int16) - colour), axis=1)
    # A dark scene continues one bar, so the side where the picture starts first decides.
    nearer = np.maximum(off, off[::-1])[: thickest + 3]
    start = int((nearer[1:] > _BARS.flat).argmax()) + 1
    # A night sky fades into the scene, and a bar ends at once.
    sharp = nearer[start : start + 2].max() >= _BARS.step
    return start if sharp and thinnest <= start <= thickest else 0
