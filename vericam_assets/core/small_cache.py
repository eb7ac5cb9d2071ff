"""A disk cache of a few kilobytes for each of millions of keys, in one SQLite file."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from vericam_assets.core.files import checksum
from vericam_assets.core.parallel import batches

_KEYS_A_QUERY = 500
_CHECKSUM = 4
_SETUP = """
pragma page_size = 16384;
pragma synchronous = off;
pragma cache_size = -65536;
create table if not exists entries (key text primary key, value blob);
"""


@dataclass(frozen=True)
class SmallCache:
    """Safe to share between threads and processes: an entry is whole, or counts as absent."""

    file: Path

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.file, timeout=60)) as database, database:
                yield database
        except sqlite3.OperationalError:
            # The disk is full, or another process is slow. The work is then done without a cache.
            pass
        except sqlite3.DatabaseError:
            self.file.unlink(missing_ok=True)

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        rows = []
        with self._opened() as database:
            for some in batches(keys, _KEYS_A_QUERY):
                query = f"select * from entries where key in ({','.join('?' * len(some))})"
                rows += database.execute(query, some).fetchall()
        return {
            key: value
            for key, held in rows
            if isinstance(held, bytes)
            and held[-_CHECKSUM:] == checksum(key, value := held[:-_CHECKSUM])
        }

    def put(self, values: Mapping[str, bytes]) -> None:
        with self._opened() as database:
            database.executescript(_SETUP)
            rows = ((key, value + checksum(key, value)) for key, value in values.items())
            database.executemany("replace into entries values (?, ?)", rows)

    def forget(self, keys: Sequence[str]) -> None:
        with self._opened() as database:
            database.executemany("delete from entries where key = ?", zip(keys))
