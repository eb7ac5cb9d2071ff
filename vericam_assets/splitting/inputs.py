"""What users bring to `split` and `audit`: labels, and existing splits."""

import posixpath
from pathlib import Path

import polars as pl

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.sources.catalogue import read_label_file
from vericam_assets.sources.labels import Label
from vericam_assets.sources.partition_names import (
    FOLD,
    UNUSED,
    class_folders,
    partition_folders,
    read_split_table,
)
from vericam_assets.sources.scan import ImageIndex, Scan, scan_folder, scan_images

MAX_CLASSES = 200
FOLDER = "folder"


def read_split_labels(root: Path, file: Path | None, balance: str | None) -> dict[str, Label]:
    """Known cameras, and the classes in the column `balance`. Without a file, that is `folder`."""
    if file is None and balance not in (None, FOLDER):
        raise VeriCamError(
            f"To balance {balance!r}, give the labels file that has that column. To balance the "
            f"top-level folders, say {FOLDER!r}."
        )
    images = scan_images(root)
    if file is None:
        folders = zip(images, class_folders(images), strict=True) if balance else ()
        labels = {image: Label(category=folder) for image, folder in folders if folder}
    else:
        labels = read_label_file(file, ImageIndex(root, images), balance)
        if not labels.keys() & set(images):
            raise VeriCamError(f"{file} names no image in {root}. It has {some(labels) or 'none'}.")
    classes = {label.category for label in labels.values()} - {None}
    if balance and not 0 < len(classes) <= MAX_CLASSES:
        raise VeriCamError(
            f"{file or root} has {len(classes):,} values of {balance!r}. Balancing takes 1 to "
            f"{MAX_CLASSES}."
        )
    return labels


def read_given_split(root: Path, file: Path | None) -> pl.DataFrame:
    """Rows of `image` and `split`, from a table or else from folders named after partitions."""
    scan = scan_folder(root)
    images = scan.images
    rows = _from_table(file, ImageIndex(root, images)) if file else _from_folders(scan)
    given = pl.DataFrame(rows, dict.fromkeys(("image", "split"), pl.String), orient="row")
    present = set(given.filter(pl.col("image").is_in(images))["split"]) - {UNUSED}
    folds = any(name.startswith(FOLD) for name in present)
    if len(present) < 2 or not (folds or "train" in present):
        lacking = "second fold" if folds else "test or val" if "train" in present else "train"
        if not file:
            raise VeriCamError(
                f"{root} has no {lacking} folder with images. Give a table of image and split "
                "with --splits."
            )
        absent = given.filter(~pl.col("image").is_in(images))["image"]
        hint = f" These are not in the folder: {some(absent)}." if len(absent) else ""
        raise VeriCamError(f"{file} puts no image of {root} in {'a ' * folds}{lacking}.{hint}")
    return given.unique().sort("image", "split")


def _from_table(file: Path, index: ImageIndex) -> list[tuple[str, str]]:
    rows = read_split_table(file)[1].select("image", "split").iter_rows()
    return [(index.find(image, file.parent), split) for image, split in rows]


def _from_folders(scan: Scan) -> list[tuple[str, str]]:
    """An image is in a partition under any of the names that linked folders give it."""
    names = [(name, image) for image in scan.images for name in (image, *scan.other_names(image))]
    found = partition_folders(name for name, _ in names)
    folders = ((posixpath.dirname(name), image) for name, image in names)
    return [(image, found[folder][1]) for folder, image in folders if folder in found]
