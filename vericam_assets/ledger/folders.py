"""The ledger in a folder of results."""

from pathlib import Path

import polars as pl

from vericam_assets.datasets.labels import SPLITS
from vericam_assets.errors import VeriCamError
from vericam_assets.files import read_json
from vericam_assets.ledger.book import Ledger, SplitSettings
from vericam_assets.ledger.splits import adopt_split, inherit_settings
from vericam_assets.ledger.storage import LEDGER, load_ledger, read_summary
from vericam_assets.splitting.fair import SplitPlan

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


def protect_corrections(out: Path, extend: Path | None) -> None:
    """Results can be made again, but a user's corrections cannot."""
    if not (out / LEDGER).is_file() or (extend and results_folder(extend) == out.resolve()):
        return
    carried = read_summary(results_folder(extend) / LEDGER)["corrections"] if extend else 0
    if read_summary(out / LEDGER)["corrections"] > carried:
        raise VeriCamError(
            f"{out} holds corrections, which this would lose. Add `--extend {out}` to keep them, "
            "or choose another --out."
        )
