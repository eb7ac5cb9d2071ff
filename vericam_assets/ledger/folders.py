"""The ledger in a folder of results."""

import logging
from pathlib import Path

import polars as pl

from vericam_assets.datasets.labels import SPLITS
from vericam_assets.errors import VeriCamError
from vericam_assets.files import content_digest, read_bytes, read_json, replacing
from vericam_assets.ledger.book import Ledger, SplitSettings
from vericam_assets.ledger.splits import adopt_split, inherit_settings
from vericam_assets.ledger.storage import LEDGER, load_ledger, read_summary
from vericam_assets.splitting.fair import SplitPlan

log = logging.getLogger(__name__)

# In a watch's output: a link, and the folder into which it points.
CURRENT, REVISIONS = "current", ".revisions"


def results_folder(folder: Path) -> Path:
    """An output folder, or the current results in a watch's."""
    for candidate in (folder, folder / CURRENT):
        if (candidate / LEDGER).is_file():
            return candidate.resolve()
    raise VeriCamError(
        f"{folder} has no {LEDGER}. Name the --out of an earlier `discover`, `split` or `watch`."
    )


def read_earlier(folder: Path) -> Ledger:
    """The folder's ledger, with any split that a later `discover` left beside it."""
    folder = results_folder(folder)
    ledger = load_ledger(folder / LEDGER)
    if ledger.split or not (folder / "splits.parquet").exists():
        return ledger
    table = pl.read_parquet(folder / "splits.parquet", glob=False)
    parts = read_json(folder / "split.json")["partitions"]
    if "fold" in table.columns:
        return adopt_split(ledger, SplitSettings(folds=len(parts)), table)
    shares = (parts[name]["share_asked"] if name in parts else 0 for name in SPLITS)
    return adopt_split(ledger, SplitSettings("/".join(map(str, shares))), table)


def planned(wanted: SplitSettings, extend: Path | None) -> SplitPlan:
    """The partitions of a split, which may come from the one that it extends."""
    earlier = read_earlier(extend).split if extend else None
    return (inherit_settings(earlier, wanted) or wanted).plan


def set_aside_history(out: Path, extend: Path | None) -> None:
    """Copy the ledger in `out` if a run is about to replace IDs or corrections that it lacks."""
    if not (ledger := out / LEDGER).is_file():
        return
    held = read_summary(ledger)
    if extend:
        lost = held["corrections"] > read_summary(results_folder(extend) / LEDGER)["corrections"]
    else:
        lost = held["revision"] > 1
    if lost:
        kept = out / "replaced" / content_digest(data := read_bytes(ledger))[:8]
        with replacing(kept / LEDGER, durable=True) as draft:
            draft.write_bytes(data)
        log.warning("This does not go on from %s. To do that later: --extend %s", ledger, kept)
