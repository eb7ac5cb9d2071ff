"""Collections drawn from the camera sets, each with splits whose true leak is known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.random import Generator

from benchmarks.camera_sets import Dataset
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.ledger.update import find_cameras
from vericam_assets.sources.source import Folder
from vericam_assets.splitting.doubts import Doubts
from vericam_assets.splitting.fair import fair_split, with_labels
from vericam_assets.splitting.plans import SplitPlan

CLEAN, OURS = "by true camera", "`split`'s own"
# How often each number of cameras is drawn, with even sizes and again with a long tail.
COUNTS = {5: 6, 10: 6, 18: 6, 30: 6, 60: 6, 120: 3, 200: 3, 300: 2}
_FIFTHS = ("train", "train", "train", "val", "test")


@dataclass(frozen=True)
class Draw:
    name: str
    discovery: DiscoveryResult
    # Each usable image's camera.
    truth: dict[str, str]
    seed: int

    @cached_property
    def images(self) -> pl.DataFrame:
        images = with_labels(self.discovery.images, {})
        return images.with_columns(truth=pl.col("image").replace_strict(self.truth))

    def doubts(self) -> Doubts:
        return Doubts(self.images, self.discovery.links, self.discovery.apart)

    @cached_property
    def owners(self) -> np.ndarray:
        """The true camera of each found one, in order of name."""
        owners = self.images.group_by("camera").agg(pl.col("truth").mode().min())
        return owners.sort("camera")["truth"].to_numpy()

    def splits(self) -> Iterator[tuple[str, pl.DataFrame]]:
        """Tables of `image` and `split`, from clean to random."""
        rng = np.random.default_rng([self.seed, len(self.truth)])
        shares = {CLEAN: 0, "a fifth scattered": 0.2, "half scattered": 0.5, "at random": 1}
        tables = {kind: self._dealt("truth", share, rng) for kind, share in shares.items()}
        tables["by found camera"] = self._dealt("camera", 0, rng)
        if self.images["camera"].n_unique() >= 4:
            split = fair_split(self.discovery, SplitPlan.parse(None, None), self.seed, {})
            tables[OURS] = split.table["image", "split"]
        return ((kind, t) for kind, t in tables.items() if {"train", "test"} <= {*t["split"]})

    def _dealt(self, column: str, scattered: float, rng: Generator) -> pl.DataFrame:
        """This share of the groups is split image by image, and the rest stay whole."""
        groups = self.images[column].unique().sort().to_list()
        whole = {str(g): _FIFTHS[place % 5] for place, g in enumerate(rng.permutation(groups))}
        mixed = set(rng.permutation(groups)[: round(scattered * len(groups))])
        parts = [str(rng.choice(_FIFTHS)) if g in mixed else whole[g] for g in self.images[column]]
        return self.images.select("image", split=pl.Series(parts))


def draw(name: str, data: Dataset, images: Sequence[str], seed: int) -> Draw:
    files = data.catalogue.filter(pl.col("image").is_in(images))
    truth = dict(zip(images, data.truth(images), strict=True))
    found = find_cameras(Folder(data.root), files, None, "auto")
    return Draw(name, found, truth, seed)


def draws_of(name: str, data: Dataset, cameras: Sequence[str], start: int) -> Iterator[Draw]:
    """Seeds count from `start`. A set with too few cameras gives all of them, once."""
    for wanted, times in COUNTS.items():
        for seed in range(start, start + times):
            rng = np.random.default_rng([seed, count := min(wanted, len(cameras)), 7])
            yield draw(name, data, data.images_of(rng.permutation(cameras)[:count]), seed)
            chosen = rng.permutation(cameras)[:count].tolist()
            yield draw(name, data, list(_long_tail(data, chosen, seed, rng)), seed)
        if wanted >= len(cameras):
            return


def _long_tail(data: Dataset, cameras: Sequence[str], seed: int, rng: Generator) -> Iterator[str]:
    """Half of the cameras keep three frames. Or each keeps a share, which is mostly small."""
    for place, camera in enumerate(cameras):
        own = rng.permutation(data.images_of([camera])).tolist()
        if seed % 2:
            yield from own[:3] if place % 2 else own
        else:
            yield from own[: max(1, round(len(own) * rng.uniform(0.05, 1) ** 1.5))]
