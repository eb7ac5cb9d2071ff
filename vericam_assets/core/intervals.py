"""95% intervals from resampling cameras. One camera's images rise and fall together, so resampling
images would give intervals that are far too narrow.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import stdtrit

LEVEL = 0.95
RESAMPLES = 2000
_AT_ONCE = 100


@dataclass(frozen=True)
class Estimate:
    value: float
    # None where a side has only one camera.
    low: float | None
    high: float | None

    @property
    def is_clear(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high

    def interval(self, digits: int = 1) -> str:
        if self.low is None:
            return "one camera, no interval"
        return f"{self.low:z.{digits}f} to {self.high:z.{digits}f}"

    def verdict(self) -> str:
        """Of a gap of seen minus unseen cameras."""
        if self.low is None:
            return "too few cameras to tell"
        if not self.is_clear:
            return "no clear bias"
        return f"{'higher' if self.value > 0 else 'lower'} on seen cameras"


def estimate(scores: pl.DataFrame, minus: pl.DataFrame | None = None) -> Estimate:
    """The mean of `value`, or the gap between two tables' means. Both have a `camera` column.

    A camera is drawn with all its rows in both tables. The bootstrap gives the standard error, and
    Student's t the width, as percentiles cover too little when cameras are few or one dominates.
    """
    sides = [scores] if minus is None else [scores, minus]
    cameras = pl.concat(side["camera"].unique() for side in sides).unique().sort()
    sums, counts = np.zeros((2, len(cameras), len(sides)))
    for column, side in enumerate(sides):
        rows = cameras.search_sorted(side["camera"]).to_numpy()
        sums[:, column] = np.bincount(rows, side["value"].to_numpy(), len(cameras))
        counts[:, column] = np.bincount(rows, minlength=len(cameras))
    signs = np.array([1, -1])[: len(sides)]
    value = float(sums.sum(0) / counts.sum(0) @ signs)
    if (counts > 0).sum(0).min() < 2:
        return Estimate(value, None, None)

    rng, draws = np.random.default_rng(0), []
    for _ in range(RESAMPLES // _AT_ONCE):
        weights = rng.multinomial(len(cameras), [1 / len(cameras)] * len(cameras), _AT_ONCE)
        whole = weights[(weights @ counts > 0).all(1)]
        draws.append((whole @ sums) / (whole @ counts) @ signs)
    # Kish's effective number of cameras, on the side that has fewer.
    effective = max(2, (counts.sum(0) ** 2 / (counts**2).sum(0)).min())
    error = np.concatenate(draws).std() * np.sqrt(effective / (effective - 1))
    margin = float(stdtrit(effective - 1, (1 + LEVEL) / 2) * error)
    return Estimate(value, value - margin, value + margin)


def within(found: Estimate, lowest: float, highest: float) -> Estimate:
    """Cut the interval to what the score can be."""
    if found.low is None or found.high is None:
        return found
    return Estimate(found.value, max(found.low, lowest), min(found.high, highest))
