"""When the built-in model must be fitted to its collection again."""

import polars as pl

from vericam_assets.ledger.book import Ledger
from vericam_assets.nn.model_kinds import BUILT_IN
from vericam_assets.parameters import METHOD

_LASTING = METHOD.lasting


def has_more_images(ledger: Ledger, arrivals: int) -> bool:
    """Whether the built-in model's sample, which still had room, could now be much larger."""
    if not (ledger.model and ledger.model.name == BUILT_IN):
        return False
    fitted = ledger.model.images
    return (
        fitted < METHOD.built_in.sample
        and ledger.images.height + arrivals >= _LASTING.growth * fitted
    )


def has_more_cameras(ledger: Ledger) -> bool:
    """Whether many cameras have come since the built-in model was fitted. Strays do not count."""
    if not (ledger.model and ledger.model.name == BUILT_IN):
        return False
    fitted = ledger.model.cameras
    return count_cameras(ledger.images) >= max(
        _LASTING.growth * fitted, fitted + _LASTING.few_cameras
    )


def count_cameras(images: pl.DataFrame) -> int:
    return images.filter(pl.col("camera").is_duplicated())["camera"].n_unique()
