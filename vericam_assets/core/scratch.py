"""Arrays that may not fit in memory. They go to nameless files, which no crash leaves behind."""

import os
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import IO

import numpy as np
from numpy.typing import NDArray

from vericam_assets.core.home import home

IN_MEMORY_BYTES = 2**27
BLOCK = 4096


def blocks_of(rows: NDArray) -> Iterator[NDArray]:
    return (rows[start : start + BLOCK] for start in range(0, max(len(rows), 1), BLOCK))


def stack_rows(blocks: Iterable[NDArray]) -> NDArray:
    """`np.concatenate`, but a large result is mapped from disk, so the system can page it out."""
    rest, held, size = iter(blocks), [], 0
    for block in rest:
        held.append(block)
        if (size := size + block.nbytes) > IN_MEMORY_BYTES:
            break
    else:
        return np.concatenate(held)
    # The system's folder for temporary files is often in memory.
    with tempfile.TemporaryFile(dir=home()) as file:
        for block in chain(held, rest):
            file.write(np.ascontiguousarray(block).data)
        file.flush()
        return np.asarray(np.memmap(file, block.dtype, "c")).reshape(-1, *block.shape[1:])


def take_rows(array: NDArray, rows: NDArray) -> NDArray:
    """`array[rows]`, as `stack_rows` keeps it."""
    return stack_rows(array[some] for some in blocks_of(rows))


class Shelf:
    """Lists of arrays by number, for several threads, until it is closed."""

    def __init__(self) -> None:
        self._file: IO[bytes] = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES, dir=str(home()))  # noqa: SIM115
        self._places: dict[int, tuple[int, int]] = {}
        self._lock = threading.Lock()

    def put(self, key: int, arrays: Sequence[NDArray]) -> None:
        with self._lock:
            self._places[key] = self._file.seek(0, os.SEEK_END), len(arrays)
            for array in arrays:
                np.save(self._file, array, allow_pickle=False)

    def get(self, key: int) -> list[NDArray]:
        with self._lock:
            place, count = self._places[key]
            self._file.seek(place)
            return [np.load(self._file, allow_pickle=False) for _ in range(count)]

    def close(self) -> None:
        self._file.close()
