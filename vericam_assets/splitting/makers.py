"""What a split shows of how it was made, which decides whether it parts pieces that we cannot see.

One that was made by device keeps every piece with its camera, unless it scatters the camera's
images. One that was made by looks, as ours is, knows no more than we do. The first parts cameras
that we joined by mistake, and any look-alikes. The second tends to keep both together.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, logsumexp, xlog1py, xlogy

from vericam_assets.clustering.graph import Labels
from vericam_assets.parameters import METHOD
from vericam_assets.splitting.doubts import Doubts

_LEAK = METHOD.leak
# A split is ranked among so many others, by so many pairs of cameras.
_SPLITS, _PAIRS = 1000, 300


class Maker(NamedTuple):
    # The probability that the split was made by looks.
    by_looks: float
    # For each cell, if it was made by device: the probability that its camera was scattered.
    scattered: NDArray


def infer_maker(doubts: Doubts, counts: NDArray, stakes: NDArray) -> Maker:
    """`counts` has each cell's photos in each partition, and `stakes` are as in a plan."""
    sizes, home = counts.sum(axis=1), counts.argmax(axis=1)
    shares, whole = counts.sum(axis=0) / sizes.sum(), np.count_nonzero(counts, axis=1) == 1
    scattered = _scattered(sizes, shares, home, whole)
    by_chance = 1 - shares @ shares

    # Of each camera: one link for each further view, and the cell that stands for it.
    inside, joined = _spanning_links(doubts)
    cells, order = np.zeros(len(doubts), np.int64), np.argsort(sizes, kind="stable")
    cells[doubts.cells["number"].to_numpy()[order]] = order
    telling = doubts.probabilities > _LEAK.telling_above
    between, alike = cells[doubts.pairs[telling]], doubts.probabilities[telling]

    def log_likelihood(pairs: Labels, parted: NDArray) -> NDArray:
        cut = home[pairs[:, 0]] != home[pairs[:, 1]]
        each = xlogy(cut, by_chance * parted) + xlog1py(~cut, -by_chance * parted)
        return np.asarray(each[..., whole[pairs].all(axis=1)].sum(axis=-1))

    def by_device(pairs: Labels, one: NDArray) -> NDArray:
        return log_likelihood(pairs, 1 - one * (1 - scattered[pairs].mean(axis=1)))

    dividing, weights = np.array(_LEAK.dividing).T
    care = np.array(_LEAK.care)[:, None]
    within = logsumexp(log_likelihood(inside, np.outer(dividing, joined > 0)), b=weights)
    careful = logsumexp(log_likelihood(between, 1 / (1 + care * alike)), b=1 / len(care))
    # A search leaves a cost that chance seldom does. Its rank is uniform if there was none.
    frames = np.bincount(doubts.cells["number"].to_numpy(), sizes)
    rank, power = _rank_of_cost(doubts, frames, home[cells], stakes), _LEAK.searched
    searched = np.log(power * rank ** (power - 1))
    across = np.logaddexp(careful - by_device(between, alike), searched) - np.log(2)
    prior = _LEAK.by_looks[int((~whole & (sizes > 0)).any())]
    return Maker(float(expit(prior + within - by_device(inside, joined) + across)), scattered)


def _rank_of_cost(doubts: Doubts, sizes: NDArray, homes: Labels, stakes: NDArray) -> float:
    """The share of splits by device that would seem to leak no more than this one does."""
    weights = doubts.probabilities * sizes[doubts.pairs].sum(axis=1)
    weighty = np.argsort(-weights, kind="stable")[:_PAIRS]
    cameras, pairs = np.unique(doubts.pairs[weighty], return_inverse=True)
    (first, second), alike = pairs.reshape(-1, 2).T, doubts.probabilities[weighty]
    rng = np.random.default_rng(0)
    shares = np.bincount(homes, sizes, len(stakes)) / sizes.sum()
    dealt = rng.choice(len(stakes), (_SPLITS, len(cameras)), p=shares)
    split, pair = np.nonzero(rng.random((_SPLITS, len(alike))) < alike)
    dealt[split, second[pair]] = dealt[split, first[pair]]
    placed, sizes = np.vstack([homes[cameras], dealt]), sizes[cameras]
    costs = stakes[placed[:, first], placed[:, second]] @ (alike * sizes[first])
    costs += stakes[placed[:, second], placed[:, first]] @ (alike * sizes[second])
    return float(np.mean(costs <= costs[0] + 1e-9))


def _scattered(sizes: NDArray, shares: NDArray, home: Labels, whole: NDArray) -> NDArray:
    """Scattering seldom leaves a view in one partition, unless it has few images."""
    divided = np.count_nonzero(~whole & (sizes > 0))
    dividable = np.sum(1 - (shares ** sizes.clip(1)[:, None]).sum(axis=1))
    share = min(divided / max(dividable, 1), _LEAK.most_scattered)
    by_luck = share * shares[home] ** (sizes.clip(1) - 1)
    scattered = np.where(whole, by_luck / (by_luck + 1 - share), 1)
    return np.asarray(scattered.clip(_LEAK.slips))


def _spanning_links(doubts: Doubts) -> tuple[Labels, NDArray]:
    """The likeliest links that hold each camera's cells together, and their probabilities."""
    pairs, count = doubts.inside["cell", "other"].to_numpy(), doubts.cells.height
    probability = doubts.inside["probability"].to_numpy().clip(*_LEAK.joined)
    probability[doubts.cells["pinned"].to_numpy()[pairs].all(axis=1)] = _LEAK.joined[1]
    graph = sparse.csr_array((-probability, pairs.T.astype(np.int32)), shape=(count, count))
    tree = sparse.csgraph.minimum_spanning_tree(graph).tocoo()
    return np.column_stack(tree.coords), -tree.data
