from itertools import product

import numpy as np
import pytest
from scipy import sparse

from vericam_assets.splitting.search import place_groups

SHARES = np.array([0.6, 0.2, 0.2])


@pytest.mark.parametrize("seed", range(5))
def test_annealing_matches_trying_every_split(seed):
    rng = np.random.default_rng(seed)
    links = np.triu(rng.random((10, 10)) ** 4, 1)
    every = np.array(list(product(range(3), repeat=10)))
    balanced = every[((every == 1).sum(1) == 2) & ((every == 2).sum(1) == 2)]
    crossing = ((balanced[:, :, None] != balanced[:, None, :]) * links).sum(axis=(1, 2))
    placed = place_groups(
        np.full(10, 5), np.zeros((10, 0)), sparse.csr_array(links + links.T), SHARES, seed
    )
    assert np.bincount(placed).tolist() == [6, 2, 2]
    assert (np.not_equal.outer(placed, placed) * links).sum() == pytest.approx(crossing.min())


@pytest.mark.parametrize("seed", range(25))
def test_shares_are_met_whenever_the_sizes_allow(seed):
    rng = np.random.default_rng(seed)
    sizes = np.ceil(rng.lognormal(3, 1, count := int(rng.integers(3, 10))))
    every = np.array(list(product(range(3), repeat=count)))

    def worst_miss(placed):
        held = np.stack([(placed == part) @ sizes for part in range(3)], axis=-1)
        return np.abs(held / sizes.sum() - SHARES).max(axis=-1)

    traits = (sizes * rng.integers(0, 2, count))[:, None]
    placed = place_groups(sizes, traits, sparse.csr_array((count, count)), SHARES, seed)
    assert set(placed) == {0, 1, 2}
    assert worst_miss(placed) <= 0.03 or worst_miss(every).min() > 0.03
