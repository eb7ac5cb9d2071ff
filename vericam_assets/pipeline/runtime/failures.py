"""Runs in this process: quiet, and failing with the error that a user should read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
from sqlalchemy.exc import DBAPIError

from vericam_assets.core.errors import VeriCamError

QUIET: dict[str, Any] = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except dg.DagsterExecutionInterruptedError as error:
        raise KeyboardInterrupt from error
    except Exception as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, VeriCamError | DBAPIError | OSError):
            cause = cause.__context__ if isinstance(cause, dg.Failure) else cause.__cause__
        if isinstance(cause, DBAPIError):
            raise VeriCamError(f"Dagster's database failed: {cause.orig}".strip()) from error
        if cause and cause is not error:
            raise cause from None
        raise
