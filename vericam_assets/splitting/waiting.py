"""Let a new camera wait, in no partition, while it may be a piece of one that is published."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vericam_assets.parameters import METHOD
from vericam_assets.splitting.doubts import Doubts
from vericam_assets.splitting.fair import place_cameras
from vericam_assets.splitting.plans import SplitPlan
from vericam_assets.splitting.ties import inseparable


def place_sure_cameras(
    pieces: pl.DataFrame, doubts: Doubts, plan: SplitPlan, seed: int
) -> pl.Series:
    """As `place_cameras`, with null for those that wait. The shares are of the others."""
    groups, numbers = inseparable(pieces), doubts.numbers(pieces["camera"])
    new = np.bincount(groups, pieces["home"].is_not_null().to_numpy())[groups] == 0
    risks = _risks(doubts, plan, numbers, pieces["home"])
    waits = np.zeros(len(pieces), bool)
    for _ in range(2):
        weighed = pieces.with_columns(image=pl.when(pl.Series(~waits)).then("image"))
        placed = place_cameras(weighed, doubts, plan, seed)
        places = placed.replace_strict(
            list(plan.shares), range(len(plan.shares)), return_dtype=pl.Int64
        )
        doubtful = risks[numbers, places.to_numpy()] > METHOD.splitting.wait_above
        if not (more := new & ~waits & (np.bincount(groups, doubtful)[groups] > 0)).any():
            break
        waits |= more
    return placed.scatter(np.flatnonzero(waits), None)


def _risks(doubts: Doubts, plan: SplitPlan, numbers: NDArray, homes: pl.Series) -> NDArray:
    """For each camera in each partition: its pieces in the others, by what such a leak costs."""
    published = (numbers[homes.eq_missing(str(name)).to_numpy()] for name in plan.shares)
    rates = [doubts.rates_among(np.bincount(its, minlength=len(doubts)) > 0) for its in published]
    return np.asarray(np.column_stack(rates) @ (plan.stakes + plan.stakes.T))
