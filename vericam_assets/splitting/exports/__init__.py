"""A finished split in the forms that training code reads."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.core.files import OWN_FOLDER_MARK, write_text
from vericam_assets.sources.dataset import Dataset
from vericam_assets.splitting.exports.coco import write_coco
from vericam_assets.splitting.exports.imagefolder import write_imagefolder
from vericam_assets.splitting.exports.job import Export
from vericam_assets.splitting.exports.masks import write_masks
from vericam_assets.splitting.exports.voc import write_voc
from vericam_assets.splitting.exports.yolo import write_yolo
from vericam_assets.splitting.inputs import NONE
from vericam_assets.splitting.plans import SplitPlan


def own_formats(dataset: Dataset) -> list[str]:
    """Those in which the dataset is held. Only the cameras tell whether its folders are classes."""
    if dataset.annotations:
        kind = dataset.annotations.format
        return [kind] + ["masks"] * (bool(dataset.masks) and kind != "voc")
    return ["masks"] * bool(dataset.masks)


def export_names(kinds: Sequence[str], plan: SplitPlan) -> list[str]:
    """The files and trees that these exports will write."""
    if unknown := set(kinds) - {*_EXPORTERS, NONE}:
        raise VeriCamError(f"Cannot export {some(unknown)}. Choose from {', '.join(_EXPORTERS)}.")
    if "protocol" in kinds and len(plan.shares) < 3:
        raise VeriCamError("A protocol needs train, val and test, or three folds or more.")
    folds = [f"-fold-{name}" for name in plan.shares] if plan.column == "fold" else []
    lists = [f"{part}{fold}" for fold in folds for part in ("train", "val")] or [
        *map(str, plan.shares)
    ]
    names = {
        "imagefolder": ["imagefolder"],
        "masks": ["masks"],
        "yolo": [
            *("yolo/images", "yolo/labels"),
            *(f"yolo/{name}.txt" for name in lists),
            *(f"yolo/data{fold}.yaml" for fold in folds or [""]),
        ],
        "coco": ["coco/images", *(f"coco/{name}.json" for name in lists)],
        "voc": ["voc"],
        "protocol": [f"protocol{fold}.json" for fold in folds or [""]],
    }
    return [name for kind in kinds for name in names.get(kind, ())]


def export_split(
    dataset: Dataset,
    splits: pl.DataFrame,
    kinds: Sequence[str],
    out: Path,
    *,
    copy: bool = False,
    spelt: str | None = None,
) -> None:
    """`splits` is as in splits.csv, and `out` has no export yet. `spelt` is the dataset's path."""
    for kind in kinds:
        _EXPORTERS[kind](Export(dataset, splits, out / kind, copy, spelt))
        if (out / kind).is_dir():
            (out / kind / OWN_FOLDER_MARK).touch()


def _protocol(job: Export) -> None:
    for suffix, table in job.variants(with_test=True).items():
        cameras = table.group_by("split").agg(pl.col("camera").unique().sort()).sort("split")
        text = json.dumps(dict(cameras.rows()), indent=1) + "\n"
        write_text(job.folder.with_name(f"protocol{suffix}.json"), text)


_EXPORTERS: dict[str, Callable[[Export], None]] = {
    "yolo": write_yolo,
    "coco": write_coco,
    "voc": write_voc,
    "masks": write_masks,
    "imagefolder": write_imagefolder,
    "protocol": _protocol,
}
