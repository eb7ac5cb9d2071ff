"""Which pair of cameras to ask about: the one whose answer removes the most expected leak."""

from typing import NamedTuple

import numpy as np
import polars as pl

from vericam_assets.splitting.doubts import Doubts
from vericam_assets.splitting.plans import SplitPlan

# Against an image that leaks into test: one that leaks into val, and one that a later split might.
_VAL, _LATER = 0.05, 0.01
# No more are lined up, since each answer changes the order.
_LINED_UP = 2000


class Question(NamedTuple):
    cameras: tuple[str, str]
    # Of each camera, the view that is most like the other.
    views: tuple[int, int]
    probability: float
    # The held-out images that leak if the two are one.
    at_stake: int


def questions_of(doubts: Doubts, images: pl.DataFrame, plan: SplitPlan) -> list[Question]:
    """`images` have the plan's column, which is null for those in no partition."""
    tallies = images.group_by("camera", plan.column).len()
    counts = np.zeros((len(doubts), len(plan.shares) + 1))
    parts = tallies[plan.column].replace_strict(
        list(plan.shares), range(len(plan.shares)), default=-1, return_dtype=pl.Int64
    )
    counts[doubts.numbers(tallies["camera"]), parts.to_numpy()] = tallies["len"]
    placed, unplaced = counts[doubts.pairs, :-1], counts[doubts.pairs, -1]
    stakes = plan.stakes
    if plan.column == "split":
        # Only train leaks into the others, of which the last is the one that is reported.
        stakes[:, 1:], stakes[1:-1, 0] = 0, _VAL
    exposed = placed * ((placed[:, ::-1] > 0) @ stakes.T).clip(max=1)
    # Once a camera leaks, a further piece adds nothing to that.
    exposed *= (placed > 0) @ stakes.T == 0
    smaller = counts.sum(axis=1)[doubts.pairs].min(axis=1)
    waiting = np.minimum(unplaced.sum(axis=1), smaller)
    values = doubts.probabilities * (exposed.sum(axis=(1, 2)) + waiting + _LATER * smaller)
    order = np.argsort(-values, kind="stable")[: min(_LINED_UP, np.count_nonzero(values))]
    leaking = placed[order] * (exposed[order] > 0)
    names = doubts.cameras["camera"].to_list()
    rows = zip(
        doubts.pairs[order].tolist(),
        doubts.views[order].tolist(),
        doubts.probabilities[order].tolist(),
        leaking.sum(axis=(1, 2)).tolist(),
        strict=True,
    )
    return [Question((names[a], names[b]), tuple(views), p, int(n)) for (a, b), views, p, n in rows]
