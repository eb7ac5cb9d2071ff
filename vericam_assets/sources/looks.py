"""Two cheap measures of a picture: whether it shows a scene at all, and how light that is."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vericam_assets.parameters import METHOD
from vericam_assets.sources.bars import inside_bars
from vericam_assets.sources.images import Pixels

SIZE = (96, 72)
_CELL = 6


def measure(picture: Pixels) -> dict[str, float]:
    """`texture` is the share of a grey picture that has detail, and `daylight` runs from 0 to 1."""
    grey = cv2.resize(picture.astype(np.float32), SIZE, interpolation=cv2.INTER_AREA)
    # Detail must run both ways, which colour bars and gradients do not.
    detailed = np.minimum(_steps(grey), _steps(grey.T).T) > METHOD.blank.flat_below
    if detailed[0].any() and detailed[-1].any():
        # A full-height picture between two bars is judged without them.
        columns = np.flatnonzero(detailed.any(axis=0))
        bar = min(columns[0], detailed.shape[1] - 1 - columns[-1], detailed.shape[1] // 3)
        detailed = detailed[:, bar : detailed.shape[1] - bar]
    # Cameras raise their gain at night, so shadows in the upper half tell more than the mean.
    if (scene := picture[inside_bars(picture)]).shape != picture.shape:
        grey = cv2.resize(scene.astype(np.float32), SIZE, interpolation=cv2.INTER_AREA)
    upper = grey[: SIZE[1] // 2].ravel()
    daylight = np.partition(upper, rank := int(0.4 * len(upper)))[rank] / 255
    return {"texture": float(detailed.mean()), "daylight": float(daylight)}


def _steps(grey: NDArray) -> NDArray:
    """In each cell, the mean difference between a pixel and the one below it."""
    bands = grey.reshape(-1, _CELL, grey.shape[1])
    steps = np.abs(bands[:, 1:] - bands[:, :-1]).sum(axis=1)
    means: NDArray = steps.reshape(len(bands), -1, _CELL).sum(axis=2) / (_CELL * (_CELL - 1))
    return means
