"""Place whole groups in partitions by simulated annealing.

The cost is the weight of the links that cross partitions, plus penalties for missing the
partitions' shares and for giving one of them more than its share of some trait.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from vericam_assets.clustering.graph import Labels

# A share within this of the one asked for counts as met.
TOLERANCE = 0.03
# Costs are in units of the whole collection leaking. Within the slack, a share is cheap to miss.
_SHARE_SLACK, _SHARE_COST, _STEEP_COST = 0.02, 2.0, 1000.0
_TRAIT_SLACK, _TRAIT_COST = 0.03, 2.0
_MISSED_COST, _EMPTY_COST = 5.0, 1000.0
_HOTTEST, _COLDEST = 3.0, 1e-3
_STEPS_PER_GROUP, _MIN_STEPS, _MAX_STEPS = 300, 5_000, 2_000_000


def place_groups(
    sizes: NDArray, traits: NDArray, links: sparse.csr_array, shares: NDArray, seed: int
) -> Labels:
    """The partition of each group.

    `traits` counts each group's images with each trait, and `links` is symmetric, in images.
    """
    count, total = len(sizes), sizes.sum()
    # Column 0 is a group's share of the images; the others are its excess of each trait.
    loads = np.column_stack([sizes, traits - np.outer(sizes, traits.sum(axis=0) / total)]) / total
    # A rare trait counts as much as a common one: the unit is its standard deviation.
    rates = traits.sum(axis=0) / total
    loads[:, 1:] *= 0.5 / np.sqrt(np.maximum(rates * (1 - rates), 1e-9))
    weights = links / total
    rng = np.random.default_rng(seed)
    placed = _deal(sizes, shares, rng)
    held = np.array([loads[placed == part].sum(axis=0) for part in range(len(shares))])

    def penalty(part: int, load: NDArray) -> float:
        if (share := load[0]) < 0.5 / total:
            return _EMPTY_COST
        miss = abs(share - shares[part])
        skew = np.maximum(np.abs(load[1:]) / share - _TRAIT_SLACK, 0)
        steep = (
            _STEEP_COST * max(miss - _SHARE_SLACK, 0) * (0.01 + miss)
            + (miss > TOLERANCE) * _MISSED_COST
        )
        return float(_SHARE_COST * miss**2 + steep + _TRAIT_COST * (skew @ skew))

    def move(group: int, target: int) -> float:
        """Move the group, and return the change in the links that cross."""
        span = slice(weights.indptr[group], weights.indptr[group + 1])
        pull = np.bincount(placed[weights.indices[span]], weights.data[span], len(shares))
        source, placed[group] = placed[group], target
        return float(pull[source] - pull[target])

    penalties = [penalty(part, load) for part, load in enumerate(held)]
    cost, least, best = 0.0, 0.0, placed.copy()
    steps = int(np.clip(_STEPS_PER_GROUP * count, _MIN_STEPS, _MAX_STEPS))
    # One group moves little of a large collection, so the temperatures scale with it.
    heat = np.geomspace(_HOTTEST, _COLDEST, steps) / count
    groups, partners = rng.integers(count, size=(2, steps))
    for step, (group, partner) in enumerate(zip(groups, partners, strict=True)):
        # Even steps move a group to any partition, and odd steps swap two groups.
        source, swap = placed[group], step % 2
        target = int(placed[partner] if swap else rng.integers(len(shares)))
        if source == target:
            continue
        shift = loads[group] - loads[partner] if swap else loads[group]
        after = penalty(source, held[source] - shift), penalty(target, held[target] + shift)
        change = sum(after) - penalties[source] - penalties[target] + move(group, target)
        change += move(partner, source) if swap else 0
        if change > 0 and rng.random() >= math.exp(-change / heat[step]):
            placed[group] = source
            placed[partner] = target if swap else placed[partner]
            continue
        held[source] -= shift
        held[target] += shift
        penalties[source], penalties[target] = after
        if (cost := cost + change) < least - 1e-9:
            least, best = cost, placed.copy()
    return best


def _deal(sizes: NDArray, shares: NDArray, rng: np.random.Generator) -> Labels:
    """A start: roughly largest first, each group to the partition that has most room."""
    placed, room = np.zeros(len(sizes), dtype=np.int64), shares * sizes.sum()
    for group in np.argsort(-sizes * rng.uniform(0.5, 1, len(sizes))):
        placed[group] = room.argmax()
        room[placed[group]] -= sizes[group]
    return placed
