"""A labelled dataset as one table, and the part of it that a benchmark can use."""

from pathlib import Path

import polars as pl

from vericam_assets.core.errors import VeriCamError
from vericam_assets.sources.inspection import inspect_files
from vericam_assets.sources.labels import Label, labels_from_folders, read_label_table
from vericam_assets.sources.lplc import ANNOTATION_FILES, read_lplc
from vericam_assets.sources.scan import ImageIndex, scan_images
from vericam_assets.sources.source import Folder


def read_label_file(
    path: Path, index: ImageIndex, column: str | None = None, together: str | None = None
) -> dict[str, Label]:
    """A table of `image` and `camera`, or LPLCv2's annotations. `column` holds a class."""
    reader = read_lplc if path.suffix.lower() == ".json" else read_label_table
    return reader(path, index, column, together)


def label_file(root: Path) -> Path | None:
    files = {path.name.lower(): path for path in root.iterdir()}
    return next((files[name] for name in (*ANNOTATION_FILES, "labels.csv") if name in files), None)


def read_labels(root: Path, file: Path | None = None) -> dict[str, Label]:
    """Every image that is in the folder or in its labels, whichever layout it has."""
    images = scan_images(root)
    if not images:
        raise VeriCamError(f"{root} holds no images.")
    index = ImageIndex(root, images)
    file = file or label_file(root)
    labels = read_label_file(file, index) if file else labels_from_folders(root, images)
    return dict.fromkeys(images, Label()) | labels


def build_catalogue(root: Path, memo_folder: Path, label_file: Path | None = None) -> pl.DataFrame:
    """Columns: image, content, problem, camera, time."""
    labels = read_labels(root, label_file)
    images = sorted(labels)
    return inspect_files(Folder(root), images, memo_folder).select(
        "image",
        "content",
        "problem",
        camera=pl.Series([labels[image].camera for image in images], dtype=pl.String),
        time=pl.Series([labels[image].time for image in images], dtype=pl.String),
    )


def filter_catalogue(catalogue: pl.DataFrame, min_images: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The usable images, and the others with the reason for each.

    Exact copies go, because a copy in train and its original in test would be a leak. Copies under
    different cameras all go: they are a feed's "no video" card or a labelling mistake.
    """
    reason = pl.col("problem")
    usable = reason.is_null()
    rules = {
        "no camera label": pl.col("camera").is_null(),
        "same file under several cameras": (
            pl.col("camera").filter(usable).n_unique().over("content") > 1
        ),
        "exact copy of another image": usable.cum_sum().over("content") > 1,
        f"camera has fewer than {min_images} images": usable.sum().over("camera") < min_images,
    }
    for text, applies in rules.items():
        catalogue = catalogue.with_columns(
            problem=pl.when(usable & applies).then(pl.lit(text)).otherwise(reason)
        )
    kept = catalogue.filter(usable).drop("problem")
    return kept, catalogue.filter(~usable).select("image", reason=reason)


def count_reasons(dropped: pl.DataFrame) -> dict[str, int]:
    counts = dropped.group_by("reason").len().sort("len", "reason", descending=[True, False])
    return dict(counts.iter_rows())


def listed_reasons(dropped: pl.DataFrame) -> str:
    return "; ".join(f"{why}: {count:,}" for why, count in count_reasons(dropped).items())
