"""A split as links at <partition>/<class>/<file>, for torchvision's and Hugging Face's loaders."""

import logging
import posixpath
import re

from vericam_assets.core.errors import some
from vericam_assets.core.files import digest
from vericam_assets.sources.file_kinds import CLIP
from vericam_assets.sources.partition_names import class_folders
from vericam_assets.splitting.exports.job import UNSAFE, Export, distinct, safe_name, shortened

log = logging.getLogger(__name__)

# torchvision drops any other file without a word, though Pillow opens it by its content.
_LOADED = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
# Hugging Face takes a folder with one of these words for a partition, at any depth.
_PARTITION_WORD = re.compile(
    r"(?<![^-._ 0-9])(train|training|validation|valid|dev|val|test|testing|eval|evaluation)"
    r"(?![^-._ 0-9])"
)


def write_imagefolder(job: Export) -> None:
    images, given = job.rows["image"].to_list(), "class" in job.rows.columns
    classes = job.rows["class"].to_list() if given else class_folders(images)
    folders = {
        name: _folder(name or ("unlabelled" if given else "images")) for name in set(classes)
    }
    parts = job.rows["part"].to_list()
    places = [f"{part}/{folders[name]}" for part, name in zip(parts, classes, strict=True)]
    # torchvision numbers the folders that it finds, so each partition needs them all.
    every = {f"{part}/{folder}" for part in set(parts) for folder in folders.values()}
    for place in every:
        (job.folder / place).mkdir(parents=True, exist_ok=True)
    # Hugging Face labels an image by its nearest folder, so a class has no folders of its own.
    clip = job.dataset.source.kind
    names = [
        safe_name(image, [posixpath.splitext(image)[1].lower()] if clip(image) == CLIP else _LOADED)
        for image in images
    ]
    stems = distinct([f"{p}/{stem}" for p, (stem, _) in zip(places, names, strict=True)], images)
    job.place({stem + name[1]: i for stem, name, i in zip(stems, names, images, strict=True)})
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
    safe = shortened(re.sub("^__+", "_", UNSAFE.sub("_", name)))
    return _PARTITION_WORD.sub(r"(\1)", name if safe == name else f"{safe}-{digest(name)[:6]}")
