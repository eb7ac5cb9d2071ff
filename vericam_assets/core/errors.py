"""The error that users are meant to read."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class VeriCamError(Exception):
    """A mistake in the input or the set-up. The message names the file and the cause."""


class UnreachableError(VeriCamError):
    """A whole source has failed, so no file of it may be taken for a bad one."""


@contextmanager
def passing_over_bad_files() -> Iterator[None]:
    try:
        yield
    except UnreachableError:
        raise
    except VeriCamError:
        pass


def some(names: Iterable[object], limit: int = 5) -> str:
    """List the first few names for a message, and count the rest."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def command(*arguments: object) -> str:
    """A command for a message, which does the same wherever it is pasted."""
    return shlex.join(["vericam", *map(str, arguments)])
