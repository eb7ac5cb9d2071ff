"""Masks, and Roboflow's augmented copies: what a dataset declares by its layout."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

from vericam_assets.sources.annotations.paths import MASK_WORDS, pairing_key

ORPHAN = "mask without an image"
_MASK_END = re.compile(
    r"(?i)[-_. ](masks?|labels?|gt|seg|segmentation|gt(fine|coarse)_\w+)(?=\.\w+$)"
)
_IMAGE_END = re.compile(r"(?i)[-_. ](image|img|sat|rgb|leftimg8bit)(?=\.\w+$)")
_ROBOFLOW = re.compile(r"([^/]+)\.rf\.[0-9A-Za-z]{16,}\.\w+$")


def find_masks(files: Sequence[str]) -> tuple[dict[str, list[str]], list[str]]:
    """Each image's masks, and the files among those that have no image.

    A mask has its image's name, in a folder such as `masks/` or with an ending such as `_mask`.
    """
    holds_masks = cache(lambda folder: bool(MASK_WORDS.search(folder.lower())))
    likely = {
        name for name in files if holds_masks(name.rpartition("/")[0]) or _MASK_END.search(name)
    }
    if not likely:
        return {}, []
    images = {pairing_key(_IMAGE_END.sub("", n)): n for n in reversed(files) if n not in likely}
    # A dataset of face masks has that word in every path, so no file there is an image.
    masks, unpaired = defaultdict(list), []
    for name in sorted(likely):
        if image := images.get(pairing_key(_IMAGE_END.sub("", _MASK_END.sub("", name)))):
            masks[image].append(name)
        else:
            unpaired.append(name)
    # Where most do not pair up, the folder is a class, and a few names agree by chance.
    paired = Counter(posixpath.dirname(name) for each in masks.values() for name in each)
    paired.subtract(map(posixpath.dirname, unpaired))

    def sure(names: list[str]) -> list[str]:
        return [name for name in names if paired[posixpath.dirname(name)] > 0]

    return {image: sure(each) for image, each in masks.items() if sure(each)}, sure(unpaired)


def original_of(image: str) -> str | None:
    """The name of the photo that Roboflow made this file from. Two photos can have one name."""
    return found[1] if ".rf." in image and (found := _ROBOFLOW.search(image)) else None
