"""When the built-in model must be fitted to its collection again."""

import polars as pl

from vericam_assets.clustering.leiden import cluster_vectors
from vericam_assets.discovery import transform
from vericam_assets.discovery.views import layouts
from vericam_assets.ledger.book import BUILT_IN, Ledger

GROWTH = 1.5
_FEW = 3
# A head that was fitted to fewer cameras than this can take two later ones for one. Their
# similarity reached 0.54 on development cameras, so only frames more alike than that are safe.
_GENERAL_FROM = 100
_SURELY_ONE = 0.6


def has_more_images(ledger: Ledger, arrivals: int) -> bool:
    """Whether the built-in model's sample, which still had room, could now be much larger."""
    if not (ledger.model and ledger.model.name == BUILT_IN):
        return False
    fitted = ledger.model.images
    return fitted < transform.SAMPLE and ledger.images.height + arrivals >= GROWTH * fitted


def has_more_cameras(ledger: Ledger) -> bool:
    """Whether many cameras have come since the built-in model was fitted. Strays do not count."""
    if not (ledger.model and ledger.model.name == BUILT_IN):
        return False
    fitted = ledger.model.cameras
    return count_cameras(ledger.images) >= max(GROWTH * fitted, fitted + _FEW)


def count_cameras(images: pl.DataFrame) -> int:
    return images.filter(pl.col("camera").is_duplicated())["camera"].n_unique()


def may_confuse_newcomers(ledger: Ledger) -> bool:
    """Whether a camera that the fit has not seen, and that has just grown, could be two."""
    model = ledger.model
    if not model or model.description != transform.ADAPTED or model.cameras >= _GENERAL_FROM:
        return False
    newcomers = (
        ledger.witnesses.with_row_index("row")
        .join(ledger.images, on="content")
        .group_by("camera")
        .agg(pl.col("row").sort(), first=pl.min("arrived"), last=pl.max("arrived"))
        .filter(pl.col("first") > model.revision, last=ledger.revision)
    )
    frames = (layouts(ledger.vectors[rows], model.layout_dimensions) for rows in newcomers["row"])
    return any(cluster_vectors(vectors, _SURELY_ONE).any() for vectors in frames)
