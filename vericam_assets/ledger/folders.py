"""The ledger in a folder of results."""

from pathlib import Path

import polars as pl

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import LEDGER, read_json
from vericam_assets.ledger.book import Ledger, SplitSettings
from vericam_assets.ledger.journal import JOURNAL, Journal, taken_up
from vericam_assets.ledger.lasting_split import adopt_split
from vericam_assets.ledger.ledger_file import load_ledger, read_summary
from vericam_assets.sources.partition_names import SPLITS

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


def journal_of(folder: Path) -> Journal:
    """That of a `results_folder`."""
    return (
        watch_journal(folder.parents[1])
        if folder.parent.name == REVISIONS
        else Journal(folder / JOURNAL)
    )


def watch_journal(out: Path) -> Journal:
    """It is for all of the revisions. Other results can share a watch's folder."""
    return Journal(out / ".vericam-watch-corrections.json")


def read_earlier(folder: Path) -> Ledger:
    """With the corrections that are waiting for it."""
    # These come first, since they may be dropped as soon as a later ledger has them.
    waiting = journal_of(folder := results_folder(folder)).read()
    return taken_up(read_stored(folder), waiting)


def read_stored(folder: Path) -> Ledger:
    ledger = load_ledger(folder / LEDGER)
    if ledger.split or not (settings := _split_beside(folder)):
        return ledger
    return adopt_split(ledger, settings, pl.read_parquet(folder / "splits.parquet", glob=False))


def _split_beside(folder: Path) -> SplitSettings | None:
    """In version 0.1.0, a `discover` after a `split` left the split's tables beside its ledger."""
    try:
        parts = read_json(folder / "split.json")["partitions"]
        shares = [parts[name]["share_asked"] if name in parts else 0 for name in SPLITS]
    except (VeriCamError, KeyError, TypeError):
        return None
    if not (folder / "splits.parquet").exists():
        return None
    return (
        SplitSettings("/".join(map(str, shares)))
        if any(shares)
        else SplitSettings(folds=len(parts))
    )


def earlier_split(extend: Path | None) -> SplitSettings | None:
    if not extend:
        return None
    folder = results_folder(extend)
    stored = read_summary(folder / LEDGER)["split"]
    return SplitSettings(**stored) if stored else _split_beside(folder)
