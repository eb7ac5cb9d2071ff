"""Pictures as data URIs, so that a page needs no other file."""

import base64
import io

import polars as pl

from vericam_assets.datasets.frames import Frame
from vericam_assets.datasets.images import decode

_THUMBNAIL = (200, 124)


def worth_showing(pairs: pl.DataFrame, limit: int) -> pl.DataFrame:
    """The first pairs with any `chance` of being one camera, and at least a few to judge by."""
    return pairs.filter((pl.col("chance") >= 0.01) | (pl.int_range(pl.len()) < 3)).head(limit)


def data_uri(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def thumbnail(frame: Frame) -> str:
    image = decode(frame.read(), max(_THUMBNAIL))
    image.thumbnail(_THUMBNAIL)
    # A fresh header: the original's comment could hold anything, and has no place in a report.
    image.info.clear()
    image.save(buffer := io.BytesIO(), "JPEG", quality=72)
    return data_uri(buffer.getvalue(), "jpeg")
