"""From embeddings to cameras, with how sure each image and each near miss is."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from vericam_assets.clustering.confidence import confidence
from vericam_assets.clustering.graph import Vectors
from vericam_assets.clustering.groups import connect, renumber
from vericam_assets.clustering.leiden import cluster_vectors
from vericam_assets.datasets.catalogue import frames_of
from vericam_assets.discovery.collection import distinct_images, skipped_images
from vericam_assets.discovery.views import link_views

# Views that share this many places are one camera.
JOINED_AT = 12


def chance_of_one_camera(similarity: ArrayLike, places: ArrayLike, resolution: float) -> NDArray:
    """For two groups with this mean similarity and these shared places.

    Both curves follow how often that was so on training and validation cameras.
    """
    scale = max(min(resolution, (1 - resolution) / 2.5), 1e-3)
    by_looks = expit(6 * (np.asarray(similarity) - resolution) / scale - 2)
    places = np.asarray(places)
    by_places = np.where(places > 7, 0.97 * expit(0.5 * (places - 12)), 0)
    chance: NDArray = 1 - (1 - by_looks) * (1 - by_places)
    return chance


def fragment_size(cameras: ArrayLike) -> float:
    """A group up to this size is small for its collection, and often part of another camera."""
    labels = renumber(cameras)
    return float(np.quantile(np.bincount(labels)[labels], 0.25)) / 2


def find_cameras(
    root: Path, catalogue: pl.DataFrame, vectors: Vectors, resolution: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The distinct images' `view`, `camera` and `confidence`, and the links between views."""
    images = distinct_images(catalogue)
    views = cluster_vectors(vectors, resolution)
    links = link_views(vectors, views, frames_of(root, images))
    chance = chance_of_one_camera(links["similarity"], links["places"], resolution)
    joined = links.filter(pl.col("places") >= JOINED_AT)
    cameras = connect(views.max() + 1, joined["first"], joined["second"])[views]
    sizes = np.bincount(cameras)
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    support = 1 - np.exp(-sizes[cameras] / fragment_size(cameras))
    found = images.select("content").with_columns(
        view=views,
        camera=pl.Series([f"cam-{rank + 1:04}" for rank in ranks[cameras]]),
        confidence=(confidence(vectors, views, resolution) * support).astype(float).round(4),
    )
    return found, links.with_columns(chance=chance)


@dataclass(frozen=True)
class Survey:
    """Everything that discovery knows of a collection."""

    root: Path
    model: str
    resolution: float
    catalogue: pl.DataFrame
    # These two have a row for each distinct image.
    vectors: Vectors
    found: pl.DataFrame
    links: pl.DataFrame

    @cached_property
    def images(self) -> pl.DataFrame:
        """Every usable image, copies too, with its `row` in `vectors`."""
        found = self.found.with_row_index("row")
        return self.catalogue.drop("problem").join(found, on="content").sort("image")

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
            .sort("chance", "first", "second", descending=[True, False, False])
            .with_columns(
                low=pl.min_horizontal(first, second), high=pl.max_horizontal(first, second)
            )
            .unique(["low", "high"], keep="first", maintain_order=True)
        )
