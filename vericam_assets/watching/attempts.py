"""One attempt at a time for each task of a watch, with a record that outlives a kill."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import read_record, write_record
from vericam_assets.core.locks import is_held, taking_turns
from vericam_assets.watching.watches import FORMAT, Watch

UPDATE, RETRAINING = "update", "retraining"


@dataclass(frozen=True)
class Attempts:
    watch: Watch
    task: str

    @property
    def lock(self) -> Path:
        return self.watch.folder / f"{self.task}.lock"

    @property
    def _record(self) -> Path:
        return self.watch.folder / f"{self.task}-attempt.json"

    @property
    def running(self) -> bool:
        return is_held(self.lock)

    @property
    def error(self) -> str | None:
        """Why the last attempt that ended did not succeed."""
        # The lock is asked on both sides of the record, as an attempt may begin or end meanwhile.
        running, (error, begun) = self.running, self._read()
        return self._killed if begun and not (running or self.running) else error

    @property
    def idle_seconds(self) -> float:
        """Since an attempt last began or ended."""
        return time.time() - (self._record.stat().st_mtime if self._record.exists() else 0)

    @property
    def _killed(self) -> str:
        return f"The last {self.task} was stopped before it ended."

    def _read(self) -> tuple[str | None, bool]:
        if not self._record.exists():
            return None, False
        record = read_record(self._record, FORMAT)
        return record["error"], record["begun"]

    def _write(self, error: str | None, *, begun: bool) -> None:
        write_record(self._record, FORMAT, {"begun": begun, "error": error})

    @contextmanager
    def turn(self) -> Iterator[None]:
        with taking_turns(self.lock, f"the {self.task} of {self.watch.images}"):
            yield

    @contextmanager
    def attempt(self) -> Iterator[None]:
        with self.turn():
            error, begun = self._read()
            self._write(self._killed if begun else error, begun=True)
            try:
                yield
            except Exception as failure:
                plain = isinstance(failure, VeriCamError | OSError)
                # On a full disk this fails too, and the record still says that it did not end.
                with suppress(OSError):
                    self._write(str(failure) if plain else repr(failure), begun=False)
                raise
            self._write(None, begun=False)
