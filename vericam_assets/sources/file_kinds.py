"""Which files hold pictures. Archives and other formats are listed, with these reasons."""

import os
import re
import stat
from collections.abc import Callable
from typing import Any

import filetype

PICTURE = "picture"
CLIP = "video clip"
ARCHIVE = "archive; unpack it first"
OTHER_FORMAT = "picture in a format that VeriCam cannot read"

_SUFFIXES = {
    PICTURE: "jpg jpeg jpe jfif jif mpo png webp tif tiff bmp gif avif heic heif hif "
    "jp2 j2k j2c jpf jpx ppm pgm pbm pnm pfm",
    OTHER_FORMAT: "jxl jxr tga pcx qoi psd exr hdr dcm fits dng cr2 cr3 crw nef arw orf rw2 raf "
    "pef srw",
    CLIP: "mp4 m4v avi mov mkv webm mpg mpeg wmv asf flv 3gp ogv mts m2ts mxf mjpg mjpeg h264 "
    "h265 264 hevc dav",
    ARCHIVE: "zip tar tgz tbz2 txz 7z rar",
    # Datasets have millions of these, so they are not opened.
    None: "txt json xml csv tsv yaml yml md parquet npy npz py log names data cache",
}
_KINDS = {f".{suffix}": kind for kind, listed in _SUFFIXES.items() for suffix in listed.split()}
SUFFIXES = frozenset(suffix for suffix, kind in _KINDS.items() if kind == PICTURE)
_PACKED = re.compile(r"\.tar\.\w+$|\.(zip|7z)\.\d+$")
# Netpbm and bare JPEG 2000, which filetype does not know.
_MORE_PICTURES = re.compile(rb"P[1-6]\s+(#|\d+\s)|\xff\x4f\xff\x51")
_TRANSPORT_PACKET = 188


def _first_bytes(path: str | os.PathLike[str], count: int) -> bytes:
    # A pipe would not answer.
    if not stat.S_ISREG(os.stat(path).st_mode):
        return b""
    with open(path, "rb") as file:
        return file.read(count)


def kind_of(
    path: str | os.PathLike[str], first_bytes: Callable[[Any, int], bytes] = _first_bytes
) -> str | None:
    """By its suffix where that is known, and else by its first bytes. None for any other file."""
    name = os.path.basename(path).lower()
    # A download keeps its address's query, as in `snap.jpg?t=1`.
    for spelling in (name, name.partition("?")[0]):
        if (suffix := os.path.splitext(spelling)[1]) in _KINDS:
            return _KINDS[suffix]
    if _PACKED.search(name):
        return ARCHIVE
    try:
        start = first_bytes(path, 4 * _TRANSPORT_PACKET)
    except (OSError, ValueError) as error:
        # A dangling link with no suffix may be a drive that is not mounted.
        dangling = isinstance(error, FileNotFoundError) and not suffix
        return PICTURE if dangling or isinstance(error, PermissionError) else None
    if _MORE_PICTURES.match(start):
        return PICTURE
    if picture := filetype.image_match(start):
        # filetype's tests are short, so text can pass for a BMP, and a font for an icon.
        if picture.extension == "ico" or (picture.extension == "bmp" and b"\0" not in start):
            return None
        return _KINDS.get(f".{picture.extension}", PICTURE)
    if filetype.video_match(start) or start[::_TRANSPORT_PACKET] == b"GGGG":
        return CLIP
    return None
