"""Score a trained model as `discover --model` would use it, and hold two against each other."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from vericam_assets.clustering.graph import Vectors
from vericam_assets.clustering.leiden import cluster_vectors
from vericam_assets.clustering.scores import cluster_scores
from vericam_assets.datasets.frame_tables import frames_of
from vericam_assets.datasets.home_cache import array_cache
from vericam_assets.discovery import transform
from vericam_assets.discovery.collection import read_collection
from vericam_assets.discovery.views import join_views, layouts
from vericam_assets.embedding.settings import Preset
from vericam_assets.errors import VeriCamError
from vericam_assets.evaluation.embeddings import vectors_of
from vericam_assets.home import file_memos

_FEWEST_CAMERAS = 2


class NoContestError(VeriCamError):
    """The two models cannot be compared fairly."""


@dataclass(frozen=True)
class Entrant:
    checkpoint: Path
    # The `content`, `camera` and `split` of its training and validation images.
    seen: pl.DataFrame


def validation_ari(root: Path, embeddings: pl.DataFrame, preset: Preset) -> float:
    """For a calibrated preset, on a table of embeddings in order of content."""
    val, resolution = embeddings.filter(split="val"), float(preset.thresholds.resolution)
    grouping = transform.tightened(resolution), preset.layout_dimensions
    return _ari(root, val, vectors_of(val), *grouping)


def _ari(
    root: Path, images: pl.DataFrame, vectors: Vectors, resolution: float, layout: int
) -> float:
    """`images` are in order of content. Their labels serve only to score."""
    views = cluster_vectors(layouts(vectors, layout), resolution)
    groups, _ = join_views(vectors, views, resolution, frames_of(root, images["image", "content"]))
    return cluster_scores(images["camera"], groups)["ari"]


def neutral_ground(challenger: pl.DataFrame, champion: pl.DataFrame) -> pl.DataFrame:
    """The challenger's validation cameras, less any that either model trained on.

    A camera is known by its ID and by its pictures, because labels get renamed.
    """
    trained = pl.concat([challenger, champion]).filter(split="train")
    known = [pl.col(c).is_in(trained[c].implode()) for c in ("camera", "content")]
    return challenger.filter(split="val").filter(~pl.any_horizontal(known).any().over("camera"))


def hold_contest(
    root: Path, challenger: Entrant, champion: Entrant, device: str
) -> tuple[float, float, int]:
    """The two ARIs on the same images of the dataset at `root`, and how many cameras took them."""
    files = read_collection(root, file_memos()).select("image", "content").unique("content")
    images = (
        neutral_ground(challenger.seen, champion.seen).join(files, on="content").sort("content")
    )
    cameras = images["camera"].n_unique()
    if cameras < _FEWEST_CAMERAS or cameras == images.height:
        raise NoContestError(
            f"{root} has too few validation images that neither model trained on "
            f"({images.height}, from {cameras} cameras)."
        )
    scores = []
    for entrant in (challenger, champion):
        model = transform.trained_model(entrant.checkpoint)
        vectors = transform.embed(model, frames_of(root, images), array_cache(), device)
        scores.append(_ari(root, images, vectors, model.resolution, model.layout_dimensions))
    return scores[0], scores[1], cameras
