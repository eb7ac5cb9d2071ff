"""What discovery finds, with how sure each image and each near miss is."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from vericam_assets.clustering.confidence import confidence
from vericam_assets.clustering.graph import Graph, Labels, Vectors, affinity_graph
from vericam_assets.clustering.groups import renumber
from vericam_assets.discovery.collection import skipped_images
from vericam_assets.discovery.views import layouts
from vericam_assets.nn.devices import choose_device
from vericam_assets.parameters import METHOD
from vericam_assets.sources.source import Source


def camera_name(number: int) -> str:
    return f"cam-{number:04}"


def fragment_size(cameras: ArrayLike) -> float:
    """A group up to this size is small for its collection, and often part of another camera."""
    labels = renumber(cameras)
    return float(np.quantile(np.bincount(labels)[labels], 0.25)) / 2


def camera_confidence(
    vectors: Vectors, views: Labels, cameras: Labels, resolution: float
) -> NDArray:
    """How firmly each image sits in its view, lowered where its camera is a likely fragment."""
    support = 1 - np.exp(-np.bincount(cameras)[cameras] / fragment_size(cameras))
    scaled: NDArray = confidence(vectors, views, resolution) * support
    return scaled


def layout_graph(layout: Vectors, device: str) -> Graph:
    return affinity_graph(layout, METHOD.search.neighbours, device=str(choose_device(device)))


@dataclass(frozen=True)
class DiscoveryResult:
    """Everything that discovery knows of a collection."""

    source: Source
    model: str
    resolution: float
    layout_dimensions: int
    catalogue: pl.DataFrame
    vectors: Vectors
    # For each distinct image: content, view, camera, confidence, and its `row` in `vectors`.
    found: pl.DataFrame
    links: pl.DataFrame

    @property
    def root(self) -> Path:
        return self.source.root

    @cached_property
    def layouts(self) -> Vectors:
        return layouts(self.vectors, self.layout_dimensions)

    @cached_property
    def images(self) -> pl.DataFrame:
        """Every usable image, copies too."""
        return self.catalogue.drop("problem").join(self.found, on="content").sort("image")

    @property
    def cameras(self) -> pl.DataFrame:
        return self.images.select("image", "camera", "confidence")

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
        )
