"""Pictures as data URIs, so that a page needs no other file."""

import base64
import io

import numpy as np
import polars as pl

from vericam_assets.datasets.frames import Frame, FrameChangedError
from vericam_assets.datasets.home_cache import array_cache
from vericam_assets.datasets.images import decode
from vericam_assets.files import digest

_THUMBNAIL = (200, 124)
_QUALITY = 72


def worth_showing(pairs: pl.DataFrame, limit: int) -> pl.DataFrame:
    """The first pairs with any `chance` of being one camera, and at least a few to judge by."""
    return pairs.filter((pl.col("chance") >= 0.01) | (pl.int_range(pl.len()) < 3)).head(limit)


def data_uri(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def thumbnail(frame: Frame) -> str:
    """Cached, so that a page can be written again without reading its images."""
    cache, space = array_cache(), f"thumbnails-{digest(_THUMBNAIL, _QUALITY)}"
    if (held := cache.get(space, frame.content)) is not None:
        return data_uri(held.tobytes(), "jpeg")
    try:
        image = decode(frame.read(), max(_THUMBNAIL))
    except FrameChangedError:
        # Old frames are often deleted as new ones come. The page shows the file's name instead.
        return "data:,"
    image.thumbnail(_THUMBNAIL)
    # A fresh header: the original's comment could hold anything, and has no place in a report.
    image.info.clear()
    image.save(buffer := io.BytesIO(), "JPEG", quality=_QUALITY)
    cache.put(space, frame.content, np.frombuffer(buffer.getvalue(), np.uint8))
    return data_uri(buffer.getvalue(), "jpeg")
