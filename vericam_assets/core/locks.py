"""Locks between processes. The system drops them with a killed process."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

log = logging.getLogger(__name__)


def is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, timeout=0.2):
            return False
    except Timeout:
        return True


@contextmanager
def taking_turns(lock: Path, other: str) -> Iterator[None]:
    if is_held(lock):
        log.info("Waiting for %s.", other)
    with FileLock(lock):
        yield
