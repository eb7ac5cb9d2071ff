"""Find the files that annotations name, on a machine other than the one that wrote them."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

from vericam_assets.sources.source import Folder, Source


def _words(listed: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({'|'.join(listed.split())})(?![a-z])")


_MASKS = "masks? labels? annotations? anns? gt gtfine gtcoarse ground_?truth segs? segmentations? "
MASK_WORDS = _words(_MASKS + "segmentation(class|object)(aug)?")
_ROLES = _words(
    f"{MASK_WORDS.pattern} images? imgs? jpegimages pngimages leftimg8bit rgb xmls? dir"
)


@lru_cache(4096)
def _without_roles(folder: str) -> str:
    return "/".join(re.findall(r"[^\W_]+", _ROLES.sub("", folder.lower())))


def pairing_key(name: str) -> tuple[str, str]:
    """The same for `train/images/a.jpg`, `train_masks/a.png` and `Annotations/train/a.xml`."""
    folder, file = posixpath.split(unicodedata.normalize("NFC", name))
    return _without_roles(folder), posixpath.splitext(file)[0]


def find_path(source: Source, typed: str, bases: Sequence[str]) -> str | None:
    """From one of these folders: the whole path, or else as much of its end as is there."""
    return next(filter(source.has, _readings(source, typed, bases)), None)


def _readings(source: Source, typed: str, bases: Sequence[str]) -> Iterator[str]:
    typed = typed.strip().replace("\\", "/")
    parts, rooted = typed.strip("/").split("/"), typed.startswith("/")
    whole = [os.path.relpath(typed, source.root)] if rooted and isinstance(source, Folder) else []
    ends = ["/".join(parts[start:]) for start in range(len(parts))]
    paths = [posixpath.normpath(posixpath.join(base, end)) for end in ends for base in bases]
    # A copy of a dataset means its own files, though the original may be there too. Only a bare
    # file name is less sure than those.
    sure = max(len(paths) - len(bases), len(bases) * (not rooted))
    ordered = [*whole, *paths[:sure]]
    for path in (*sorted(ordered, key=lambda path: path.startswith("..")), *paths[sure:]):
        yield from dict.fromkeys([path, *(unicodedata.normalize(f, path) for f in ("NFC", "NFD"))])


def depth(name: str) -> tuple[int, str]:
    """An order in which the outermost files come first."""
    return name.count("/"), name
