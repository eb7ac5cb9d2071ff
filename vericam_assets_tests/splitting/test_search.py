from itertools import product

import numpy as np
import pytest
from scipy import sparse

from vericam_assets.splitting.search import Crossings, place_groups

SHARES = np.array([0.6, 0.2, 0.2])
STAKES = np.array([[0, 0, 0], [1, 0, 0.5], [1, 0.5, 0]])


def plain_cost(placed, sizes, links):
    stakes = STAKES[placed[..., :, None], placed[..., None, :]]
    return (stakes * sizes[:, None] * links).sum(axis=(-2, -1))


@pytest.mark.parametrize("seed", range(5))
def test_running_costs_match_the_plain_sum(seed):
    rng = np.random.default_rng(seed)
    half = np.triu(rng.random((12, 12)) * (rng.random((12, 12)) < 0.6), 1)
    sizes, links, placed = rng.integers(1, 20, 12), half + half.T, rng.integers(3, size=12)
    crossings = Crossings(sizes, sparse.csr_array(links), STAKES, placed)
    for first, second, target in rng.integers([12, 12, 3], size=(40, 3)).tolist():
        swapped, before = placed.copy(), plain_cost(placed, sizes, links)
        swapped[[first, second]] = placed[[second, first]]
        after_swap = plain_cost(swapped, sizes, links)
        assert before + crossings.of_swap(first, second) == pytest.approx(after_swap)
        placed[first] = target
        after_move = plain_cost(placed, sizes, links)
        assert before + crossings.of_move(first, target) == pytest.approx(after_move)
        crossings.move(first, target)


@pytest.mark.parametrize("seed", range(5))
def test_annealing_matches_trying_every_split(seed):
    rng = np.random.default_rng(seed)
    links = np.triu(rng.random((10, 10)) ** 4, 1)
    every = np.array(list(product(range(3), repeat=10)))
    balanced = every[((every == 1).sum(1) == 2) & ((every == 2).sum(1) == 2)]
    sizes, links = np.full(10, 5), links + links.T
    placed = place_groups(sizes, np.zeros((10, 0)), sparse.csr_array(links), SHARES, STAKES, seed)
    assert np.bincount(placed).tolist() == [6, 2, 2]
    least = plain_cost(balanced, sizes, links).min()
    assert plain_cost(placed, sizes, links) == pytest.approx(least)


@pytest.mark.parametrize("seed", range(25))
def test_shares_are_met_whenever_the_sizes_allow(seed):
    rng = np.random.default_rng(seed)
    sizes = np.ceil(rng.lognormal(3, 1, count := int(rng.integers(3, 10))))
    every = np.array(list(product(range(3), repeat=count)))

    def worst_miss(placed):
        held = np.stack([(placed == part) @ sizes for part in range(3)], axis=-1)
        return np.abs(held / sizes.sum() - SHARES).max(axis=-1)

    traits = (sizes * rng.integers(0, 2, count))[:, None]
    placed = place_groups(sizes, traits, sparse.csr_array((count, count)), SHARES, STAKES, seed)
    assert set(placed) == {0, 1, 2}
    assert worst_miss(placed) <= 0.03 or worst_miss(every).min() > 0.03
