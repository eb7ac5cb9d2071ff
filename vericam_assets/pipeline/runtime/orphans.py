"""End the runs whose process is gone. Dagster's default launcher cannot tell that by itself."""

import json
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from filelock import FileLock

from vericam_assets.core.home import home, lock_file
from vericam_assets.core.locks import is_held

LOCATION = "vericam_assets.definitions"
WATCH_TAG = "vericam/watch"
# On the runs that a retraining makes: the ID of its own.
RETRAINING_TAG = "vericam/retraining"
# On a command's runs: a lock that it holds for as long as it lives.
_LOCK_TAG = ".vericam/lock"
# On a launched run: the code server that is its parent.
_SERVER_TAG = ".dagster/grpc_info"
_UNDER_WAY = [
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]


@contextmanager
def sign_of_life() -> Iterator[dict[str, str]]:
    """The tags for runs in this process."""
    try:
        with FileLock(lock := lock_file(f"run-{uuid.uuid4().hex}")):
            yield {_LOCK_TAG: str(lock)}
    finally:
        lock.unlink(missing_ok=True)


def end_orphans(instance: dg.DagsterInstance) -> None:
    """Their backfills then go on or end, and a new run resumes any training."""
    for listed in instance.get_runs(dg.RunsFilter(statuses=_UNDER_WAY)):
        # It may have ended by itself while it was being looked at.
        if not _is_gone(instance, listed) or not (run := instance.get_run_by_id(listed.run_id)):
            continue
        if run.status == dg.DagsterRunStatus.CANCELING:
            instance.report_run_canceled(run)
        elif not run.is_finished:
            instance.report_run_failed(run, "The run's process is gone.")


def _is_gone(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    """The instance may be the user's own, so a run that is not provably ours is left alone."""
    if lock := run.tags.get(_LOCK_TAG):
        return Path(lock).parent == home() / "locks" and not is_held(Path(lock))
    if parent := run.tags.get(RETRAINING_TAG):
        own = instance.get_run_by_id(parent)
        return not own or own.is_finished or _is_gone(instance, own)
    address = json.loads(run.tags.get(_SERVER_TAG, "{}")).get("socket")
    if not address or run.tags.get("dagster/code_location") != LOCATION:
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        try:
            probe.connect(address)
        except OSError as error:
            return isinstance(error, FileNotFoundError | ConnectionRefusedError)
    return False
