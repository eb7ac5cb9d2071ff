"""A split that keeps cameras whole, and likely pieces of one camera together."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from vericam_assets.clustering.graph import Labels
from vericam_assets.clustering.groups import connect, renumber
from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.discovery.cameras import DiscoveryResult, fragment_size
from vericam_assets.parameters import METHOD
from vericam_assets.sources.labels import Label
from vericam_assets.sources.partition_names import SPLITS
from vericam_assets.sources.source import MISSING
from vericam_assets.splitting.leakage import Leak, estimate_leak, label_homes
from vericam_assets.splitting.search import FREE, place_groups

_SPLIT = METHOD.splitting
MAX_FOLDS = 100


def title(partition: str | int) -> str:
    return str(partition) if partition in SPLITS else f"fold {partition}"


@dataclass(frozen=True)
class SplitPlan:
    """The partitions to make: a column name, and each value's share of the images."""

    column: str
    shares: Mapping[str | int, float]

    @property
    def stakes(self) -> NDArray:
        """The cost of an image in one partition whose camera is also in another."""
        apart = 1 - np.eye(len(self.shares))
        if self.column == "split":
            # Train is never scored, and val only guides the choice of a model.
            apart[0] = 0
            apart[1:, 1:] *= _SPLIT.val_and_test
        return apart

    @classmethod
    def parse(cls, ratios: str | None, folds: int | None) -> "SplitPlan":
        if folds is not None:
            if ratios is not None:
                raise VeriCamError("Give ratios or folds, not both.")
            if not 2 <= folds <= MAX_FOLDS:
                raise VeriCamError(f"There can be 2 to {MAX_FOLDS} folds, not {folds}.")
            return cls("fold", dict.fromkeys(range(folds), 1 / folds))
        try:
            parts = [float(part) for part in re.split(r"[/:,]", ratios or "60/20/20")]
        except ValueError:
            parts = []
        if len(parts) == 2:
            parts.insert(1, 0)
        total = sum(parts)
        valid = len(parts) == 3 and min(parts) >= 0 and 0 < parts[0] < total
        if not valid or not any(math.isclose(total, whole, rel_tol=0.011) for whole in (1, 100)):
            raise VeriCamError(
                f"Cannot read the ratios {ratios!r}. Give train/val/test or train/test, adding up "
                "to 100, such as 70/15/15 or 80/20."
            )
        return cls("split", {name: n / total for name, n in zip(SPLITS, parts, strict=True) if n})


@dataclass(frozen=True)
class FairSplit:
    plan: SplitPlan
    # The images found, with `camera`, any given `label` and `category`, and the plan's column.
    images: pl.DataFrame
    # For val and test against train, or for each fold against the others.
    leaks: dict[str | int, Leak]
    # Images in no partition, and labels without an image: `image`, `reason`.
    skipped: pl.DataFrame
    # Whether it extends an earlier split.
    lasting: bool = False

    @property
    def table(self) -> pl.DataFrame:
        classes = [pl.col("category").alias("class")] if self.images["category"].count() else []
        return self.images.select("image", "camera", self.plan.column, *classes)

    def part(self, name: str | int) -> pl.DataFrame:
        return self.images.filter(pl.col(self.plan.column) == name)

    @property
    def notes(self) -> list[str]:
        """Labels that found no image or that the pictures contradict, and shares that the cameras'
        sizes did not allow.
        """
        absent = self.skipped.filter(reason=MISSING)["image"]
        lost = [f"The labels name images that are missing: {some(absent)}."] if len(absent) else []
        if len(shared := label_homes(self.images).filter("shared").sort("view", "label")):
            example = some(shared.filter(view=shared["view"][0])["label"], 3)
            lost.append(
                f"Labelled cameras that look like another: {len(shared):,}, such as {example}. The "
                "leak counts those that the split parts as one camera."
            )
        if tied := _tied(self.images):
            lost.append(
                f"Cameras whose files have the same serial number were kept together: {some(tied)}."
            )
        largest = self.images["camera"].value_counts(sort=True)["count"][0] / self.images.height
        also = "published images stay put, " if self.lasting else ""
        return lost + [
            f"{title(name)} has {actual:.1%} of the images, not {share:.0%}, because {also}"
            f"cameras stay whole and the largest holds {largest:.0%}."
            for name, share in self.plan.shares.items()
            if abs((actual := self.part(name).height / self.images.height) - share)
            > _SPLIT.tolerance
        ]


def fair_split(
    discovery: DiscoveryResult, plan: SplitPlan, seed: int, labels: Mapping[str, Label]
) -> FairSplit:
    """A split from scratch."""
    images = with_labels(discovery.images.sort("content", "image"), labels)
    images = images.with_columns(
        camera=pl.coalesce("label", "camera"), home=pl.lit(None, pl.String)
    )
    if (count := _inseparable(images).max() + 1) < len(plan.shares):
        as_one = ", counting those with one serial number as one" if _tied(images) else ""
        raise VeriCamError(
            f"Too few cameras to split: {discovery.root} has {count}{as_one}, and "
            f"{len(plan.shares)} partitions need one each. No split of it can test on unseen "
            "cameras."
        )
    placed = place_cameras(images, discovery.links, plan, seed)
    return judge_split(discovery, plan, images.drop("home").with_columns(placed), labels)


def place_cameras(
    pieces: pl.DataFrame, links: pl.DataFrame, plan: SplitPlan, seed: int
) -> pl.Series:
    """Each row's partition. A camera that has a `home` stays there.

    Rows are images in order of content, with their labels. One without `image` stands for a view
    whose files are gone, and has no weight.
    """
    names = pl.Series(plan.column, list(plan.shares))
    groups, present = _inseparable(pieces), pieces["image"].is_not_null().to_numpy()
    fixed = np.full(groups.max() + 1, FREE)
    homes = (
        pieces["home"].replace_strict(names.cast(str), range(len(names)), default=FREE).to_numpy()
    )
    # Cameras of one device may have been placed apart. A new one joins the first of them.
    settled = np.flatnonzero(homes != FREE)
    settled = settled[np.argsort(-homes[settled], kind="stable")]
    fixed[groups[settled]] = homes[settled]
    sizes, traits = np.bincount(groups, present), _traits(pieces.filter(present), groups[present])
    traits = np.pad(traits, ((0, len(sizes) - len(traits)), (0, 0)))
    shares, between = np.array(list(plan.shares.values())), _links(links, pieces, groups)
    placed = place_groups(sizes, traits, between, shares, plan.stakes, seed, fixed)[groups]
    return names[np.where(homes == FREE, placed, homes)]


def judge_split(
    discovery: DiscoveryResult, plan: SplitPlan, images: pl.DataFrame, labels: Mapping[str, Label]
) -> FairSplit:
    """`images` are the discovery's, with their labels and the plan's column."""
    images = images.sort("image")
    part = pl.col(plan.column)
    leaks = {}
    for name in plan.shares:
        held = images.filter(part == name)
        others = images.filter(part == "train" if plan.column == "split" else part != name)
        if name != "train" and len(held) and len(others):
            leaks[name] = estimate_leak(discovery, others, held, ours=True)
    absent = sorted(labels.keys() - set(discovery.catalogue["image"]))
    missing = pl.DataFrame({"image": absent}, {"image": pl.String}).with_columns(
        reason=pl.lit(MISSING)
    )
    return FairSplit(plan, images, leaks, discovery.skipped.vstack(missing))


def with_labels(images: pl.DataFrame, labels: Mapping[str, Label]) -> pl.DataFrame:
    unknown = Label()
    given = [labels.get(image, unknown) for image in images["image"]]
    return images.with_columns(
        label=pl.Series([label.camera for label in given], dtype=pl.String),
        category=pl.Series([label.category for label in given], dtype=pl.String),
    )


def _tied(images: pl.DataFrame) -> list[str]:
    """The cameras that share their device with another."""
    named = images.select("camera", "device").drop_nulls().unique()
    return named.filter(pl.col("device").is_duplicated())["camera"].unique().sort().to_list()


def _inseparable(images: pl.DataFrame) -> Labels:
    """Cameras, joined where one device took both, or the labels give one file to two of them."""
    cameras = renumber(images["camera"])
    table = images.select("content", "device").with_columns(camera=cameras)
    ties = [
        table.drop_nulls(tie).select("camera", other=pl.first("camera").over(tie))
        for tie in ("content", "device")
    ]
    return connect(cameras.max() + 1, *pl.concat(ties).unique().get_columns())[cameras]


def _traits(images: pl.DataFrame, groups: Labels) -> NDArray:
    """For each group, its images that are dark, darker than most, in a fragment, and of each class.

    Fragments are often odd frames. They leak least when held out, which would make test too hard.
    """
    daylight = images["daylight"].to_numpy()
    columns = [
        daylight < level for level in (_SPLIT.dark_below, *np.quantile(daylight, [1 / 3, 2 / 3]))
    ]
    columns.append(np.bincount(groups)[groups] <= fragment_size(groups))
    classes = images["category"].drop_nulls().unique().sort()
    columns += [images["category"].eq_missing(name).to_numpy() for name in classes]
    return np.column_stack([np.bincount(groups, column) for column in columns])


def _links(links: pl.DataFrame, images: pl.DataFrame, groups: Labels) -> sparse.csr_array:
    """Between two groups: how likely they are to be one camera, with turns out of sight."""
    # Labelled cameras are taken to differ, unless a few of them look like one.
    alike = label_homes(images).filter(pl.len().over("view").is_between(2, _SPLIT.few_alike))[
        "label"
    ]
    pieces = (
        images.with_columns(group=groups)
        .group_by("view", "group")
        .agg(open=pl.col("label").is_in(alike.implode()).fill_null(True).any())
    )
    # Two groups in one view are there because labels or their neighbours parted them.
    itself = pieces.select(first="view", second="view", probability=0.5).unique()
    ends = (("first", "second"), ("second", "first"))
    pairs = (
        pl.concat(
            [*(links.select(first=a, second=b, probability="affinity") for a, b in ends), itself]
        )
        .join(pieces.filter("open"), left_on="first", right_on="view")
        .join(pieces, left_on="second", right_on="view", suffix="_2")
        .filter(pl.col("group") != pl.col("group_2"))
        .group_by(a=pl.min_horizontal("group", "group_2"), b=pl.max_horizontal("group", "group_2"))
        .agg(pl.col("probability").max())
    )
    a, b, probability = (pairs[column].to_numpy() for column in ("a", "b", "probability"))
    half = sparse.csr_array((probability, (a, b)), shape=(groups.max() + 1,) * 2)
    return (half + half.T).tocsr()
