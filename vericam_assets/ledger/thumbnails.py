"""Reduced copies of a few frames of each view.

They let a camera be matched, and embedded by another model, after its frames have been deleted.
"""

import io
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from vericam_assets.clustering.graph import Vectors
from vericam_assets.clustering.groups import members_of
from vericam_assets.core.parallel import in_order
from vericam_assets.discovery.views import varied
from vericam_assets.embedding.signature import SHORT_SIDE, halved
from vericam_assets.parameters import METHOD
from vericam_assets.sources.frames import Frame
from vericam_assets.sources.images import decode

_LONGEST = 1024


def _reduce(frame: Frame) -> bytes:
    picture = halved(decode(frame.read(), SHORT_SIDE))
    picture.thumbnail((_LONGEST, _LONGEST))
    picture.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return buffer.getvalue()


def choose_keyframes(
    exemplars: pl.DataFrame, vectors: Vectors, frames: Mapping[str, Frame]
) -> list[list[int]]:
    """The rows that are to stand for each view. Those with `fresh` set have just arrived.

    A change of keyframes means matching the view again, so a trickle of frames seldom causes one.
    """
    held = exemplars["thumbnail"].is_not_null().to_numpy()
    fresh, contents = exemplars["fresh"].to_numpy(), exemplars["content"]
    lucky = contents.str.starts_with("0").to_numpy()
    chosen = []
    for rows in members_of(exemplars["view"].to_numpy()):
        wanted = held[rows].sum() < METHOD.joining.keyframes
        wanted |= fresh[rows].mean() >= METHOD.lasting.renewing
        # Rows are in order of content, so the first are a random sample.
        new = rows[fresh[rows] & (wanted | lucky[rows])][: METHOD.joining.keyframe_sample]
        if not len(candidates := np.union1d(rows[held[rows]], new)):
            candidates = rows[[content in frames for content in contents[rows]]]
        chosen.append(candidates[varied(vectors[candidates])].tolist() if len(candidates) else [])
    return chosen


def with_thumbnails(
    exemplars: pl.DataFrame, rows: Sequence[int], frames: Mapping[str, Frame]
) -> pl.DataFrame:
    """Make a thumbnail for each of `rows` that has none."""
    contents, thumbnails = exemplars["content"].to_list(), exemplars["thumbnail"].to_list()
    missing = [row for row in rows if thumbnails[row] is None]
    made = in_order(_reduce, (frames[contents[row]] for row in missing))
    for row, thumbnail in zip(missing, made, strict=True):
        thumbnails[row] = thumbnail
    return exemplars.with_columns(thumbnail=pl.Series(thumbnails, dtype=pl.Binary))
