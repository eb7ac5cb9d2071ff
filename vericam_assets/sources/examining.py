"""All that VeriCam takes from a file's one reading. Worker processes import only this."""

from collections.abc import Sequence
from typing import Any

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import content_digest
from vericam_assets.sources import edges, looks
from vericam_assets.sources.images import UnreadableImageError, decode_grey
from vericam_assets.sources.serials import device_of
from vericam_assets.sources.source import Source


def examine_batch(source: Source, images: Sequence[str]) -> list[dict[str, Any]]:
    """A file that could not be read gets no stamp, and so is tried again next time."""
    rows = []
    for image in images:
        try:
            rows.append({"image": image, "stamp": source.stamp(image), **_examine(source, image)})
        except VeriCamError as error:
            cause = getattr(error.__cause__, "strerror", None)
            rows.append(
                {"image": image, "problem": f"cannot be read ({cause})" if cause else str(error)}
            )
    return rows


def _examine(source: Source, image: str) -> dict[str, Any]:
    data = source.read(image)
    try:
        grey, exif = decode_grey(data, edges.SIZE)
    except UnreadableImageError as error:
        return {"problem": str(error)}
    return {
        "content": content_digest(data),
        "device": device_of(exif),
        "edges": edges.edge_signature(grey).tobytes(),
        **looks.measure(grey),
    }
