"""Corrections as a table of `action`, `first` and `second`."""

from itertools import groupby
from pathlib import Path

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.ledger.book import Ledger
from vericam_assets.ledger.corrections import NEW, Pictures, camera_of
from vericam_assets.ledger.journal import ACTIONS, MERGE, MOVE, RENAME
from vericam_assets.sources.labels import camera_id
from vericam_assets.sources.tables import Row, Table, read_table

COLUMNS = ("action", "first", "second")
MAX_ROWS = 10_000


def read_corrections(file: Path) -> Table:
    table = read_table(file, COLUMNS)
    if not 0 < len(table) <= MAX_ROWS:
        raise VeriCamError(f"{file} has {len(table):,} corrections. Give 1 to {MAX_ROWS:,}.")
    for row in table:
        if row.cells["action"].lower() not in ACTIONS:
            raise VeriCamError(
                f"{row.where}: {row.cells['action']!r} is not one of {some(ACTIONS)}."
            )
        if not all(row.cells.values()):
            raise VeriCamError(f"{row.where}: give both first and second.")
    return table


def apply_table(ledger: Ledger, table: Table) -> Ledger:
    """Row by row. A camera that an earlier row merged or renamed can go by its old ID."""
    pictures = Pictures(ledger, table.path.parent)

    def meant(typed: str) -> str:
        name = camera_id(typed, "The camera")
        if name is not None and name in ledger.names:
            return ledger.successors.get(name, name)
        return pictures.find(typed) or typed

    def batch(row: Row) -> str:
        """Moves to one camera are made together, which is quicker."""
        together = row.cells["action"].lower() == MOVE and row.cells["second"] != NEW
        return row.cells["second"] if together else row.where

    for _, batched in groupby(table, batch):
        row, *_ = rows = list(batched)
        action, first, second = (row.cells[column] for column in COLUMNS)
        try:
            if (action := action.lower()) == MOVE:
                images = [pictures.require((row := each).cells["first"]) for each in rows]
                ledger = ACTIONS[MOVE](ledger, images, second if second == NEW else meant(second))
            elif action == RENAME:
                if camera_of(ledger, meant(first)) != camera_id(second, "The new name"):
                    ledger = ACTIONS[RENAME](ledger, [meant(first)], second)
            elif first == second or meant(first) != meant(second) or action != MERGE:
                ledger = ACTIONS[action](ledger, [meant(first)], meant(second))
        except VeriCamError as error:
            raise type(error)(f"{row.where}: {error}") from error
    return ledger
