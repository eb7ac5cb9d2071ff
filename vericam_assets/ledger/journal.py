"""Corrections that are stored, and that the ledger does not have yet.

Writing a ledger takes longer the more images it has, and must wait for a running update. So the
review page writes its answers to a small file beside the results, and whoever reads the ledger next
takes them up. They name pictures by content, and so hold whatever has become of the cameras' IDs.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import digest, read_record, write_record
from vericam_assets.core.home import lock_file
from vericam_assets.ledger import corrections, undoing
from vericam_assets.ledger.book import Ledger, now

log = logging.getLogger(__name__)

JOURNAL, FORMAT = ".vericam-corrections.json", 1
MERGE, SEPARATE, MOVE, RENAME, UNDO = "merge", "separate", "move", "rename", "undo"
ACTIONS: dict[str, Callable[[Ledger, Sequence[str], str], Ledger]] = {
    MERGE: lambda ledger, first, second: corrections.merge(ledger, [*first, second]),
    SEPARATE: lambda ledger, first, second: corrections.separate(ledger, first[0], second),
    MOVE: corrections.move,
    RENAME: lambda ledger, first, second: corrections.rename(ledger, first[0], second),
}


@dataclass(frozen=True)
class Correction:
    """One of the ACTIONS, or else the undoing of the correction whose ID is `second`."""

    action: str
    first: Sequence[str]
    second: str
    id: str = field(default_factory=undoing.new_id)

    def apply(self, ledger: Ledger) -> Ledger:
        if self.action == UNDO:
            return undoing.with_id(undoing.undo(ledger, self.second), self.id, UNDO)
        return undoing.noted(ledger, ACTIONS[self.action](ledger, self.first, self.second), self.id)


@dataclass(frozen=True)
class Journal:
    file: Path

    def lock(self) -> FileLock:
        return FileLock(lock_file(digest(str(self.file.resolve()))))

    def read(self) -> list[Correction]:
        try:
            return [Correction(**entry) for entry in read_record(self.file, FORMAT)["corrections"]]
        except VeriCamError as error:
            if isinstance(error.__cause__, FileNotFoundError):
                return []
            raise

    def add(self, correction: Correction) -> None:
        with self.lock():
            self._write([*self.read(), correction])

    def _write(self, entries: Sequence[Correction]) -> None:
        write_record(self.file, FORMAT, {"corrections": [asdict(entry) for entry in entries]})

    def forget(self, stored: Ledger) -> None:
        """Drop those that a ledger has, once that is safely in their place."""
        with self.lock():
            if waiting := not_in(stored, self.read()):
                self._write(waiting)
            else:
                self.file.unlink(missing_ok=True)


def not_in(ledger: Ledger, entries: Sequence[Correction]) -> list[Correction]:
    known = set(ledger.corrections["id"])
    return [entry for entry in entries if entry.id not in known]


def taken_up(ledger: Ledger, entries: Sequence[Correction]) -> Ledger:
    """The next revision, with those that it lacks, or else the ledger itself."""
    if waiting := not_in(ledger, entries):
        ledger = ledger.revised(now())
    for entry in waiting:
        try:
            ledger = entry.apply(ledger)
        except VeriCamError as error:
            # It was sound when it was made. To stop here would stop every update from now on.
            log.warning("A correction from the review page no longer applies: %s", error)
            ledger = undoing.with_id(ledger, entry.id, f"not applied: {error}")
    return ledger
