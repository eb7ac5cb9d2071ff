"""The names that people give partitions, in tables and as folders."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

import polars as pl

from vericam_assets.sources.tables import Table, read_table

SPLITS = ("train", "val", "test")
# A table's word for an image that is in no partition on purpose.
UNUSED = "unused"
FOLD = "fold "

_PLAIN = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_EVAL = "eval"
_SPELLINGS = _PLAIN | {
    "trainval": "train",
    "dev": "val",
    **dict.fromkeys(("holdout", "heldout", "testdev"), "test"),
    **dict.fromkeys(("eval", "evaluation"), _EVAL),
}
# Only a year may follow, since `dev1` and `test2` are as likely to be cameras.
_DECORATION = re.compile(r"[-_ ]|(19|20)\d\d$")
_FOLD_NAME = re.compile(r"(?:fold[-_ ]?)?(-?\d+)(?:[.,]0+)?")


def partition_names(typed: Iterable[str]) -> dict[str, str]:
    """Train, val or test for each name that means one. `eval` is test, unless there is a test."""
    meant = {name: _SPELLINGS.get(_DECORATION.sub("", name.strip().lower())) for name in typed}
    held = set(meant.values())
    evaluation = "val" if "test" in held and "val" not in held else "test"
    return {name: evaluation if part == _EVAL else part for name, part in meant.items() if part}


def partition_folders(images: Iterable[str]) -> dict[str, tuple[int, str]]:
    """For each folder of images that is in a partition: the depth of its name, and the partition.

    The outermost name counts, so YOLO's `images/train` does too. One that only wraps a whole split,
    as in `dev/train` and `dev/test`, does not.
    """
    paths = {folder: folder.split("/") for folder in set(map(posixpath.dirname, images))}
    names = {name for parts in paths.values() for name in parts}
    known = {*partition_names(names), *(name for name in names if _is_fold_folder(name))}
    within: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for parts in paths.values():
        for depth, name in enumerate(parts):
            for outer in range(depth) if name.lower() in _PLAIN else ():
                within[tuple(parts[: outer + 1])].add(_PLAIN[name.lower()])

    def counts(parts: list[str], depth: int) -> bool:
        wraps = len(within.get(tuple(parts[: depth + 1]), ())) > 1
        return parts[depth] in known and (parts[depth].lower() in _PLAIN or not wraps)

    depths = {
        folder: min(found)
        for folder, parts in paths.items()
        if (found := [depth for depth in range(len(parts)) if counts(parts, depth)])
    }
    used = {paths[folder][depth] for folder, depth in depths.items()}
    meant = partition_names(used) or {name: _fold(name) for name in used}
    return {
        folder: (depth, meant[name])
        for folder, depth in depths.items()
        if (name := paths[folder][depth]) in meant
    }


def class_folders(images: Sequence[str]) -> list[str | None]:
    """Each image's top folder. In a dataset that is split already, partitions are passed over."""
    found = partition_folders(images)
    paths = {folder: folder.split("/") for folder in set(map(posixpath.dirname, images))}
    if len({partition for _, partition in found.values()}) > 1:
        wrapping = len(PurePosixPath(posixpath.commonpath(list(found))).parts)
        for folder, (depth, _) in found.items():
            paths[folder] = paths[folder][wrapping:depth] + paths[folder][depth + 1 :] or ["images"]
    return [paths[posixpath.dirname(image)][0] or None for image in images]


def _is_fold_folder(name: str) -> bool:
    return name.lower().startswith("fold") and bool(_FOLD_NAME.fullmatch(name.lower()))


def _fold(typed: str) -> str:
    number = _FOLD_NAME.fullmatch(typed.lower())
    name = str(int(number[1])) if number else typed.casefold()
    # As in scikit-learn, fold -1 is never held out.
    return "train" if name == "-1" else FOLD + name


def read_split_table(path: Path, optional: Sequence[str] = ()) -> tuple[Table, pl.DataFrame]:
    """The table, and its cells with `split` as train, val, test, UNUSED or FOLD and a name."""
    table = read_table(path, ("image", ("split", "fold")), optional)
    typed = "split" if "split" in table.header else "fold"
    cells = table.cells.with_columns(typed=typed)
    table.refuse(cells.filter(image=""), "the image cell is empty.")
    names = set(cells["typed"].unique()) - {""}
    unused = {name: UNUSED for name in names if name.lower() == UNUSED}
    # A column called fold often holds train and test.
    meant = partition_names(names)
    if not meant and (typed == "fold" or all(map(_is_fold_folder, names - unused.keys()))):
        meant = {name: _fold(name) for name in names}
    split = pl.col("typed").replace_strict(meant | unused, default=None, return_dtype=pl.String)
    cells = cells.with_columns(split=split)
    expected = "a fold" if any(FOLD in part for part in meant.values()) else "train, val, test"
    cause = f"{{typed!r}} is not {expected} or {UNUSED}."
    table.refuse(cells.filter(pl.col("split").is_null()), cause)
    return table, cells.drop("typed", "fold", strict=False)
