"""The paper's two 60/20/20 splits. An assignment, once made, is only ever extended."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl
from filelock import FileLock

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import digest, read_record, write_record
from vericam_assets.sources.partition_names import SPLITS
from vericam_assets.sources.protocols import CROSS_DEVICE

# Fifths, so that ties between partitions are exact.
SHARES = {"train": 3, "val": 1, "test": 1}
MIN_CROSS_DEVICE_CAMERAS = 6
_LEDGER_FORMAT = 1


class TooSmallError(VeriCamError):
    """The dataset has too few cameras or images for a scenario."""


def _deficits(counts: Counter[str]) -> dict[str, int]:
    """How far each partition would be below its share, with one item more to place."""
    total = counts.total() + 1
    return {split: SHARES[split] * total - 5 * counts[split] for split in SPLITS}


def _shuffled(keys: Iterable[str], seed: int) -> list[str]:
    return sorted(set(keys), key=lambda key: digest(seed, key))


def assign_cameras(cameras: Iterable[str], earlier: Mapping[str, str], seed: int) -> dict[str, str]:
    """Device level. Each partition gets the two cameras that an impostor pair needs, first."""
    order = _shuffled(cameras, seed)
    assignment = {camera: earlier[camera] for camera in order if camera in earlier}
    counts = Counter(assignment.values())
    for camera in order:
        if camera not in assignment:
            # Sainte-Laguë's rule, which gives the paper's 368, 122 and 122 for 612 cameras.
            split = max(SPLITS, key=lambda s: (counts[s] < 2, SHARES[s] / (2 * counts[s] + 1)))
            assignment[camera] = split
            counts[split] += 1
    return assignment


def assign_images(
    cameras: Mapping[str, str], earlier: Mapping[str, str], seed: int
) -> dict[str, str]:
    """Image level, within each camera. `cameras` maps each image to its camera."""
    assignment = {image: earlier[image] for image in cameras if image in earlier}
    overall = Counter(assignment.values())
    within: dict[str, Counter[str]] = {camera: Counter() for camera in cameras.values()}
    for image, split in assignment.items():
        within[cameras[image]][split] += 1
    for image in _shuffled(cameras.keys() - assignment.keys(), seed):
        counts = within[cameras[image]]
        here, everywhere = _deficits(counts), _deficits(overall)
        split = max(SPLITS, key=lambda name: (here[name], everywhere[name]))
        assignment[image] = split
        counts[split] += 1
        overall[split] += 1
    return assignment


def seeded_split(images: pl.DataFrame, scenario: str, seed: int, ledger: Path) -> pl.DataFrame:
    """Add a `split` column, keeping every assignment that the ledger file holds.

    An image is recognised by its content or else by its path, so neither renaming nor re-encoding
    moves it. The ledger also remembers what has been deleted, in case it returns.
    """
    ledger.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(ledger.with_suffix(".lock")):
        record = read_record(ledger, _LEDGER_FORMAT) if ledger.exists() else {}
        columns = ["camera"] if scenario == CROSS_DEVICE else ["image", "content"]
        earlier = {
            row[columns[-1]]: record[column][row[column]]
            for column in columns
            for row in images.iter_rows(named=True)
            if row[column] in record.get(column, {})
        }
        if scenario == CROSS_DEVICE:
            assignment = assign_cameras(images["camera"], earlier, seed)
        else:
            cameras = dict(images.select("content", "camera").iter_rows())
            assignment = assign_images(cameras, earlier, seed)
        splits = images.with_columns(split=pl.col(columns[-1]).replace_strict(assignment))
        require_usable(splits, scenario)
        for column in columns:
            record.setdefault(column, {}).update(splits.select(column, "split").iter_rows())
        write_record(ledger, _LEDGER_FORMAT, record)
    return splits


def protocol_split(
    images: pl.DataFrame, scenario: str, assignment: Mapping[str, str]
) -> pl.DataFrame:
    """Add a protocol's `split` column, leaving out the images that it does not cover."""
    split = pl.col("image").replace_strict(assignment, default=None, return_dtype=pl.String)
    splits = images.with_columns(split=split).drop_nulls("split")
    require_usable(splits, scenario)
    return splits


def require_usable(splits: pl.DataFrame, scenario: str) -> None:
    """Every partition must offer both genuine and impostor pairs."""
    total = splits["camera"].n_unique()
    if scenario == CROSS_DEVICE and total < MIN_CROSS_DEVICE_CAMERAS:
        raise TooSmallError(
            f"Too few cameras to split: {scenario} needs {MIN_CROSS_DEVICE_CAMERAS}, two for each "
            f"partition, and has {total}. Add cameras or lower --min-images."
        )
    for split in SPLITS:
        cameras = splits.filter(pl.col("split") == split)["camera"]
        if cameras.n_unique() < 2:
            raise TooSmallError(
                f"Too few cameras to split: the {scenario} {split} partition has "
                f"{cameras.n_unique()} and needs two."
            )
        if not cameras.is_duplicated().any():
            raise TooSmallError(
                f"Too few images to split: no camera has two in the {scenario} {split} partition. "
                "Add images, or choose the other --scenario."
            )


def shared_between_partitions(splits: pl.DataFrame, column: str) -> list[str]:
    """The values of `column` that occur in more than one partition."""
    partitions = splits.group_by(column).agg(pl.col("split").n_unique())
    return partitions.filter(pl.col("split") > 1)[column].sort().to_list()


def partition_sizes(splits: pl.DataFrame) -> dict[str, int]:
    """The paper's Table I."""
    sizes: dict[str, int] = {}
    for split in SPLITS:
        part = splits.filter(pl.col("split") == split)
        sizes |= {f"{split}_images": part.height, f"{split}_cameras": part["camera"].n_unique()}
    return sizes
