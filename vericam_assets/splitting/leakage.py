"""Estimate how many held-out images have their camera in train, whoever made the split."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vericam_assets.clustering.graph import Labels
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.parameters import METHOD
from vericam_assets.sources.partition_names import SPLITS
from vericam_assets.splitting.doubts import Doubts
from vericam_assets.splitting.makers import Maker, infer_maker
from vericam_assets.splitting.matches import Matches
from vericam_assets.splitting.plans import SplitPlan
from vericam_assets.splitting.ties import tied_to

_LEAK = METHOD.leak
# The upper bound is a quantile of so many simulated leaks, in which so many cameras vary.
_DRAWS, _VARIED = 1000, 200


@dataclass(frozen=True)
class Leak:
    """Shares of the held-out images, from 0 to 1."""

    estimate: float
    upper: float
    # The part of the estimate whose view or camera was found in train.
    visible: float
    images: int
    matches: Matches = field(repr=False, compare=False)

    @property
    def hidden(self) -> float:
        """The allowance for cameras that were found in pieces."""
        return self.estimate - self.visible

    @property
    def per_image(self) -> pl.DataFrame:
        """`image`, `leak_probability`, `leaks`, and the nearest `train_image`."""
        return self.matches.per_image

    @property
    def evidence(self) -> pl.DataFrame:
        """Each held-out view, likeliest first: `image`, `train_image`, `images`, `chance`."""
        return self.matches.per_view


class Estimator:
    """For one split. `images` are the discovery's, with any `label` and `part` of each."""

    def __init__(self, discovery: DiscoveryResult, images: pl.DataFrame) -> None:
        self._discovery = discovery
        self.doubts = doubts = Doubts(images, discovery.links, discovery.apart)
        cells = doubts.cells.select("view", "camera").with_row_index("cell")
        self._images = images.drop_nulls("part").join(
            cells, on=["view", "camera"], maintain_order="left"
        )
        self.parts: set[str] = set(self._images["part"].unique())
        self._views, self._cameras = (doubts.cells[name].to_numpy() for name in ("view", "number"))

    @cached_property
    def _maker(self) -> Maker:
        usual = "train" in self.parts and self.parts <= {*SPLITS}
        names = sorted(self.parts, key=lambda name: SPLITS.index(name) if usual else name)
        plan = SplitPlan("split" if usual else "fold", dict.fromkeys(names, 1 / len(names)))
        # The copies of a photo are one throw of the dice.
        cells, parts, photos = (
            self._images.group_by("cell", "part")
            .agg(count=pl.coalesce("photo", "content").n_unique())
            .with_columns(
                pl.col("part").replace_strict(names, range(len(names)), return_dtype=pl.UInt32)
            )
            .to_numpy()
            .T
        )
        counts = np.zeros((len(self._views), len(names)))
        counts[cells, parts] = photos
        return infer_maker(self.doubts, counts, plan.stakes)

    def leak(self, part: str, training: Collection[str]) -> Leak:
        """Into one partition, from these others."""
        held = self._images.filter(part=part)
        train = self._images.filter(pl.col("part").is_in(list(training)))
        cells, count = held["cell"].to_numpy(), len(self._views)
        trained = np.bincount(train["cell"], minlength=count) > 0
        found = np.bincount(self._cameras, trained) > 0
        shared, joined = self._shared(trained, train), self._joined(trained, found)
        rates = self.doubts.rates_among(found)[self._cameras]
        by_looks, scattered = self._maker

        def probabilities(at: Labels, parted: NDArray, factor: NDArray | float = 1) -> NDArray:
            """Where a split parts this share of the pieces that a blind one would."""
            odds = joined[at] / (1 - joined[at]) * np.maximum(parted, _LEAK.joined_slips)
            odds = odds + parted * np.expm1((factor * rates[at]).clip(max=30))
            return np.asarray(1 - (1 - shared[at]) / (1 + odds))

        every, sure = np.arange(count), tied_to(held, train).to_numpy()
        by_cell = by_looks * probabilities(every, np.ones(count))
        by_cell += (1 - by_looks) * probabilities(every, scattered)
        each = np.where(sure, 1, by_cell[cells])
        visible = np.mean(each * (sure | ((shared > 0) | (joined > 0))[cells]))

        # A camera leaks as a whole, so a split with few of them is known less well.
        sizes = np.bincount(cells[~sure], minlength=count)
        varied = np.argsort(-sizes * np.sqrt(by_cell * (1 - by_cell).clip(0)), kind="stable")
        varied, steady = np.split(varied[sizes[varied] > 0], [_VARIED])
        rng = np.random.default_rng(0)
        blind = rng.random((_DRAWS, 1)) < by_looks
        factors = rng.lognormal(-(_LEAK.spread**2) / 2, _LEAK.spread, (_DRAWS, 1))
        factors *= 1 + _LEAK.unknown * self.doubts.unseen / len(self.doubts) ** 0.5
        likely = probabilities(varied, np.where(blind, 1, scattered[varied]), factors)
        cameras = np.unique(self._cameras[varied], return_inverse=True)[1]
        leaking = (rng.random((_DRAWS, _VARIED))[:, cameras] < likely) @ sizes[varied]
        # The other cells rise and fall with these.
        scale = likely @ sizes[varied] / max(by_cell[varied] @ sizes[varied], 1e-9)
        leaking = leaking + sure.sum() + scale * (by_cell[steady] @ sizes[steady])
        upper = max(np.quantile(leaking, _LEAK.bound) / len(each), each.mean())
        upper = min(upper + _LEAK.traceless * self._open_share(held, train), 1)

        matches = Matches(held.with_columns(probability=each), train, self.doubts, self._discovery)
        return Leak(float(each.mean()), float(upper), float(visible), len(each), matches)

    def _shared(self, trained: NDArray[np.bool_], train: pl.DataFrame) -> NDArray:
        """For each cell, the probability that it leaks because its view is in train.

        That is certain, unless the user gave the frames there to another camera. Labels count as
        far as they can be trusted, and not at all if two of them are mostly one view.
        """
        doubts, shared = self.doubts, trained.astype(float)
        cells = doubts.cells.with_row_index("cell").with_columns(trained=trained)
        alike = doubts.homes.filter("shared")
        homes = alike.filter(pl.col("label").is_in(train["label"].implode()))["view"]
        against = alike.filter(pl.col("view").is_in(homes.implode()))["label"]
        # A few cells stand for all, where each photo has a label of its own.
        there = cells.filter("trained").sort("labelled").group_by("view").head(3)
        pairs = cells.filter(~pl.col("trained")).join(there, on="view")
        trusted = (
            pairs["labelled"] & pairs["labelled_right"] & ~pairs["camera"].is_in(against.implode())
        )
        apart = doubts.are_apart(pairs["number", "number_right"].to_numpy())
        np.maximum.at(
            shared, pairs["cell"].to_numpy(), np.where(trusted, doubts.distrust, 1) * ~apart
        )
        pinned = doubts.cells["pinned"].to_numpy()
        shared[pinned & np.isin(self._cameras, self._cameras[pinned & trained])] = 1
        return shared

    def _joined(self, trained: NDArray[np.bool_], found: NDArray[np.bool_]) -> NDArray:
        """For each cell, the probability of the link by which its camera was found in train."""
        pairs, best = self.doubts.inside["cell", "other"].to_numpy(), np.zeros(len(found))
        across = trained[pairs].sum(axis=1) == 1
        links = self.doubts.inside["probability"].to_numpy()
        np.maximum.at(best, self._cameras[pairs[across, 0]], links[across])
        return np.asarray((found * best.clip(*_LEAK.joined))[self._cameras])

    def _open_share(self, held: pl.DataFrame, train: pl.DataFrame) -> float:
        """Of the pairs of a held-out and a train image, those that no trusted labels settle."""
        labelled = np.prod([side["label"].count() / len(side) for side in (held, train)])
        return float(1 - labelled * (1 - self.doubts.distrust))
