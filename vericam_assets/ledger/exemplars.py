"""Keep a bounded number of signatures for each framing, however many frames it has had.

Only these exemplars are compared again. Every other image follows the exemplar that is most like
it, so it still goes the right way when a correction divides its view.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from vericam_assets.clustering.graph import Labels, Vectors, nearest, unit_rows
from vericam_assets.clustering.groups import group_sums
from vericam_assets.core.scratch import BLOCK
from vericam_assets.ledger.book import Ledger
from vericam_assets.parameters import METHOD
from vericam_assets.sources.edges import LENGTH, Signatures
from vericam_assets.sources.signatures import unpack

# A correction can give one view's frames to several cameras, and each needs its exemplars.
_CELL = ("framing", "camera")


def edges_of(exemplars: pl.DataFrame) -> Signatures:
    return unpack(exemplars["edges"].to_list())


def sums_by(exemplars: pl.DataFrame, labels: Labels) -> Vectors:
    """Of the signatures, for labels without gaps."""
    sums: Vectors = np.zeros((labels.max(initial=-1) + 1, LENGTH), np.float32)
    for start in range(0, len(labels), BLOCK):
        met, members = np.unique(labels[start : start + BLOCK], return_inverse=True)
        edges = edges_of(exemplars[start : start + BLOCK]).astype(np.float32)
        sums[met] += group_sums(edges, members)[0]
    return sums


def devices_by(exemplars: pl.DataFrame, column: str) -> pl.Series:
    return exemplars.group_by(column).agg(pl.max("device")).sort(column)["device"]


def thin(ledger: Ledger) -> Ledger:
    """Drop the exemplars beyond the bound. Their followers pass to the nearest that stays."""
    known = ledger.images.select("content", "camera", "arrived")
    recent = pl.col("arrived").rank("ordinal", descending=True).over(_CELL) <= METHOD.lasting.recent
    signed = pl.col("edges").is_not_null()
    # Rows are in order of content, which is random.
    copied = pl.col("content").is_in(pl.concat(ledger.copies["first", "second"]).implode())
    claim = 8 * copied + 4 * pl.col("embedding").is_not_null() + 2 * signed + recent
    kept = claim.rank("ordinal", descending=True).over(_CELL) <= METHOD.lasting.exemplars
    table = ledger.exemplars.join(known, on="content", maintain_order="left").with_columns(
        kept=kept & (signed | ~signed.any().over(_CELL))
    )
    heirs: dict[str, str] = {}
    for _, cell in table.filter(~pl.all("kept").over(_CELL)).group_by(_CELL):
        going, staying = cell.filter(~pl.col("kept")), cell.filter("kept")
        closest = nearest(unit_rows(edges_of(going)), unit_rows(edges_of(staying)), 1)[0][:, 0]
        heirs.update(zip(going["content"], staying["content"][closest], strict=True))
    return replace(
        ledger,
        images=ledger.images.with_columns(pl.col("anchor").replace(heirs)),
        exemplars=ledger.exemplars.filter(table["kept"]),
    )
