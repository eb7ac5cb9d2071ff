"""What users bring to `split` and `audit`: labels, and existing splits."""

from pathlib import Path

import polars as pl

from vericam_assets.datasets.catalogue import read_label_file
from vericam_assets.datasets.labels import SPLIT_SPELLINGS, Label
from vericam_assets.datasets.scan import ImageIndex, scan_images
from vericam_assets.datasets.tables import read_table
from vericam_assets.errors import VeriCamError, some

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
        nested = [image for image in images if balance and "/" in image]
        labels = {image: Label(category=image.split("/")[0]) for image in nested}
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
    images = scan_images(root)
    rows = _from_table(file, ImageIndex(root, images)) if file else _from_folders(images)
    given = pl.DataFrame(rows, dict.fromkeys(("image", "split"), pl.String), orient="row")
    present = set(given.filter(pl.col("image").is_in(images))["split"])
    if "train" not in present or len(present) < 2:
        lacking = "train" if "train" not in present else "test or val"
        if not file:
            raise VeriCamError(
                f"{root} has no {lacking} folder with images. Give a table of image and split "
                "with --splits."
            )
        absent = given.filter(~pl.col("image").is_in(images))["image"]
        hint = f" These are not in the folder: {some(absent)}." if len(absent) else ""
        raise VeriCamError(f"{file} puts no image of {root} in {lacking}.{hint}")
    return given.unique().sort("image", "split")


def _from_table(file: Path, index: ImageIndex) -> list[tuple[str, str]]:
    rows = []
    for row in read_table(file, ("image", "split")):
        image, typed = row.cells["image"], row.cells["split"]
        if not image or (split := SPLIT_SPELLINGS.get(typed.lower())) is None:
            cause = f"{typed!r} is not train, val or test" if image else "the image cell is empty"
            raise VeriCamError(f"{file}, line {row.line}: {cause}.")
        rows.append((index.find(image, file.parent), split))
    return rows


def _from_folders(images: list[str]) -> list[tuple[str, str]]:
    """The outermost folder with a partition's name counts, so YOLO's `images/train` does too."""
    rows = []
    for image in images:
        named = (SPLIT_SPELLINGS.get(folder.lower()) for folder in image.split("/")[:-1])
        if split := next(filter(None, named), None):
            rows.append((image, split))
    return rows
