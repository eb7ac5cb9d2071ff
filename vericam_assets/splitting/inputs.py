"""What users bring to `split` and `audit`: labels, and existing splits."""

from pathlib import Path

import polars as pl

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.sources.catalogue import read_label_file
from vericam_assets.sources.dataset import CLASSES, MAX_CLASSES, Dataset
from vericam_assets.sources.labels import Label
from vericam_assets.sources.partition_names import (
    FOLD,
    UNUSED,
    class_folders,
    read_split_table,
)
from vericam_assets.sources.scan import ImageIndex

FOLDER, NONE = "folder", "none"


def read_split_labels(
    dataset: Dataset, file: Path | None, balance: str | None, together: str | None = None
) -> dict[str, Label]:
    """Known cameras, the classes in the column `balance`, and the groups in `together`."""
    if file is None and balance not in (None, FOLDER, NONE):
        raise VeriCamError(
            f"To balance {balance!r}, give the labels file that has that column. To balance the "
            f"top-level folders, say {FOLDER!r}."
        )
    if file is None and together:
        raise VeriCamError(f"To keep {together!r} together, give the labels file with that column.")
    images, balance = dataset.images, None if balance == NONE else balance
    if file is None:
        folders = zip(images, class_folders(images), strict=True) if balance else ()
        labels = {image: Label(category=folder) for image, folder in folders if folder}
    else:
        labels = read_label_file(file, dataset.index, balance, together)
        if labels.keys().isdisjoint(images):
            raise VeriCamError(
                f"{file} names no image in {dataset}. It has {some(labels) or 'none'}."
            )
    classes = {label.category for label in labels.values()} - {None}
    if balance and not 0 < len(classes) <= MAX_CLASSES:
        raise VeriCamError(
            f"{file or dataset} has {len(classes):,} values of {balance!r}. Balancing takes 1 to "
            f"{MAX_CLASSES}."
        )
    if together and not any(label.together for label in labels.values()):
        raise VeriCamError(f"{file} has no values of {together!r}.")
    return labels


def own_classes(dataset: Dataset, balance: str | None) -> pl.DataFrame:
    """The dataset's classes, unless others or none are to be balanced."""
    return pl.DataFrame(schema=CLASSES) if balance else dataset.classes()


def read_given_split(dataset: Dataset, file: Path | None) -> pl.DataFrame:
    """Rows of `image` and `split`, from a table or else from the dataset itself."""
    rows = _from_table(file, dataset.index) if file else dataset.partitions
    given = pl.DataFrame(rows, dict.fromkeys(("image", "split"), pl.String), orient="row")
    found = pl.col("image").is_in(dataset.files)
    present = set(given.filter(found)["split"]) - {UNUSED}
    folds = any(name.startswith(FOLD) for name in present)
    if len(present) < 2 or not (folds or "train" in present):
        lacking = "second fold" if folds else "test or val" if "train" in present else "train"
        if not file:
            raise VeriCamError(
                f"{dataset} has no {lacking} folder with images. Give a table of image and split "
                "with --splits."
            )
        absent = given.filter(~found)["image"]
        hint = f" These are not in the folder: {some(absent)}." if len(absent) else ""
        raise VeriCamError(f"{file} puts no image of {dataset} in {'a ' * folds}{lacking}.{hint}")
    return given.unique().sort("image", "split")


def _from_table(file: Path, index: ImageIndex) -> list[tuple[str, str]]:
    rows = read_split_table(file)[1].select("image", "split").iter_rows()
    return [(index.find(image, file.parent), split) for image, split in rows]
