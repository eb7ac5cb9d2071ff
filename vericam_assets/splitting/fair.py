"""A split that keeps cameras whole, and likely pieces of one camera together."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from vericam_assets.clustering.graph import Labels, nearest
from vericam_assets.clustering.groups import connect, group_means, renumber
from vericam_assets.datasets.inspection import MISSING
from vericam_assets.datasets.labels import Label
from vericam_assets.datasets.partitions import SPLITS
from vericam_assets.discovery.cameras import Survey, fragment_size
from vericam_assets.errors import VeriCamError, some
from vericam_assets.splitting.leakage import Leak, estimate_leak, label_homes
from vericam_assets.splitting.search import TOLERANCE, place_groups

MAX_FOLDS = 100
DARK_BELOW = 0.3
_VAL_AND_TEST = 0.5
# More labels than this in one view are not look-alike cameras, but name something else.
_FEW_ALIKE = 4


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
            apart[1:, 1:] *= _VAL_AND_TEST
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
    # The survey's images, with `camera`, any given `label` and `category`, and the plan's column.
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

    def title(self, name: str | int) -> str:
        return name if isinstance(name, str) else f"fold {name}"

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
        largest = self.images["camera"].value_counts(sort=True)["count"][0] / self.images.height
        also = "published images stay put, " if self.lasting else ""
        return lost + [
            f"{self.title(name)} has {actual:.1%} of the images, not {share:.0%}, because {also}"
            f"cameras stay whole and the largest holds {largest:.0%}."
            for name, share in self.plan.shares.items()
            if abs((actual := self.part(name).height / self.images.height) - share) > TOLERANCE
        ]


def fair_split(
    survey: Survey, plan: SplitPlan, seed: int, labels: Mapping[str, Label]
) -> FairSplit:
    images = _name_after_labels(survey, with_labels(survey.images.sort("content", "image"), labels))
    groups = inseparable(images)
    require_enough_cameras(survey.root, groups.max() + 1, plan)
    shares = np.array(list(plan.shares.values()))
    links = group_links(survey.links, images, groups)
    traits = group_traits(images, groups)
    placed = place_groups(np.bincount(groups), traits, links, shares, plan.stakes, seed)
    images = images.with_columns(pl.Series(plan.column, list(plan.shares))[placed[groups]])
    return judge_split(survey, plan, images, labels)


def require_enough_cameras(root: Path, count: int, plan: SplitPlan) -> None:
    if count < len(plan.shares):
        raise VeriCamError(
            f"Too few cameras to split: {root} has {count}, and {len(plan.shares)} "
            "partitions need one each. No split of it can test on unseen cameras."
        )


def judge_split(
    survey: Survey, plan: SplitPlan, images: pl.DataFrame, labels: Mapping[str, Label]
) -> FairSplit:
    """`images` are the survey's, with their labels and the plan's column."""
    images = images.sort("image")
    part = pl.col(plan.column)
    leaks = {}
    for name in plan.shares:
        held = images.filter(part == name)
        others = images.filter(part == "train" if plan.column == "split" else part != name)
        if name != "train" and len(held) and len(others):
            leaks[name] = estimate_leak(survey, others, held, ours=True)
    absent = sorted(labels.keys() - set(survey.catalogue["image"]))
    missing = pl.DataFrame({"image": absent}, {"image": pl.String}).with_columns(
        reason=pl.lit(MISSING)
    )
    return FairSplit(plan, images, leaks, survey.skipped.vstack(missing))


def with_labels(images: pl.DataFrame, labels: Mapping[str, Label]) -> pl.DataFrame:
    unknown = Label()
    given = [labels.get(image, unknown) for image in images["image"]]
    return images.with_columns(
        label=pl.Series([label.camera for label in given], dtype=pl.String),
        category=pl.Series([label.category for label in given], dtype=pl.String),
    )


def _name_after_labels(survey: Survey, images: pl.DataFrame) -> pl.DataFrame:
    """Given cameras stand. An image without one joins the nearest that was found with it."""
    copy = pl.col("label").drop_nulls().first().over("content")
    cameras = images.select(pl.coalesce("label", copy)).to_series().to_numpy().copy()
    taken = set(cameras)
    for (name,), found in images.with_row_index("at").group_by("camera"):
        at, rows = found["at"].to_numpy(), found["row"].to_numpy()
        known = np.array([camera is not None for camera in cameras[at]])
        if not known.any():
            while name in taken:
                name = f"new-{name}"
            cameras[at] = name
        elif not known.all():
            names, classes = np.unique(cameras[at[known]], return_inverse=True)
            means = group_means(survey.vectors, classes, rows[known])
            closest, _ = nearest(survey.vectors[rows[~known]], means, 1)
            cameras[at[~known]] = names[closest[:, 0]]
    return images.with_columns(camera=pl.Series(cameras.tolist(), dtype=pl.String))


def inseparable(images: pl.DataFrame) -> Labels:
    """Cameras, joined where the labels give one file to two of them. Copies are adjacent."""
    cameras, contents = renumber(images["camera"]), images["content"]
    copies = (contents[1:] == contents[:-1]).arg_true().to_numpy()
    return connect(cameras.max() + 1, cameras[copies], cameras[copies + 1])[cameras]


def group_traits(images: pl.DataFrame, groups: Labels) -> NDArray:
    """For each group, its images that are dark, darker than most, in a fragment, and of each class.

    Fragments are often odd frames. They leak least when held out, which would make test too hard.
    """
    daylight = images["daylight"].to_numpy()
    columns = [daylight < level for level in (DARK_BELOW, *np.quantile(daylight, [1 / 3, 2 / 3]))]
    columns.append(np.bincount(groups)[groups] <= fragment_size(groups))
    classes = images["category"].drop_nulls().unique().sort()
    columns += [images["category"].eq_missing(name).to_numpy() for name in classes]
    return np.column_stack([np.bincount(groups, column) for column in columns])


def group_links(links: pl.DataFrame, images: pl.DataFrame, groups: Labels) -> sparse.csr_array:
    """Between two groups: the chance that they are one camera."""
    # Labelled cameras are taken to differ, unless a few of them look like one.
    alike = label_homes(images).filter(pl.len().over("view").is_between(2, _FEW_ALIKE))["label"]
    pieces = (
        images.with_columns(group=groups)
        .group_by("view", "group")
        .agg(open=pl.col("label").is_in(alike.implode()).fill_null(True).any())
    )
    # Two groups in one view are there because labels or their neighbours parted them.
    itself = pieces.select(first="view", second="view", chance=0.5).unique()
    ends = (("first", "second"), ("second", "first"))
    pairs = (
        pl.concat([*(links.select(first=a, second=b, chance="chance") for a, b in ends), itself])
        .join(pieces.filter("open"), left_on="first", right_on="view")
        .join(pieces, left_on="second", right_on="view", suffix="_2")
        .filter(pl.col("group") != pl.col("group_2"))
        .group_by(a=pl.min_horizontal("group", "group_2"), b=pl.max_horizontal("group", "group_2"))
        .agg(pl.col("chance").max())
    )
    a, b, chance = (pairs[column].to_numpy() for column in ("a", "b", "chance"))
    half = sparse.csr_array((chance, (a, b)), shape=(groups.max() + 1,) * 2)
    return (half + half.T).tocsr()
