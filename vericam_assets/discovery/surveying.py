"""All of discovery in one call, for those who keep none of its stages."""

from pathlib import Path

import polars as pl

from vericam_assets.datasets.cache import ArrayCache
from vericam_assets.datasets.frame_tables import frames_of
from vericam_assets.discovery import transform
from vericam_assets.discovery.cameras import Survey, find_cameras, layout_graph
from vericam_assets.discovery.collection import distinct_images


def survey_collection(
    root: Path, catalogue: pl.DataFrame, checkpoint: Path | None, cache: ArrayCache, device: str
) -> tuple[Survey, bytes]:
    """The survey, and the built-in model's transform if there is no checkpoint."""
    frames = frames_of(root, distinct_images(catalogue))
    if checkpoint:
        model = transform.trained_model(checkpoint)
    else:
        model = transform.fit_built_in(frames, cache, device)
    vectors = transform.embed(model, frames, cache, device)
    grouping = model.resolution, model.layout_dimensions
    graph = layout_graph(vectors, model.layout_dimensions, device)
    found, links = find_cameras(root, catalogue, vectors, graph, *grouping, device)
    survey = Survey(root, model.description, *grouping, catalogue, vectors, found, links)
    return survey, b"" if checkpoint else transform.to_bytes(model)
