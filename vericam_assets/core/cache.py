"""A disk cache of arrays, keyed by content, that drops the least recently used past a size cap."""

import glob
import io
import os
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vericam_assets.core.files import read_cached, replacing, write_cached

_DISK_BLOCK = 4096


class ArrayCache:
    """Safe to share between threads and processes: an entry is whole, or counts as absent."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = folder
        self.max_bytes = max_bytes
        # The bytes at the last count, then those of each entry since. With it, a new process need
        # not list a million files.
        self._tally = folder / "tally"
        self._lock = threading.Lock()
        self._used: int | None = None

    def _path(self, space: str, key: str) -> Path:
        return self._folder / f"{space}/{key[:2]}/{key}.npy"

    def has(self, space: str, key: str) -> bool:
        return self._path(space, key).exists()

    def get(self, space: str, key: str) -> NDArray | None:
        path = self._path(space, key)
        if (data := read_cached(path)) is None:
            return None
        with suppress(OSError):
            os.utime(path)
        array: NDArray = np.load(io.BytesIO(data), allow_pickle=False)
        return array

    def put(self, space: str, key: str, array: NDArray) -> None:
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        write_cached(self._path(space, key), buffer.getvalue())
        size = _on_disk(buffer.tell())
        with self._lock:
            if not self._tally.exists():
                self._used = self._trim()
                return
            if self._used is None:
                self._used = int(np.fromfile(self._tally, np.uint64).sum(dtype=float))
            with self._tally.open("ab") as tally:
                tally.write(np.uint64(size).tobytes())
            self._used += size
            if self._used > self.max_bytes:
                self._used = self._trim()

    def _trim(self) -> int:
        entries = []
        for name in glob.iglob("*/*/*.npy", root_dir=self._folder):
            with suppress(FileNotFoundError):
                stat = os.stat(f"{self._folder}/{name}")
                entries.append((stat.st_mtime_ns, _on_disk(stat.st_size), name))
        used = sum(size for _, size, _ in entries)
        if used > self.max_bytes:
            # Going well under the cap keeps these walks rare.
            for _, size, name in sorted(entries):
                if used <= 0.9 * self.max_bytes:
                    break
                (self._folder / name).unlink(missing_ok=True)
                used -= size
        with replacing(self._tally) as draft:
            draft.write_bytes(np.uint64(used).tobytes())
        return used


def _on_disk(size: int) -> int:
    return -(-size // _DISK_BLOCK) * _DISK_BLOCK
