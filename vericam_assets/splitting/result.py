"""A finished split: its tables, and what its user should know of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from vericam_assets.core.errors import some
from vericam_assets.discovery.collection import skipped_images, with_masks
from vericam_assets.parameters import METHOD
from vericam_assets.sources.source import MISSING
from vericam_assets.splitting.doubts import label_homes
from vericam_assets.splitting.leakage import Leak
from vericam_assets.splitting.plans import SplitPlan, title
from vericam_assets.splitting.ties import inseparable, tied_cameras

_SPLIT = METHOD.splitting
SPARE = "augmented copy of a held-out image"
WAITING = "its camera is waiting for more evidence"


def spare(plan: SplitPlan) -> pl.Expr:
    """Val and test have one picture of each photo. A fold keeps its copies, to train on."""
    held = pl.col("split") != "train" if plan.column == "split" else False
    return pl.col("copy_of").is_not_null() & held


@dataclass(frozen=True)
class FairSplit:
    plan: SplitPlan
    # The images found, with `camera`, any given `label` and `category`, and the plan's column.
    images: pl.DataFrame
    # For val and test against train, or for each fold against the others.
    leaks: dict[str | int, Leak]
    # Files that show no scene, and labels without an image.
    unread: pl.DataFrame
    # Those of the discovery.
    warnings: Sequence[str] = ()
    # Whether it extends an earlier split.
    lasting: bool = False

    @cached_property
    def used(self) -> pl.DataFrame:
        return self.images.filter(~spare(self.plan)).drop_nulls(self.plan.column)

    @property
    def waiting(self) -> pl.DataFrame:
        return self.images.filter(pl.col(self.plan.column).is_null())

    @property
    def table(self) -> pl.DataFrame:
        more = {"class": "category", "copy_of": "copy_of"}
        filled = (pl.col(own).alias(name) for name, own in more.items() if self.used[own].count())
        return with_masks(self.used, "image", "camera", self.plan.column, *filled)

    @property
    def skipped(self) -> pl.DataFrame:
        """Images in no partition, and labels without an image: `image`, `reason`."""
        copies = self.images.filter(spare(self.plan)).with_columns(problem=pl.lit(SPARE))
        waiting = self.waiting.with_columns(problem=pl.lit(WAITING))
        return pl.concat([self.unread, skipped_images(copies), skipped_images(waiting)])

    def part(self, name: str | int) -> pl.DataFrame:
        return self.used.filter(pl.col(self.plan.column) == name)

    def share(self, name: str | int) -> float:
        """Of the photos, whatever their numbers of copies."""
        return self.part(name)["copy_of"].null_count() / self.used["copy_of"].null_count()

    @property
    def classes(self) -> list[str]:
        return (
            self.images["classes"]
            .explode(empty_as_null=False)
            .drop_nulls()
            .unique()
            .sort()
            .to_list()
        )

    @cached_property
    def notes(self) -> list[str]:
        return [
            *self.warnings,
            *self._on_labels(),
            *self._on_ties(),
            *self._on_classes(),
            *self._on_shares(),
            *self._on_waiting(),
        ]

    def _on_labels(self) -> Iterator[str]:
        if len(absent := self.unread.filter(reason=MISSING)["image"]):
            yield f"The labels name images that are missing: {some(absent)}."
        if len(shared := label_homes(self.images).filter("shared").sort("view", "label")):
            example = some(shared.filter(view=shared["view"][0])["label"], 3)
            yield (
                f"Labelled cameras that look like another: {len(shared):,}, such as {example}. The "
                "leak counts those that the split parts as one camera."
            )

    def _on_ties(self) -> Iterator[str]:
        for tie, cameras in tied_cameras(self.images).items():
            yield f"Cameras {tie} were kept together: {some(cameras)}."
        if count := self.images["masks"].list.len().sum():
            yield f"Masks that follow their image: {count:,}."
        if count := self.images["copy_of"].count():
            yield (
                f"Augmented copies: {count:,}. They stay with their photo, and only one picture of "
                "each photo is held out. The shares count photos."
            )

    def _on_classes(self) -> Iterator[str]:
        if not self.images["classes"].count():
            return
        seen = self.images.with_columns(group=inseparable(self.images))
        seen = seen.explode("classes", empty_as_null=False).drop_nulls("classes")
        places = seen.group_by("classes").agg(
            pl.n_unique("group"), pl.col(self.plan.column).unique()
        )
        for name, cameras, parts in places.sort("classes").rows():
            if lacking := [title(part) for part in self.plan.shares if part not in parts]:
                few = f"too few cameras saw it ({cameras})"
                why = (
                    few
                    if cameras < len(self.plan.shares)
                    else f"its {cameras:,} cameras did not fit there"
                )
                yield f"The class {name} is not in {some(lacking)}, because {why}."

    def _on_shares(self) -> Iterator[str]:
        largest = self.images["camera"].value_counts(sort=True)["count"][0] / self.images.height
        also = "published images stay put, " if self.lasting else ""
        for name, share in self.plan.shares.items():
            if abs((actual := self.share(name)) - share) > _SPLIT.tolerance:
                yield (
                    f"{title(name)} has {actual:.1%} of the images, not {share:.0%}, because {also}"
                    f"cameras stay whole and the largest holds {largest:.0%}."
                )

    def _on_waiting(self) -> Iterator[str]:
        if len(waiting := self.waiting):
            yield (
                f"Cameras that wait in no partition: {waiting['camera'].n_unique():,}, with "
                f"{len(waiting):,} images. Each may be a piece of a camera that is published. "
                "skipped.csv names the images, and `vericam review` helps to settle them."
            )
