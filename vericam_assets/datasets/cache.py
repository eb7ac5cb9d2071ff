"""A disk cache of arrays, keyed by content, that drops the least recently used past a size cap."""

import os
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vericam_assets.files import replacing


class ArrayCache:
    """Safe to share between threads and processes: an entry is whole or absent."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = folder
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        self._used: int | None = None

    def _path(self, space: str, key: str) -> Path:
        return self._folder / space / key[:2] / f"{key}.npy"

    def get(self, space: str, key: str) -> NDArray | None:
        path = self._path(space, key)
        try:
            array: NDArray = np.load(path, allow_pickle=False)
            os.utime(path)
        except (OSError, ValueError, EOFError):
            return None
        return array

    def put(self, space: str, key: str, array: NDArray) -> None:
        with replacing(self._path(space, key)) as draft, draft.open("wb") as file:
            np.save(file, array, allow_pickle=False)
            size = file.tell()
        with self._lock:
            if self._used is None or self._used + size > self._max_bytes:
                self._used = self._trim()
            else:
                self._used += size

    def _trim(self) -> int:
        entries = []
        for path in self._folder.glob("*/*/*.npy"):
            with suppress(FileNotFoundError):
                stat = path.stat()
                entries.append((stat.st_mtime_ns, stat.st_size, path))
        used = sum(size for _, size, _ in entries)
        if used > self._max_bytes:
            # Going well under the cap keeps these walks rare.
            for _, size, path in sorted(entries):
                if used <= 0.9 * self._max_bytes:
                    break
                path.unlink(missing_ok=True)
                used -= size
        return used
