"""Place whole groups in partitions by simulated annealing.

The cost is the expected number of images that leak, plus penalties for missing the
partitions' shares and for giving one of them more than its share of some trait.
"""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from vericam_assets.clustering.graph import Labels
from vericam_assets.parameters import METHOD

_SPLIT = METHOD.splitting
FREE = -1


class Crossings:
    """A placing of groups, with what each would leak, and make others leak, in each partition."""

    def __init__(
        self, sizes: NDArray, links: sparse.csr_array, stakes: NDArray, placed: Labels
    ) -> None:
        self.placed: list[int] = placed.tolist()
        self._sizes, self._links, self._stakes = sizes, links, stakes
        self._links.sort_indices()
        own = sizes[:, None] * (links @ stakes.T[placed])
        self._costs = own + links @ (sizes[:, None] * stakes[placed])

    def of_move(self, group: int, target: int) -> float:
        """The change in cost."""
        return float(self._costs.item(group, target) - self._costs.item(group, self.placed[group]))

    def of_swap(self, first: int, second: int, up_to: float = np.inf) -> float:
        """The change in cost, or a lower bound on it that is already above `up_to`."""
        here, there = self.placed[first], self.placed[second]
        change = self.of_move(first, there) + self.of_move(second, here)
        if change > up_to:
            return change
        # Each move alone would bring the two together, but they stay apart.
        links, end = self._links, self._links.indptr.item(first + 1)
        at = bisect_left(links.indices, second, links.indptr.item(first), end)
        if at < end and links.indices[at] == second:
            both_ways = self._stakes[here, there] + self._stakes[there, here]
            change += links.data[at] * (self._sizes[first] + self._sizes[second]) * both_ways
        return change

    def move(self, group: int, target: int) -> None:
        source, self.placed[group] = self.placed[group], target
        span = slice(self._links.indptr[group], self._links.indptr[group + 1])
        others, stakes = self._links.indices[span], self._stakes
        theirs = self._sizes[others, None] * (stakes[:, target] - stakes[:, source])
        own = self._sizes[group] * (stakes[target] - stakes[source])
        self._costs[others] += self._links.data[span, None] * (theirs + own)


def place_groups(
    sizes: NDArray,
    traits: NDArray,
    links: sparse.csr_array,
    shares: NDArray,
    stakes: NDArray,
    seed: int,
    fixed: Labels | None = None,
    classes: NDArray | None = None,
) -> Labels:
    """The partition of each group.

    `traits` counts each group's images with each trait, and `links` is the probability that
    two groups are one camera. `stakes[p, q]` is the cost of an image in p with its camera in q.
    `fixed` has the partition of each group that must stay, and FREE for the others. `classes` are
    further traits, which every partition should have some of.
    """
    fixed = np.full(len(sizes), FREE) if fixed is None else fixed
    if not (free := np.flatnonzero(fixed == FREE).tolist()):
        return fixed
    count, total = len(free), sizes.sum()
    classes = np.empty((len(sizes), 0)) if classes is None else classes
    traits, plain = np.c_[traits, classes], traits.shape[1]
    weight = min(1, _SPLIT.classes / max(classes.shape[1], 1))
    weights = _SPLIT.trait_cost * np.r_[np.ones(plain), np.full(classes.shape[1], weight)]
    # Nothing is at stake for a partition that is only trained on.
    lacking_costs = weight * np.where(stakes.any(axis=1), *_SPLIT.lacking_cost[::-1])
    # Column 0 is a group's share of the images; the others are its excess of each trait.
    loads = np.column_stack([sizes, traits - np.outer(sizes, traits.sum(axis=0) / total)]) / total
    # A rare trait counts as much as a common one: the unit is its standard deviation.
    rates = traits.sum(axis=0) / total
    loads[:, 1:] *= 0.5 / np.sqrt(np.maximum(rates * (1 - rates), 1e-9))
    # The last columns count the groups that have each class.
    loads, skews = np.c_[loads, classes > 0], slice(1, loads.shape[1])
    rng = np.random.default_rng(seed)
    best = _deal(sizes, shares, fixed, rng)
    crossings = Crossings(sizes / total, links, stakes, best)
    placed = crossings.placed
    held = np.array([loads[best == part].sum(axis=0) for part in range(len(shares))])

    def penalty(part: int, load: NDArray) -> float:
        if (share := load[0]) < 0.5 / total:
            return _SPLIT.empty_cost
        miss = abs(share - shares[part])
        skew = np.maximum(np.abs(load[skews]) / share - _SPLIT.trait_slack, 0)
        steep = (
            _SPLIT.steep_cost * max(miss - _SPLIT.share_slack, 0) * (0.01 + miss)
            + (miss > _SPLIT.tolerance) * _SPLIT.missed_cost
        )
        lacking = lacking_costs[part] * np.count_nonzero(load[skews.stop :] < 0.5)
        return float(_SPLIT.share_cost * miss**2 + steep + (weights * skew) @ skew + lacking)

    penalties = [penalty(part, load) for part, load in enumerate(held)]
    cost = least = 0.0
    # The groups that have moved since the best placing so far.
    changed: set[int] = set()
    usual, fewest = _SPLIT.steps_per_group
    steps = max(int(np.clip(usual * count, *_SPLIT.steps)), fewest * count)
    # One group moves little of a large collection, so the temperatures scale with it.
    allowances = rng.exponential(np.geomspace(*_SPLIT.temperatures, steps) / len(sizes))
    # A step swaps a group with its partner or, without one, moves it to its target.
    draws = rng.integers([count, 2 * count, len(shares)], size=(steps, 3))
    for step in range(steps):
        group, partner, target = draws[step].tolist()
        group, partner, swap = free[group], free[partner % count], partner < count
        source, allowance = placed[group], allowances.item(step)
        if source == (target := placed[partner] if swap else target):
            continue
        before = penalties[source] + penalties[target]
        if swap:
            change = crossings.of_swap(group, partner, allowance + before) - before
        else:
            change = crossings.of_move(group, target) - before
        # Most steps fail even with no penalty at all, which saves working that out.
        if change > allowance:
            continue
        shift = loads[group] - loads[partner] if swap else loads[group]
        after = penalty(source, held[source] - shift), penalty(target, held[target] + shift)
        if (change := change + sum(after)) > allowance:
            continue
        crossings.move(group, target)
        changed.add(group)
        if swap:
            crossings.move(partner, source)
            changed.add(partner)
        held[source] -= shift
        held[target] += shift
        penalties[source], penalties[target] = after
        if (cost := cost + change) < least - 1e-9:
            least = cost
            while changed:
                group = changed.pop()
                best[group] = placed[group]
    return best


def _deal(sizes: NDArray, shares: NDArray, fixed: Labels, rng: np.random.Generator) -> Labels:
    """A start: roughly largest first, each free group to the partition that has most room."""
    placed, stays = fixed.copy(), fixed != FREE
    room = shares * sizes.sum() - np.bincount(fixed[stays], sizes[stays], len(shares))
    for group in np.argsort(-sizes * rng.uniform(0.5, 1, len(sizes))):
        if not stays[group]:
            placed[group] = room.argmax()
            room[placed[group]] -= sizes[group]
    return placed
