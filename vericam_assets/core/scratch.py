"""Arrays that may not fit in memory. They go to nameless files, which no crash leaves behind."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain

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
