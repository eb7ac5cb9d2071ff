"""Pictures as data URIs, so that a page needs no other file."""

import base64
import io
from functools import lru_cache

import numpy as np
import polars as pl

from vericam_assets.core.files import digest
from vericam_assets.core.home_cache import array_cache
from vericam_assets.sources.frames import Frame, FrameChangedError
from vericam_assets.sources.images import decode

_THUMBNAIL = (200, 124)
_QUALITY = 72


def worth_showing(pairs: pl.DataFrame, probability: str, limit: int) -> pl.DataFrame:
    """The first pairs that may be one camera, and at least a few to judge by."""
    return pairs.filter((pl.col(probability) >= 0.01) | (pl.int_range(pl.len()) < 3)).head(limit)


def data_uri(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


@lru_cache(512)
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
    image.save(buffer := io.BytesIO(), "JPEG", quality=_QUALITY)
    cache.put(space, frame.content, np.frombuffer(buffer.getvalue(), np.uint8))
    return data_uri(buffer.getvalue(), "jpeg")
