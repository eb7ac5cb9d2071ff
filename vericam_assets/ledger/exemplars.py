"""Keep a bounded number of vectors for each view, however many frames it has had.

Only these exemplars are grouped again. Every other image follows the exemplar that is most like it,
so it still goes the right way when its view is divided.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vericam_assets.clustering.graph import nearest
from vericam_assets.core.scratch import take_rows
from vericam_assets.ledger.book import Ledger
from vericam_assets.ledger.thumbnails import with_thumbnails
from vericam_assets.parameters import METHOD
from vericam_assets.sources.frames import Frame

# A correction can give one view's frames to several cameras, and each needs its exemplars.
_CELL = ("view", "camera")


def _described(ledger: Ledger) -> pl.DataFrame:
    known = ledger.images.select("content", "camera", "arrived")
    return ledger.exemplars.join(known, on="content", maintain_order="left").with_row_index("row")


def thin(ledger: Ledger, keyframes: Sequence[int], frames: Mapping[str, Frame]) -> Ledger:
    """Keep thumbnails for the `keyframes`, and a bounded number of exemplars for each view."""
    table = _described(ledger).with_columns(
        keyframe=pl.col("row").is_in(list(keyframes)),
        held=pl.col("thumbnail").is_not_null(),
        present=pl.col("content").is_in(list(frames)),
    )
    spare = (
        table.filter(~pl.col("keyframe").any().over(_CELL), pl.col("held") | pl.col("present"))
        .sort("held", descending=True, maintain_order=True)
        .unique(_CELL, keep="first")
    )
    shown = [*keyframes, *spare["row"]]
    table = with_thumbnails(table, shown, frames).with_columns(
        thumbnail=pl.when(pl.col("row").is_in(shown)).then("thumbnail")
    )
    recent = pl.col("arrived").rank("ordinal", descending=True).over(_CELL) <= METHOD.lasting.recent
    # Rows are in order of content, which is random.
    claim = 2 * pl.col("thumbnail").is_not_null() + recent
    kept = table.select(
        claim.rank("ordinal", descending=True).over(_CELL) <= METHOD.lasting.exemplars
    )
    ledger = replace(ledger, exemplars=table.select(ledger.exemplars.columns))
    return dismiss(ledger, kept.to_series().to_numpy())


def keep_embeddable(ledger: Ledger, present: Collection[str]) -> Ledger:
    """Only the exemplars whose pictures another model could see."""
    seen = pl.col("thumbnail").is_not_null() | pl.col("content").is_in(list(present))
    return dismiss(ledger, ledger.exemplars.select(seen).to_series().to_numpy())


def dismiss(ledger: Ledger, kept: NDArray) -> Ledger:
    """Drop the other exemplars. Their followers pass to the nearest that stays, if any does."""
    contents = ledger.exemplars["content"].to_list()
    heirs: dict[str, str | None] = {}
    for cell in _described(ledger).group_by(_CELL).agg("row")["row"]:
        rows = cell.to_numpy()
        going, staying = rows[~kept[rows]], rows[kept[rows]]
        if len(going) and len(staying):
            closest = staying[nearest(ledger.vectors[going], ledger.vectors[staying], 1)[0][:, 0]]
            heirs.update((contents[a], contents[b]) for a, b in zip(going, closest, strict=True))
        else:
            heirs.update((contents[row], None) for row in going)
    return replace(
        ledger,
        images=ledger.images.with_columns(pl.col("anchor").replace(heirs)),
        exemplars=ledger.exemplars.filter(kept),
        vectors=take_rows(ledger.vectors, np.flatnonzero(kept)),
    )
