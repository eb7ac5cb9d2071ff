"""Keep a bounded number of vectors for each view, however many frames it has had.

Only these witnesses are grouped again. Every other image follows the witness that is most like it,
so it still goes the right way when its view is divided.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vericam_assets.clustering.graph import nearest
from vericam_assets.datasets.frames import Frame
from vericam_assets.datasets.scratch import take_rows
from vericam_assets.ledger.book import Ledger
from vericam_assets.ledger.references import with_references

PER_VIEW = 32
# These follow a scene that changes. The others are a fair sample of all that the view has shown.
_RECENT = 12
# A correction can give one view's frames to several cameras, and each needs its witnesses.
_CELL = ("view", "camera")


def _described(ledger: Ledger) -> pl.DataFrame:
    known = ledger.images.select("content", "camera", "arrived")
    return ledger.witnesses.join(known, on="content", maintain_order="left").with_row_index("row")


def thin(ledger: Ledger, shots: Sequence[int], frames: Mapping[str, Frame]) -> Ledger:
    """Keep references for the rows in `shots`, and at most PER_VIEW witnesses for each view."""
    table = _described(ledger).with_columns(
        shot=pl.col("row").is_in(list(shots)),
        held=pl.col("reference").is_not_null(),
        present=pl.col("content").is_in(list(frames)),
    )
    spare = (
        table.filter(~pl.col("shot").any().over(_CELL), pl.col("held") | pl.col("present"))
        .sort("held", descending=True, maintain_order=True)
        .unique(_CELL, keep="first")
    )
    shown = [*shots, *spare["row"]]
    table = with_references(table, shown, frames).with_columns(
        reference=pl.when(pl.col("row").is_in(shown)).then("reference")
    )
    recent = pl.col("arrived").rank("ordinal", descending=True).over(_CELL) <= _RECENT
    # Rows are in order of content, which is random.
    claim = 2 * pl.col("reference").is_not_null() + recent
    kept = table.select(claim.rank("ordinal", descending=True).over(_CELL) <= PER_VIEW)
    ledger = replace(ledger, witnesses=table.select(ledger.witnesses.columns))
    return dismiss(ledger, kept.to_series().to_numpy())


def keep_embeddable(ledger: Ledger, present: Collection[str]) -> Ledger:
    """Only the witnesses whose pictures another model could see."""
    seen = pl.col("reference").is_not_null() | pl.col("content").is_in(list(present))
    return dismiss(ledger, ledger.witnesses.select(seen).to_series().to_numpy())


def dismiss(ledger: Ledger, kept: NDArray) -> Ledger:
    """Drop the other witnesses. Their followers pass to the nearest that stays, if any does."""
    contents = ledger.witnesses["content"].to_list()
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
        witnesses=ledger.witnesses.filter(kept),
        vectors=take_rows(ledger.vectors, np.flatnonzero(kept)),
    )
