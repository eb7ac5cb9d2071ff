"""Our own way to cluster labelled images, which is just what `discover --model` does."""

from pathlib import Path

import polars as pl

from vericam_assets.clustering.groups import renumber
from vericam_assets.clustering.scores import cluster_scores
from vericam_assets.core.home import file_memos
from vericam_assets.discovery.collection import catalogue_of
from vericam_assets.ledger.update import find_cameras
from vericam_assets.nn.checkpoint_files import Named
from vericam_assets.sources.dataset import Dataset
from vericam_assets.sources.source import Source


def two_stage(source: Source, checkpoint: Path, device: str, images: pl.DataFrame) -> pl.DataFrame:
    """Each image's `group` and `confidence`. One that `discover` skips is a group of its own."""
    names = sorted(images["image"])
    catalogue = catalogue_of(Dataset(source, only=names), names, file_memos() / "two-stage")
    found = pl.DataFrame(schema={"image": pl.String, "camera": pl.String, "confidence": pl.Float64})
    if catalogue["problem"].null_count():
        found = find_cameras(source, catalogue, Named(checkpoint.name, checkpoint), device).cameras
    rows = images.select("image").join(found, on="image", how="left", maintain_order="left")
    groups = rows.select(pl.coalesce("camera", "/" + pl.col("image"))).to_series()
    return rows.select(group=renumber(groups), confidence=pl.col("confidence").fill_null(0))


def ari_of(source: Source, checkpoint: Path, device: str, images: pl.DataFrame) -> float:
    """The labels in `camera` serve only to score."""
    groups = two_stage(source, checkpoint, device, images)["group"]
    return cluster_scores(images["camera"], groups)["ari"]
