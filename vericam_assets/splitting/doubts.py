"""The probability that two of the cameras that were found are one.

A camera that turns to another street, or changes past recognition at night, is found in pieces.
Which two pieces belong together is hard to see. Whether a camera is whole is easier. So that is
estimated first, and each camera's doubt is then shared out among its likely partners.
"""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import logit

from vericam_assets.clustering.graph import Labels
from vericam_assets.discovery.tight_groups import device_numbers, two_devices
from vericam_assets.parameters import METHOD

_DOUBT = METHOD.doubts
PAIR_TERMS = ("link's log-odds", "kinship", "constant")
CAMERA_TERMS = ("log resemblance", "range of light", "log views per frame", "constant")
_ROUNDS = 12


def label_homes(images: pl.DataFrame) -> pl.DataFrame:
    """Each `label`, the `view` with most of its `images`, and whether another label `shared` it."""
    return (
        images.drop_nulls("label")
        .group_by("label")
        .agg(pl.col("view").mode().min(), images=pl.len())
        .with_columns(shared=pl.col("view").is_duplicated())
    )


class Doubts:
    """Cameras are numbered in order of name.

    A rate is a number of pieces to expect. At a rate of r, there is any with probability 1 - e^-r.
    """

    def __init__(self, images: pl.DataFrame, links: pl.DataFrame, apart: pl.DataFrame) -> None:
        """All three are as in a discovery result. The images have their `label` too."""
        # The light of an augmented copy is not the camera's.
        light = pl.col("daylight").filter(pl.col("copy_of").is_null())
        # A cell is the part of a view that one camera has. Only the user divides a view.
        self.cells = (
            images.group_by("view", "camera")
            .agg(
                pl.max("device"),
                frames=pl.n_unique("content"),
                darkest=light.min(),
                lightest=light.max(),
                labelled=pl.col("label").is_not_null().any(),
                pinned=(pl.col("pinned") | pl.col("label").is_not_null()).any(),
            )
            .sort("view", "frames", "camera", descending=[False, True, False])
            .with_columns(number=pl.col("camera").rank("dense").cast(pl.Int64) - 1)
        )
        self.cameras = (
            self.cells.group_by("camera")
            .agg(
                pl.sum("frames"),
                pl.max("device"),
                pl.any("labelled"),
                views=pl.len(),
                light=(pl.max("lightest") - pl.min("darkest")).fill_null(0),
            )
            .sort("camera")
        )
        self.homes = label_homes(images)
        apart = apart.filter(pl.all_horizontal(pl.all().is_in(self.cameras["camera"].implode())))
        self._apart = np.column_stack([self.numbers(end) for end in apart])
        self.inside, self._between = self._sorted_out(links)
        self.pairs: Labels = self._between["a", "b"].to_numpy()
        # For each pair, the view of each that is most like the other.
        self.views: Labels = self._between["first", "second"].to_numpy()

    def __len__(self) -> int:
        return self.cameras.height

    def numbers(self, cameras: pl.Series) -> Labels:
        return self.cameras["camera"].search_sorted(cameras).to_numpy().astype(np.int64)

    def _sorted_out(self, links: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The links inside cameras, by `cell`, and the best evidence for each pair of cameras."""
        views, numbers = (self.cells[name].to_numpy() for name in ("view", "number"))
        links = links.filter(pl.all_horizontal(pl.col("first", "second").is_in(views.tolist())))
        cells = np.searchsorted(views, links["first", "second"].to_numpy())
        ends = np.sort(numbers[cells])
        devices = device_numbers(self.cameras["device"])
        links = links.with_columns(a=ends[:, 0], b=ends[:, 1], cell=cells[:, 0], other=cells[:, 1])
        flipped = pl.Series(numbers[cells[:, 0]] > numbers[cells[:, 1]])
        links = links.with_columns(
            first=pl.when(flipped).then("second").otherwise("first"),
            second=pl.when(flipped).then("first").otherwise("second"),
        )
        inside, excluded = ends[:, 0] == ends[:, 1], two_devices(*devices[ends].T)
        between = (
            links.filter(~inside & ~excluded)
            .group_by("a", "b")
            .agg(
                pl.col("first", "second").get(pl.col("probability").arg_max()),
                pl.max("probability"),
                pl.max("kinship").fill_null(_DOUBT.unknown_kinship),
            )
        )
        return links.filter(inside)["cell", "other", "probability"], between.sort("a", "b")

    @cached_property
    def unseen(self) -> float:
        """How much each camera resembles pieces that nothing points to.

        That follows the share of cameras that were seen to turn or change, and have several views.
        """
        turned, among = (int((self.cameras[name] > 1).sum()) for name in ("views", "frames"))
        share = (turned + _DOUBT.turn_prior[0]) / (among + _DOUBT.turn_prior[1])
        return _DOUBT.out_of_sight * share**2

    @cached_property
    def distrust(self) -> float:
        """The share of labelled images whose labels the pictures contradict."""
        homes = self.homes
        return float(np.average(homes["shared"], weights=homes["images"])) if len(homes) else 0

    def pair_terms(self) -> NDArray:
        odds = logit(self._between["probability"].to_numpy().clip(*_DOUBT.probability))
        kinship = self._between["kinship"].to_numpy().clip(*_DOUBT.kinship)
        return np.column_stack([odds, kinship, np.ones(len(odds))])

    @cached_property
    def _resemblance(self) -> NDArray:
        return np.asarray(np.exp(self.pair_terms() @ _DOUBT.pair_log_odds) * self._one_device)

    @cached_property
    def _one_device(self) -> NDArray:
        """Less for a pair of which only one has a serial number. Two that differ are no pair."""
        known = self.cameras["device"].is_not_null().to_numpy()[self.pairs]
        return np.where(known[:, 0] == known[:, 1], 1, _DOUBT.serial_lost)

    @cached_property
    def _open(self) -> NDArray:
        """Less for a camera whose serial number no other has."""
        devices = self.cameras["device"]
        return np.where(devices.is_unique() & devices.is_not_null(), _DOUBT.serial_lost, 1)

    def _totals(self, values: NDArray) -> NDArray:
        """For each camera, over its pairs."""
        return np.bincount(self.pairs.ravel(), values.repeat(2), len(self))

    def camera_terms(self) -> NDArray:
        """A camera that has been seen in all kinds of light has no piece by night elsewhere."""
        resemblance = self._totals(self._resemblance) + self.unseen * self._open
        light = self.cameras["light"].to_numpy().clip(max=_DOUBT.light)
        views, frames = self.cameras["views", "frames"].to_numpy().T
        restless = (views / frames.clip(max=_DOUBT.frames)).clip(max=1)
        terms = np.log(resemblance), light, np.log(restless), 1
        return np.column_stack(np.broadcast_arrays(*terms))

    @cached_property
    def own_rates(self) -> NDArray:
        """Of each camera's other pieces, by the pictures alone."""
        return np.asarray(np.logaddexp(0, self.camera_terms() @ _DOUBT.camera_log_odds))

    @cached_property
    def _shared_out(self) -> tuple[NDArray, NDArray]:
        """The rate of each pair, and of each camera's pieces among those that it has no link to.

        A piece that shows another street still has the same kind of device and place, so kinship
        says where to look for it. Sinkhorn's iteration makes each camera's rates add up to its own.
        """
        kinship = np.exp(self.pair_terms()[:, 1].clip(max=_DOUBT.kindred)) * self._one_device
        unlinked = (len(self) - 1 - self._totals(np.ones(len(kinship)))) * np.exp(_DOUBT.unlinked)
        unlinked = unlinked * self._open
        unit = self.unseen / max(np.mean(self._totals(kinship) + unlinked), 1e-9)
        linked, scales = self._resemblance + unit * kinship, np.ones(len(self))
        first, second = self.pairs.T
        for _ in range(_ROUNDS):
            totals = self._totals(linked * scales[first] * scales[second])
            totals = totals + unit * unlinked * scales * scales.mean()
            scales *= np.sqrt(self.own_rates / totals.clip(1e-9)).clip(max=10)
        return linked * scales[first] * scales[second], unit * unlinked * scales * scales.mean()

    def are_apart(self, pairs: Labels) -> NDArray[np.bool_]:
        """Whether the user has said that they are two."""
        asked, said = (np.sort(each) @ [len(self), 1] for each in (pairs, self._apart))
        return np.isin(asked, said)

    @cached_property
    def rates(self) -> NDArray:
        """Of each pair being one camera. Labels part two as far as they can be trusted."""
        labelled = self.cameras["labelled"].to_numpy()[self.pairs].all(axis=1)
        trusted = np.where(labelled, self.distrust, 1) * ~self.are_apart(self.pairs)
        return np.asarray(trusted * self._shared_out[0])

    @cached_property
    def probabilities(self) -> NDArray:
        return np.asarray(-np.expm1(-self.rates))

    def out_of_sight(self, among: NDArray[np.bool_]) -> NDArray:
        """Each camera's rate of pieces that nothing points to, `among` these other cameras."""
        rates = self._shared_out[1]
        labelled, there = self.cameras["labelled"].to_numpy(), rates * among
        trust = (1 - self.distrust) * labelled
        others = there.sum() - there - trust * (there @ labelled - there)
        return np.asarray(rates * others.clip(0) / np.maximum(rates.sum() - rates, 1e-12))

    def rates_among(self, among: NDArray[np.bool_]) -> NDArray:
        """Each camera's rate of pieces `among` these other cameras."""
        linked = self.rates[:, None] * among[self.pairs[:, ::-1]]
        return np.bincount(self.pairs.ravel(), linked.ravel(), len(self)) + self.out_of_sight(among)
