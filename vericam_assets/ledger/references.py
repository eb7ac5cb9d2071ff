"""Reduced copies of a few frames of each view.

They let a camera be matched, and embedded by another model, after its frames have been deleted.
"""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from vericam_assets.clustering.graph import Vectors
from vericam_assets.clustering.groups import members_of
from vericam_assets.datasets.frames import Frame
from vericam_assets.datasets.images import decode
from vericam_assets.discovery.views import SHOTS, varied
from vericam_assets.embedding.signature import SHORT_SIDE, halved
from vericam_assets.files import content_digest
from vericam_assets.parallel import in_order

_LONGEST = 1024


@dataclass(frozen=True)
class Reference(Frame):
    data: bytes = b""

    def read(self) -> bytes:
        return self.data


def as_frame(reference: bytes) -> Frame:
    """It has a digest of its own, so that no cache takes it for its original."""
    return Reference(Path("reference.jpg"), content_digest(reference), data=reference)


def _reduce(frame: Frame) -> bytes:
    picture = halved(decode(frame.read(), SHORT_SIDE))
    picture.thumbnail((_LONGEST, _LONGEST))
    picture.info.clear()
    picture.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return buffer.getvalue()


def choose_references(
    witnesses: pl.DataFrame, vectors: Vectors, frames: Mapping[str, Frame]
) -> list[list[int]]:
    """The rows that are to stand for each view. Those with `fresh` set have just arrived.

    A change of references means matching the view again, so a trickle of frames seldom causes one.
    """
    held = witnesses["reference"].is_not_null().to_numpy()
    fresh = witnesses["fresh"].to_numpy()
    lucky = witnesses["content"].str.starts_with("0").to_numpy()
    present = np.array([content in frames for content in witnesses["content"]])
    chosen = []
    for rows in members_of(witnesses["view"].to_numpy()):
        wanted = held[rows].sum() < SHOTS or fresh[rows].mean() >= 0.25
        candidates = rows[held[rows] | (fresh[rows] & (wanted | lucky[rows]))]
        if not len(candidates):
            candidates = rows[present[rows]]
        chosen.append(candidates[varied(vectors[candidates])].tolist() if len(candidates) else [])
    return chosen


def with_references(
    witnesses: pl.DataFrame, rows: Sequence[int], frames: Mapping[str, Frame]
) -> pl.DataFrame:
    """Make a reference for each of `rows` that has none."""
    contents, references = witnesses["content"].to_list(), witnesses["reference"].to_list()
    missing = [row for row in rows if references[row] is None]
    made = in_order(_reduce, (frames[contents[row]] for row in missing))
    for row, reference in zip(missing, made, strict=True):
        references[row] = reference
    return witnesses.with_columns(reference=pl.Series(references, dtype=pl.Binary))
