"""Our own way to cluster the test images: find views, then join them with the trained model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from numpy.typing import NDArray

from vericam_assets.clustering.graph import Labels, Vectors
from vericam_assets.clustering.leiden import cluster_vectors
from vericam_assets.datasets.frame_tables import frames_of
from vericam_assets.datasets.frames import Frame
from vericam_assets.datasets.home_cache import array_cache
from vericam_assets.datasets.protocols import CROSS_DEVICE
from vericam_assets.discovery import transform
from vericam_assets.discovery.cameras import camera_confidence
from vericam_assets.discovery.views import join_views, layouts
from vericam_assets.embedding.settings import Preset
from vericam_assets.evaluation.embeddings import layouts_of, vectors_of


@dataclass(frozen=True)
class TwoStage:
    """Its methods take a shuffled table of embeddings, and a calibrated preset."""

    root: Path
    scenario: str
    device: str

    def cluster(self, images: pl.DataFrame, preset: Preset) -> tuple[Labels, NDArray]:
        """Each image's group and confidence."""
        vectors, level = self.layouts(images, preset)
        views, resolution = cluster_vectors(vectors, level), float(preset.thresholds.resolution)
        cameras, _ = join_views(vectors_of(images), views, resolution, self.frames(images))
        return cameras, camera_confidence(vectors, views, cameras, level)

    def layouts(self, images: pl.DataFrame, preset: Preset) -> tuple[Vectors, float]:
        """The vectors that views are found in, and their resolution.

        Look-alike streets are best told apart by a model that was fitted to them. For unseen
        cameras, that is the built-in model, which needs no labels.
        """
        if self.scenario != CROSS_DEVICE:
            level = transform.tightened(float(preset.thresholds.resolution))
            return layouts_of(images, preset), level
        frames, cache = self.frames(images), array_cache()
        model = transform.fit_built_in(frames, cache, self.device)
        vectors = transform.embed(model, frames, cache, self.device)
        return layouts(vectors, model.layout_dimensions), model.resolution

    def frames(self, images: pl.DataFrame) -> Sequence[Frame]:
        """Without their labels."""
        return frames_of(self.root, images.select("image", "content"))
