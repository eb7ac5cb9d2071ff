"""Free what can be made again. It is safe beside runs, and never touches a ledger or a model."""

import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from vericam_assets.core.home import file_memos, home
from vericam_assets.pipeline.runtime.instance import open_instance
from vericam_assets.sources.inspection import memo_file
from vericam_assets.sources.locations import locate
from vericam_assets.watching.watches import active_watches
from vericam_assets.workflow.results import locations_in_use

# Anything younger may belong to a run that is under way.
_SETTLED_SECONDS = 3600
_SUPERSEDED_SECONDS = 24 * 3600


def collect_garbage(*, dry_run: bool) -> dict[str, int]:
    """The bytes freed, by kind."""
    freed = Counter(dict.fromkeys(("caches", "superseded results", "unfinished files"), 0))
    for kind, files in (("caches", _caches()), ("unfinished files", _unfinished())):
        for file in files:
            with suppress(FileNotFoundError):
                freed[kind] += file.lstat().st_size
                if not dry_run:
                    file.unlink()
    for folder in _superseded():
        with suppress(Timeout, FileNotFoundError), FileLock(folder.with_suffix(".lock"), timeout=0):
            # Asked under the lock, since a run may have just taken the result up again.
            if not (folder.suffix or _is_older(folder, _SUPERSEDED_SECONDS)):
                continue
            size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
            freed["unfinished files" if folder.suffix else "superseded results"] += size
            if not dry_run:
                # Half a result must never pass for a whole one.
                shutil.rmtree(folder.rename(folder.with_suffix(".draft")))
    return dict(freed)


def _is_older(path: Path, seconds: float) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - path.lstat().st_mtime > seconds
    return False


def _caches() -> Iterator[Path]:
    cache = home() / "cache"
    yield from cache.glob("arrays/*/*/*.npy")
    yield from cache.glob("arrays/tally")
    yield from cache.glob("small/*.sqlite")
    # Without its memo, a watch would read every image again.
    watched = {memo_file(locate(watch.images)[0], file_memos()) for watch in active_watches()}
    yield from set(file_memos().glob("*.parquet")) - watched
    for file in cache.glob("models/*/*.*"):
        if _is_older(file, _SETTLED_SECONDS):
            yield file


def _unfinished() -> Iterator[Path]:
    for folder in ("cache", "mlflow", "partitions", "resume", "splits", "watches"):
        for file in (home() / folder).rglob(".*.tmp"):
            if _is_older(file, _SETTLED_SECONDS):
                yield file


def _superseded() -> list[Path]:
    """Drafts first, since a result is removed under its draft's name."""
    in_use = {home() / location for location in locations_in_use()}
    folders = [path for path in home().glob("assets/*/*") if path.is_dir() and path not in in_use]
    drafts = [folder for folder in folders if folder.suffix == ".draft"]
    return drafts + [folder for folder in folders if not folder.suffix]


def forget_updates(days: float, *, dry_run: bool) -> int:
    """Delete Dagster's record of the watches' older updates. Returns how many there were."""
    old = dg.RunsFilter(
        job_name="update",
        statuses=[dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE],
        updated_before=datetime.now(UTC) - timedelta(days=days),
    )
    with open_instance() as instance:
        runs = instance.get_run_ids(old)
        for run in () if dry_run else runs:
            instance.delete_run(run)
    return len(runs)
