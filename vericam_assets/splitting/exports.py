"""A finished split in the forms that training code reads."""

import json
import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from vericam_assets.errors import VeriCamError, some
from vericam_assets.files import OWN_FOLDER_MARK, digest, new_folder, write_text
from vericam_assets.splitting.fair import SplitPlan

# A suffix for file names, and a table whose `split` column has the partitions.
_Variants = dict[str, pl.DataFrame]


def check_exports(kinds: Sequence[str], plan: SplitPlan) -> None:
    if unknown := set(kinds) - _EXPORTERS.keys():
        raise VeriCamError(f"Cannot export {some(unknown)}. Choose from {', '.join(_EXPORTERS)}.")
    if "protocol" in kinds and len(plan.shares) < 3:
        raise VeriCamError("A protocol needs train, val and test, or three folds or more.")


def export_split(root: Path, splits: pl.DataFrame, kinds: Sequence[str], out: Path) -> None:
    """`splits` has image, camera, split or fold, and perhaps class."""
    for kind in kinds:
        _EXPORTERS[kind](root, splits, out)


def _variants(splits: pl.DataFrame, *, with_test: bool) -> _Variants:
    """Each fold in turn is held out. Where three partitions are needed, the next one validates."""
    if "split" in splits.columns:
        return {"": splits}
    folds, fold = splits["fold"].n_unique(), pl.col("fold")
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
    written = set()
    for suffix, table in _variants(splits, with_test=False).items():
        for (split,), part in table.group_by("split"):
            written.add(path := out / "yolo" / f"{split}{suffix}.txt")
            write_text(path, "".join(f"{root / image}\n" for image in part["image"]))
    # A list left from an earlier split would overlap these.
    for path in set((out / "yolo").iterdir()) - written:
        if re.fullmatch(r"(train|val|test)(-fold-\d+)?\.txt", path.name):
            path.unlink()


def _protocol(root: Path, splits: pl.DataFrame, out: Path) -> None:
    for suffix, table in _variants(splits, with_test=True).items():
        cameras = table.group_by("split").agg(pl.col("camera").unique().sort()).sort("split")
        write_text(
            out / f"protocol{suffix}.json", json.dumps(dict(cameras.rows()), indent=1) + "\n"
        )


def _imagefolder(root: Path, splits: pl.DataFrame, out: Path) -> None:
    """<partition>/<class>/<path>. Without a class column, an image's top folder is its class."""
    tree = out / "imagefolder"
    if tree.exists():
        _remove_links(tree)
    folders = _class_folders(splits["class"]) if "class" in splits.columns else None
    with new_folder(tree) as draft:
        for row in splits.iter_rows(named=True):
            inner, partition = row["image"], row.get("split") or f"fold-{row['fold']}"
            if folders and inner.split("/")[0] != folders[row["class"]]:
                inner = f"{folders[row['class']]}/{inner}"
            link = draft / partition / (inner if "/" in inner else f"images/{inner}")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(root / row["image"])


def _class_folders(classes: pl.Series) -> dict[str | None, str]:
    """A class that is no safe folder name gets one, kept distinct by a digest."""
    folders: dict[str | None, str] = {None: "unlabelled"}
    for name in classes.drop_nulls().unique():
        safe = re.sub(r'^\.|[/\\:*?"<>|\x00-\x1f]', "_", name)[:60]
        folders[name] = name if safe == name else f"{safe}-{digest(name)[:6]}"
    return folders


def _remove_links(tree: Path) -> None:
    """Clear away an earlier export, unless it has come to hold anything else."""
    files = (Path(folder, name) for folder, _, names in os.walk(tree) for name in names)
    others = {path for path in files if not path.is_symlink() and path.name != ".DS_Store"}
    if others != {tree / OWN_FOLDER_MARK}:
        raise VeriCamError(f"{tree} holds more than VeriCam's links. Move it, or change --out.")
    shutil.rmtree(tree)


_EXPORTERS: dict[str, Callable[[Path, pl.DataFrame, Path], None]] = {
    "imagefolder": _imagefolder,
    "yolo": _yolo,
    "protocol": _protocol,
}
