"""What discovery finds, with how sure each image and each near miss is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from vericam_assets.clustering.graph import Vectors
from vericam_assets.clustering.groups import renumber
from vericam_assets.core.parallel import batches
from vericam_assets.core.scratch import BLOCK, stack_rows
from vericam_assets.discovery.collection import distinct_images, skipped_images, with_masks
from vericam_assets.discovery.declared import SCHEMA
from vericam_assets.discovery.likeness import shortened
from vericam_assets.parameters import METHOD
from vericam_assets.sources.frame_tables import frames_of
from vericam_assets.sources.frames import Frame
from vericam_assets.sources.signatures import signatures_of
from vericam_assets.sources.source import Source

_APART = {"first": pl.String, "second": pl.String}


def camera_name(number: int) -> str:
    return f"cam-{number:04}"


def fragment_size(cameras: ArrayLike) -> float:
    """A group up to this size is small for its collection, and often part of another camera."""
    labels = renumber(cameras)
    return float(np.quantile(np.bincount(labels)[labels], 0.25)) / 2


def are_scenes(views: pl.Series) -> bool:
    """From the view of each distinct image."""
    share, fewest = METHOD.views.fixed_above
    return len(views) < fewest or views.is_duplicated().sum() >= share * len(views)


def layouts_of(frames: Sequence[Frame]) -> Iterator[Vectors]:
    """The short form of the frames' edge signatures, a block at a time."""
    return (shortened(signatures_of(some)) for some in batches(frames, BLOCK))


@dataclass(frozen=True)
class DiscoveryResult:
    """Everything that discovery knows of a collection."""

    source: Source
    model: str
    catalogue: pl.DataFrame
    # Makes the `vectors`, which are seldom needed.
    exemplars: Callable[[], Vectors]
    # For each distinct image: content, view, camera, confidence, pinned, and its exemplar's `row`.
    found: pl.DataFrame
    links: pl.DataFrame
    declared: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=SCHEMA))
    # Pairs of cameras that the user has said are two.
    apart: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_APART))

    @cached_property
    def vectors(self) -> Vectors:
        """The layouts of the exemplars."""
        return self.exemplars()

    @property
    def root(self) -> Path:
        return self.source.root

    @cached_property
    def layouts(self) -> Vectors:
        """A unit vector for each distinct image, in order of content."""
        return stack_rows(layouts_of(frames_of(self.source, distinct_images(self.catalogue))))

    @cached_property
    def images(self) -> pl.DataFrame:
        """Every usable image, copies too."""
        images = self.catalogue.drop("problem").join(self.found, on="content")
        return images.join(self.declared, on="image", how="left").sort("image")

    @property
    def cameras(self) -> pl.DataFrame:
        return with_masks(self.images, "image", "camera", "confidence")

    @property
    def notes(self) -> list[str]:
        """A warning, if the pictures are not of the kind that cameras can be found in."""
        if are_scenes(views := self.found["view"]):
            return []
        alone = views.is_unique().sum() / len(views)
        return [
            f"These do not look like scenes from fixed cameras: {alone:.0%} of the images share "
            "their background with no other. That is usual for crops, hand-held photos, or one "
            "frame from each camera. Only repeats and copies can be found among those, so the "
            "cameras and leak figures here say little."
        ]

    @property
    def skipped(self) -> pl.DataFrame:
        return skipped_images(self.catalogue)

    def camera_links(self) -> pl.DataFrame:
        """Pairs of cameras that may be one, likeliest first, each with its two closest views."""
        camera = dict(self.found.select("view", "camera").iter_rows())
        first, second = (
            pl.col(end).replace_strict(camera, return_dtype=pl.String)
            for end in ("first", "second")
        )
        return (
            self.links.filter(first != second)
            .sort("probability", "first", "second", descending=[True, False, False])
            .with_columns(
                low=pl.min_horizontal(first, second), high=pl.max_horizontal(first, second)
            )
            .unique(["low", "high"], keep="first", maintain_order=True)
            .join(
                self.apart,
                left_on=["low", "high"],
                right_on=["first", "second"],
                how="anti",
                maintain_order="left",
            )
        )
