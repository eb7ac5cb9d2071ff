"""A folder of results that a later run can extend."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from vericam_assets.datasets.tables import write_table
from vericam_assets.errors import VeriCamError, command
from vericam_assets.files import LEDGER
from vericam_assets.ledger.book import Ledger, now
from vericam_assets.ledger.checks import Check, run_checks
from vericam_assets.ledger.folders import REVISIONS, read_earlier, results_folder
from vericam_assets.ledger.splits import current_split
from vericam_assets.ledger.storage import save_ledger
from vericam_assets.outputs.folder import claim
from vericam_assets.outputs.names import REPORT, SPLIT_PAGE, extension
from vericam_assets.reports.gallery import write_discovery
from vericam_assets.reports.leaks import write_split
from vericam_assets.reports.publishing import publish_results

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
    merging: str | None


def write_ledger(ledger: Ledger, folder: Path) -> None:
    save_ledger(ledger, folder / LEDGER)
    write_table(ledger.events, folder / "events.csv")


def write_results(
    ledger: Ledger, folder: Path, out: Path | None, *, gallery: bool = True
) -> list[Check]:
    """The files of `discover` and of any split. Without the gallery, the report is the split's.

    `out` is where they will be published, for the commands that the pages advise.
    """
    history = _History(
        ledger.revision,
        ledger.time,
        run_checks(ledger, out),
        ledger.events.filter(pl.col("event") != "opened").tail(_EVENTS_SHOWN).reverse().to_dicts(),
        ledger.images["camera"].n_unique() - ledger.usable["camera"].n_unique(),
        SPLIT_PAGE if ledger.split else None,
        gallery,
        command("cameras", "merge", "--out", out, "FIRST", "SECOND") if out else None,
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
    with claim(out, ()) as output, tempfile.TemporaryDirectory() as scratch:
        ledger = correction(read_earlier(out).revised(now()))
        gallery = not ledger.split or SPLIT_PAGE in output.ours
        output.require_free(extension(split=not gallery, carried_split=bool(ledger.split)))
        write_results(ledger, Path(scratch), output.folder, gallery=gallery)
        publish_results(output, Path(scratch), ledger.root, extend=out)
    return ledger
