"""A split as links at <partition>/<class>/<file>, for torchvision's and Hugging Face's loaders."""

import logging
import os
import posixpath
import re
from collections import Counter
from pathlib import Path

import polars as pl

from vericam_assets.core.errors import some
from vericam_assets.core.files import OWN_FOLDER_MARK, digest
from vericam_assets.sources.partition_names import class_folders

log = logging.getLogger(__name__)

# torchvision drops any other file without a word, though Pillow opens it by its content.
_LOADED = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
_UNSAFE = re.compile(r'^\.|[/\\:*?"<>|\x00-\x1f]')
# Hugging Face takes a folder with one of these words for a partition, at any depth.
_PARTITION_WORD = re.compile(
    r"(?<![^-._ 0-9])(train|training|validation|valid|dev|val|test|testing|eval|evaluation)"
    r"(?![^-._ 0-9])"
)
_LONGEST_BYTES = 200


def write_imagefolder(root: Path, splits: pl.DataFrame, out: Path) -> None:
    images, tree, base = splits["image"].to_list(), out / "imagefolder", root.resolve()
    given = "class" in splits.columns
    classes = splits["class"].to_list() if given else class_folders(images)
    folders = {
        name: _folder(name or ("unlabelled" if given else "images")) for name in set(classes)
    }
    partition = pl.col("split") if "split" in splits.columns else pl.format("fold-{}", "fold")
    parts = splits.select(partition).to_series().to_list()
    places = [f"{part}/{folders[name]}" for part, name in zip(parts, classes, strict=True)]
    # torchvision numbers the folders that it finds, so each partition needs them all.
    every = {f"{part}/{folder}" for part in set(parts) for folder in folders.values()}
    for place in every:
        (tree / place).mkdir(parents=True, exist_ok=True)
    (tree / OWN_FOLDER_MARK).touch()
    # Hugging Face labels an image by its nearest folder, so a class has no folders of its own.
    links = [f"{place}/{_file(image)}" for place, image in zip(places, images, strict=True)]
    uses = Counter(map(str.casefold, links))
    for link, image in zip(links, images, strict=True):
        stem, suffix = posixpath.splitext(link)
        own = link if uses[link.casefold()] == 1 else f"{stem}-{digest(image)}{suffix}"
        os.symlink(os.path.join(base, image), os.path.join(tree, own))
    if empty := sorted(every - {*places}):
        log.warning(
            "These folders of imagefolder/ have no image: %s. They keep the class numbers alike, "
            "so give torchvision's ImageFolder allow_empty=True.",
            some(empty),
        )


def _folder(name: str) -> str:
    """A class that is no safe folder name gets one, kept distinct by a digest.

    Hugging Face leaves out a folder that starts with two underscores.
    """
    safe = _shortened(re.sub("^__+", "_", _UNSAFE.sub("_", name)))
    return _PARTITION_WORD.sub(r"(\1)", name if safe == name else f"{safe}-{digest(name)[:6]}")


def _file(image: str) -> str:
    stem, suffix = posixpath.splitext(name := _UNSAFE.sub("_", posixpath.basename(image)))
    return _shortened(stem) + suffix if suffix.lower() in _LOADED else f"{_shortened(name)}.jpg"


def _shortened(name: str) -> str:
    return name.encode()[:_LONGEST_BYTES].decode(errors="ignore")
