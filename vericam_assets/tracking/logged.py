"""The runs that a SQLite store is known to hold, so that a repeat need not load MLflow to ask."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from vericam_assets.core.files import read_cached, write_cached
from vericam_assets.sources.scan import stamp_of
from vericam_assets.tracking.store import Store

# By key: an experiment's ID and a run's.
Runs = dict[str, list[str]]


class Logged:
    """All is forgotten when anything else writes to the store, as that may have deleted a run."""

    def __init__(self, store: Store) -> None:
        self._database, self._memo = store.file, store.folder / "logged"

    def _stamp(self) -> str | None:
        file = self._database
        return f"{file}:{stamp_of(file.stat())}" if file and file.exists() else None

    def read(self) -> Runs:
        stamp, runs = json.loads(read_cached(self._memo) or "[null, {}]")
        return dict(runs) if stamp == self._stamp() else {}

    @contextmanager
    def writing(self) -> Iterator[Runs]:
        """For use under the store's lock."""
        yield (runs := self.read())
        if stamp := self._stamp():
            write_cached(self._memo, json.dumps([stamp, runs]).encode())
