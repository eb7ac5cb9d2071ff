"""The serial number that a camera writes into its files.

The offsets in Reconyx's maker notes are those that ExifTool documents.
"""

import re
from contextlib import suppress

from PIL import ExifTags, Image

from vericam_assets.core.files import digest

_TAGS = ExifTags.Base
# By how a maker note starts: the serial number's offset, its bytes and their encoding.
_RECONYX = {
    b"\x01\xf1": (0x2A, 30, "utf-16-le"),
    b"RECONYXH2\0": (0x7E, 30, "utf-16-le"),
    b"RECONYXUF\0": (0x4B, 15, "ascii"),
}
# What firmware writes into every device: no digit, one digit throughout, or a count.
_PLACEHOLDER = re.compile(r"\D*|[\D0]*1?|\D*(\d)(\1|\D)*|\D*0?1234(5(6(7(89?\d*)?)?)?)?")


def device_of(exif: Image.Exif) -> str | None:
    """A digest of the make and the serial number, so that results do not give the number away."""
    # Tags hold values of every type, and no single file may end a run.
    with suppress(Exception):
        make, details = _text(exif.get(_TAGS.Make)), exif.get_ifd(ExifTags.IFD.Exif)
        serial = _text(details.get(_TAGS.BodySerialNumber) or exif.get(_TAGS.CameraSerialNumber))
        note = details.get(_TAGS.MakerNote, b"")
        for start, (offset, size, encoding) in _RECONYX.items():
            if make == "reconyx" and note.startswith(start):
                serial = _text(note[offset : offset + size].decode(encoding, "ignore"))
        if not _PLACEHOLDER.fullmatch(serial):
            return digest(make, serial)
    return None


def _text(value: object) -> str:
    return str(value or "").partition("\0")[0].strip().casefold()
