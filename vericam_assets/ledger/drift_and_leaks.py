"""What is checked after every update: that the split holds, and that the feed has not drifted."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import bdtrc

from vericam_assets.core.errors import command, some
from vericam_assets.ledger.book import Ledger
from vericam_assets.ledger.lasting_split import leaks
from vericam_assets.splitting.plans import title

LEAK = "no_camera_across_partitions"
# By check: the column that it follows, and what that counts.
DRIFTS = {
    "steady_share_of_new_cameras": ("new_camera", "are from new cameras"),
    "steady_share_of_doubtful_images": ("doubtful", "are doubtful"),
    "steady_share_of_dead_frames": ("dead", "are blank or unreadable"),
}
DESCRIPTIONS = {LEAK: "No camera has published images in two partitions."} | {
    name: f"The share of new files that {counts} has not jumped."
    for name, (_, counts) in DRIFTS.items()
}
# The latest updates are pooled up to this many files, and held against those before them.
_RECENT, _USUAL = 20, 500
# A jump doubles the usual share, but is at least the first of these and need not pass the second.
_JUMP = (0.05, 0.15)
_BY_CHANCE = 0.01
_NAMED = 20


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    message: str
    cameras: list[str] = field(default_factory=list)


def run_checks(ledger: Ledger, out: Path | None) -> list[Check]:
    """`out` is where the results are published, so that a message can say how to mend them."""
    return [leak_check(ledger, out), *(_drift(ledger.updates, name) for name in DRIFTS)]


def leak_check(ledger: Ledger, out: Path | None) -> Check:
    if (found := leaks(ledger)).is_empty():
        return Check(LEAK, True, "No camera is in two partitions.")
    named = (
        f"{camera} (in {title(home)}, with {count:,} in {title(partition)})"
        for camera, home, partition, count in found.rows()
    )
    mend = f" To move those images, run: {command('cameras', 'mend', '--out', out)}" if out else ""
    message = f"The published split leaks: {some(named, _NAMED)}.{mend}"
    return Check(LEAK, False, message, found["camera"].unique(maintain_order=True).to_list())


def _drift(updates: pl.DataFrame, name: str) -> Check:
    column, counts = DRIFTS[name]
    latest_first = updates.filter(pl.col("files") > 0).reverse()
    before = pl.col("files").cum_sum() - pl.col("files")
    # The first update is the starting point, in which every camera is new.
    recent = latest_first.head(-1).filter(before < _RECENT)
    usual = latest_first[recent.height : -1 if column == "new_camera" else None]
    usual = usual.filter(before < _USUAL)
    if recent.is_empty():
        return Check(name, True, "There is nothing to compare yet.")
    (hits, files), (usual_hits, usual_files) = (
        part.select(column, "files").sum().row(0) for part in (recent, usual)
    )
    rate = usual_hits / max(usual_files, 1)
    # A rate of 0 would make a single file a surprise.
    surprising = bdtrc(hits - 1, files, max(rate, 0.02)) < _BY_CHANCE
    jumped = bool(surprising and hits / files > rate + np.clip(rate, *_JUMP))
    message = f"Of the last {files:,} files, {hits / files:.0%} {counts}"
    return Check(
        name, not jumped, message + (f", against {rate:.0%} before." if len(usual) else ".")
    )
