"""Pictures as data URIs, so that a page needs no other file."""

import base64
import io

from vericam_assets.datasets.frames import Frame
from vericam_assets.datasets.images import decode

_THUMBNAIL = (200, 124)


def data_uri(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def thumbnail(frame: Frame) -> str:
    image = decode(frame.read(), max(_THUMBNAIL))
    image.thumbnail(_THUMBNAIL)
    # A fresh header: the original's comment could hold anything, and has no place in a report.
    image.info.clear()
    image.save(buffer := io.BytesIO(), "JPEG", quality=72)
    return data_uri(buffer.getvalue(), "jpeg")
