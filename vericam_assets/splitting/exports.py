"""A finished split in the forms that training code reads."""

import json
import logging
import os
import posixpath
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import polars as pl

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.core.files import write_text
from vericam_assets.sources.scan import scan_folder
from vericam_assets.splitting.fair import SplitPlan
from vericam_assets.splitting.imagefolder import write_imagefolder

log = logging.getLogger(__name__)

_YOLO_READS = r"(?i)\.(avif|bmp|heic|heif|jp2|jpe?g|mpo|png|tiff?|webp)$"
# A suffix for file names, and a table whose `split` column has the partitions.
_Variants = dict[str, pl.DataFrame]


def export_names(kinds: Sequence[str], plan: SplitPlan) -> list[str]:
    """The files that these exports will write."""
    if unknown := set(kinds) - _EXPORTERS.keys():
        raise VeriCamError(f"Cannot export {some(unknown)}. Choose from {', '.join(_EXPORTERS)}.")
    if "protocol" in kinds and len(plan.shares) < 3:
        raise VeriCamError("A protocol needs train, val and test, or three folds or more.")
    folds = [f"-fold-{name}" for name in plan.shares] if plan.column == "fold" else []
    lists = [f"{part}{fold}" for fold in folds for part in ("train", "val")] or list(
        map(str, plan.shares)
    )
    names = {
        "imagefolder": ["imagefolder"],
        "yolo": [f"yolo/{name}.txt" for name in lists],
        "protocol": [f"protocol{fold}.json" for fold in folds or [""]],
    }
    return [name for kind in kinds for name in names[kind]]


def export_split(root: Path, splits: pl.DataFrame, kinds: Sequence[str], out: Path) -> None:
    """`splits` has image, camera, split or fold, and perhaps class. `out` has no export yet."""
    for kind in kinds:
        _EXPORTERS[kind](root, splits, out)


def spelling_of(folder: Path) -> Path:
    """The absolute path as the user sees it, with its links left in."""
    # The shell knows the links by which it came to the working directory.
    spelt = Path(os.path.normpath(Path(os.environ.get("PWD", ""), folder).absolute()))
    return next(
        path
        for path in (spelt, Path(os.path.abspath(folder)), folder.resolve())
        if path.resolve() == folder.resolve()
    )


def _variants(splits: pl.DataFrame, *, with_test: bool) -> _Variants:
    """Each fold in turn is held out. Where three partitions are needed, the next one validates."""
    if "split" in splits.columns:
        return {"": splits}
    folds, fold = int(splits["fold"].to_numpy().max()) + 1, pl.col("fold")
    variants = {}
    for held in range(folds):
        roles = {held: "test", (held + 1) % folds: "val"} if with_test else {held: "val"}
        variants[f"-fold-{held}"] = splits.with_columns(
            split=fold.replace_strict(roles, default="train")
        )
    return variants


def _yolo(root: Path, splits: pl.DataFrame, out: Path) -> None:
    if broken := splits.filter(pl.col("image").str.contains(r"[\r\n]"))["image"].to_list():
        raise VeriCamError(f"A YOLO list cannot hold a name with a line break: {broken[0]!r}.")
    if len(dropped := splits.filter(~pl.col("image").str.contains(_YOLO_READS))["image"]):
        log.warning("Ultralytics passes over these by their suffix: %s.", some(dropped))
    folder_of = _labelled_folders(root)
    for suffix, table in _variants(splits, with_test=False).items():
        for (split,), part in table.group_by("split"):
            paths = (os.path.join(folder_of(a), b) for a, b in map(posixpath.split, part["image"]))
            write_text(out / "yolo" / f"{split}{suffix}.txt", "".join(f"{p}\n" for p in paths))


def _labelled_folders(root: Path) -> Callable[[str], str]:
    """Of the paths to a linked folder, YOLO needs the one whose `images` has `labels` beside it."""
    spelt, scan = spelling_of(root), cache(lambda: scan_folder(root))

    def has_labels(folder: Path) -> bool:
        before, found, after = f"{folder.as_posix()}/".rpartition("/images/")
        return bool(found) and Path(before or "/", "labels", after).is_dir()

    @cache
    def choose(folder: str) -> str:
        paths = [spelt / folder, root.resolve() / folder]
        if not any(map(has_labels, paths)):
            paths += [spelt / other for other in scan().other_names(f"{folder}/")]
        return str(next(filter(has_labels, paths), paths[0]))

    return choose


def _protocol(root: Path, splits: pl.DataFrame, out: Path) -> None:
    for suffix, table in _variants(splits, with_test=True).items():
        cameras = table.group_by("split").agg(pl.col("camera").unique().sort()).sort("split")
        write_text(
            out / f"protocol{suffix}.json", json.dumps(dict(cameras.rows()), indent=1) + "\n"
        )


_EXPORTERS: dict[str, Callable[[Path, pl.DataFrame, Path], None]] = {
    "imagefolder": write_imagefolder,
    "yolo": _yolo,
    "protocol": _protocol,
}
