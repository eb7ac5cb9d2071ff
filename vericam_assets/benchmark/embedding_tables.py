"""The table that every experiment reads: image, content, camera, time, split and embedding."""

import numpy as np
import polars as pl

from vericam_assets.clustering.graph import Vectors, unit_rows
from vericam_assets.core.files import digest
from vericam_assets.embedding.settings import Preset


def partition(table: pl.DataFrame, split: str, seed: int) -> pl.DataFrame:
    """One partition's rows in a seeded shuffle, because folder order gives the labels away."""
    rows = table.filter(pl.col("split") == split)
    keys = [digest("arrival", seed, content) for content in rows["content"]]
    return rows[np.argsort(keys)]


def vectors_of(table: pl.DataFrame) -> Vectors:
    return table["embedding"].to_numpy(writable=True)


def layouts_of(table: pl.DataFrame, preset: Preset) -> Vectors:
    """The part of each embedding that groups frames. The rest would merge look-alike streets."""
    return unit_rows(vectors_of(table)[:, : preset.layout_dimensions])
