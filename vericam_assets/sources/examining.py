"""All that VeriCam takes from a file's one reading. Worker processes import only this."""

from collections.abc import Sequence
from typing import Any

from vericam_assets.core.errors import UnreachableError, VeriCamError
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
        except UnreachableError:
            raise
        except VeriCamError as error:
            cause = getattr(error.__cause__, "strerror", None)
            rows.append(
                {"image": image, "problem": f"cannot be read ({cause})" if cause else str(error)}
            )
    return rows


def _examine(source: Source, image: str) -> dict[str, Any]:
    """`edges` has a signature for its `content`, and for each of a clip's `further` ones."""
    try:
        pictures = source.pictures(image)
        decoded = {content_digest(data): decode_grey(data, edges.SIZE) for data in pictures}
    except UnreadableImageError as error:
        return {"problem": str(error)}
    (content, (grey, exif)), *further = decoded.items()
    return {
        "content": content,
        "further": [each for each, _ in further] or None,
        "device": device_of(exif),
        "edges": {each: edges.edge_signature(g).tobytes() for each, (g, _) in decoded.items()},
        **looks.measure(grey),
    }
