"""The files of `discover` and `split`, which a later run can extend."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from vericam_assets.core.errors import command
from vericam_assets.core.files import LEDGER
from vericam_assets.ledger.book import Ledger
from vericam_assets.ledger.drift_and_leaks import Check, run_checks
from vericam_assets.ledger.lasting_split import current_split
from vericam_assets.ledger.ledger_file import save_ledger
from vericam_assets.outputs.names import REPORT, SPLIT_PAGE, WARNINGS
from vericam_assets.reports.gallery import write_discovery
from vericam_assets.reports.leaks import write_split
from vericam_assets.sources.tables import write_table

_EVENTS_SHOWN = 12


@dataclass(frozen=True)
class _History:
    ledger: Ledger
    checks: list[Check]
    gallery: bool
    reviewing: str | None

    @property
    def events(self) -> list[dict[str, Any]]:
        changes = self.ledger.events.filter(pl.col("event") != "opened")
        return changes.tail(_EVENTS_SHOWN).reverse().to_dicts()

    @property
    def dormant(self) -> int:
        return self.ledger.images["camera"].n_unique() - self.ledger.usable["camera"].n_unique()


def write_results(
    ledger: Ledger,
    folder: Path,
    out: Path | None = None,
    *,
    first: bool = False,
    gallery: bool = True,
) -> dict[str, float]:
    """Returns the figures. Without the gallery, the report is the split's.

    `out` is where they will be published, for the commands that the pages advise. A `first` run has
    no history to show.
    """
    discovery, checks = ledger.result(), run_checks(ledger, out)
    reviewing = command("review", out) if out else None
    history = None if first else _History(ledger, checks, gallery, reviewing)
    figures: dict[str, float] = {
        "cameras": ledger.usable["camera"].n_unique(),
        "images": ledger.usable.height,
        "skipped": ledger.files["problem"].count(),
        "failed_checks": sum(not check.passed for check in checks),
    }
    if gallery:
        write_discovery(discovery, folder, history)
    elif history:
        write_table(discovery.cameras, folder / "cameras.csv")
    if ledger.split:
        page = SPLIT_PAGE if gallery else REPORT
        figures |= write_split(discovery, current_split(ledger, discovery), folder, history, page)
    warnings = "".join(f"Warning: {check.message}\n" for check in checks if not check.passed)
    # A split prints these among its own notes.
    warnings += "".join(f"Note: {note}\n" for note in discovery.notes if gallery)
    (folder / WARNINGS).write_text(warnings, encoding="utf-8")
    save_ledger(ledger, folder / LEDGER)
    write_table(ledger.events, folder / "events.csv")
    return figures
