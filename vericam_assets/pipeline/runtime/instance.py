"""The persistent Dagster instance."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from filelock import FileLock

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import write_text
from vericam_assets.core.home import home
from vericam_assets.pipeline.runtime.failures import plain_errors

# A command shows its own output, so nothing is diverted to Dagster's logs.
_TERMINAL = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    },
    "python_logs": {},
    "telemetry": {"enabled": False},
}


def dagster_home() -> Path:
    """DAGSTER_HOME as the user keeps it, or else our own, with our settings."""
    if chosen := os.environ.get("DAGSTER_HOME"):
        return Path(chosen).expanduser().resolve()
    settings = home() / "dagster" / "dagster.yaml"
    if not settings.exists():
        write_text(settings, Path(__file__).with_name(settings.name).read_text(encoding="utf-8"))
    return settings.parent


@contextmanager
def _created_whole(folder: Path) -> Iterator[None]:
    """Dagster takes half-made SQLite files for old ones. In our own folder, they are made again."""
    if folder != home() / "dagster":
        yield
        return
    mark = folder / ".creating"
    if mark.exists():
        for name in ("history", "schedules"):
            shutil.rmtree(folder / name, ignore_errors=True)
    if not (folder / "history").exists():
        mark.touch()
    yield
    mark.unlink(missing_ok=True)


def open_instance() -> dg.DagsterInstance:
    folder = dagster_home()
    folder.mkdir(parents=True, exist_ok=True)
    # Opening creates the tables, which two processes must not do at once.
    with FileLock(home() / "dagster.lock"), plain_errors(), _created_whole(folder):
        instance = dg.DagsterInstance.local_temp(str(folder), overrides=_TERMINAL)
        instance.get_runs_count()
        instance.all_instigator_state()
    return instance


def retraining_cron() -> str:
    cron = os.environ.get("VERICAM_RETRAIN_CRON") or "0 3 * * *"
    try:
        dg.ScheduleDefinition(job_name="retrain", cron_schedule=cron)
    except dg.DagsterInvalidDefinitionError as error:
        raise VeriCamError(f"VERICAM_RETRAIN_CRON is not a cron schedule: {cron!r}.") from error
    return cron
