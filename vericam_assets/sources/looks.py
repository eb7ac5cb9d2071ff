"""Two cheap measures of a picture: whether it shows a scene at all, and how light that is."""

import numpy as np
from PIL import Image

from vericam_assets.parameters import METHOD

SIZE = (96, 72)
_CELL = 6


def measure(picture: Image.Image) -> dict[str, float]:
    """`texture` is the share of the picture that has detail, and `daylight` runs from 0 to 1."""
    grey = np.asarray(picture.convert("F").resize(SIZE, Image.Resampling.BOX))
    cells = grey.reshape(SIZE[1] // _CELL, _CELL, SIZE[0] // _CELL, _CELL)
    # Detail must run both ways, which colour bars and gradients do not.
    down, across = (np.abs(np.diff(cells, axis=axis)).mean(axis=(1, 3)) for axis in (1, 3))
    detailed = np.minimum(down, across) > METHOD.blank.flat_below
    if detailed[0].any() and detailed[-1].any():
        # A full-height picture between two bars is judged without them.
        columns = np.flatnonzero(detailed.any(axis=0))
        bar = min(columns[0], detailed.shape[1] - 1 - columns[-1], detailed.shape[1] // 3)
        detailed = detailed[:, bar : detailed.shape[1] - bar]
    # Cameras raise their gain at night, so shadows in the upper half tell more than the mean.
    daylight = np.quantile(grey[: SIZE[1] // 2], 0.4) / 255
    return {"texture": float(detailed.mean()), "daylight": float(daylight)}
