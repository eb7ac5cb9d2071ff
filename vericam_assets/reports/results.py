"""A folder of results that a later run can extend."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from vericam_assets.datasets.tables import write_table
from vericam_assets.errors import VeriCamError
from vericam_assets.ledger.book import Ledger, now
from vericam_assets.ledger.checks import Check, run_checks
from vericam_assets.ledger.folders import REVISIONS, read_earlier, results_folder
from vericam_assets.ledger.splits import current_split
from vericam_assets.ledger.storage import LEDGER, save_ledger
from vericam_assets.reports.gallery import write_discovery
from vericam_assets.reports.leaks import write_split
from vericam_assets.reports.output import REPORT, SPLIT_PAGE, holding, publish

_EVENTS_SHOWN = 12


@dataclass(frozen=True)
class _History:
    revision: int
    time: str | None
    checks: list[Check]
    events: list[dict[str, Any]]
    dormant: int
    split_page: str | None
    gallery: bool


def write_ledger(ledger: Ledger, folder: Path) -> None:
    save_ledger(ledger, folder / LEDGER)
    write_table(ledger.events, folder / "events.csv")


def write_results(ledger: Ledger, folder: Path, *, gallery: bool = True) -> list[Check]:
    """The files of `discover` and of any split. Without the gallery, the report is the split's."""
    history = _History(
        ledger.revision,
        ledger.time,
        run_checks(ledger),
        ledger.events.filter(pl.col("event") != "opened").tail(_EVENTS_SHOWN).reverse().to_dicts(),
        ledger.images["camera"].n_unique() - ledger.usable["camera"].n_unique(),
        SPLIT_PAGE if ledger.split else None,
        gallery,
    )
    survey = ledger.survey()
    if gallery:
        write_discovery(survey, folder, history)
    else:
        write_table(survey.cameras, folder / "cameras.csv")
    if ledger.split:
        page = SPLIT_PAGE if gallery else REPORT
        write_split(survey, current_split(ledger), folder, history, page)
    write_ledger(ledger, folder)
    return history.checks


def correct_results(out: Path, correction: Callable[[Ledger], Ledger]) -> Ledger:
    """Apply a correction to the output of `discover` or `split`, and write that again."""
    if results_folder(out).parent.name == REVISIONS:
        raise VeriCamError(f"{out} belongs to a watch that is not active here. Watch it again.")
    with holding(out, out), tempfile.TemporaryDirectory() as scratch:
        ledger = correction(read_earlier(out).revised(now()))
        gallery = not ledger.split or (out / SPLIT_PAGE).exists()
        write_results(ledger, Path(scratch), gallery=gallery)
        publish(Path(scratch), out)
    return ledger
