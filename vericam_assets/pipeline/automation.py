"""What launches runs unattended: the sensor for new images, and the schedule for retraining."""

import json
import math
import time
from contextlib import suppress
from typing import Any

import dagster as dg

from vericam_assets.core.errors import VeriCamError
from vericam_assets.pipeline.retraining import is_due
from vericam_assets.pipeline.runtime.instance import retraining_cron
from vericam_assets.pipeline.runtime.orphans import RETRAINING_TAG, WATCH_TAG, end_orphans
from vericam_assets.pipeline.scope import Scope
from vericam_assets.watching.attempts import RETRAINING, UPDATE, Attempts
from vericam_assets.watching.status import Status, heartbeat, statuses
from vericam_assets.watching.watches import Watch, watch_keys

_TICK_SECONDS = 10
_LOGGING: dict[str, Any] = {"loggers": {"console": {"config": {"log_level": "INFO"}}}}
# A failed update is tried again after this long, and twice as long each time up to the limit.
_FIRST_RETRY, _LONGEST_RETRY = 20, 900
# While files keep coming, an update waits for a lull, but only for so many times their settling.
_LULL = 6
# How long a run may be under way without holding its watch's lock.
_GRACE_SECONDS = {
    dg.DagsterRunStatus.NOT_STARTED: 120,
    dg.DagsterRunStatus.STARTING: 120,
    dg.DagsterRunStatus.STARTED: 30,
    dg.DagsterRunStatus.CANCELING: 30,
}


def _readable_watches(context: Any) -> list[Watch]:
    """One watch that cannot be read does not stop the others."""
    watches = []
    for key in watch_keys():
        try:
            watches.append(Watch.load(key))
        except VeriCamError as error:
            context.log.error(str(error))
    return [watch for watch in watches if watch.active]


def _is_busy(instance: dg.DagsterInstance, attempts: Attempts, job: str) -> bool:
    """Whether a run is under way. One whose process has died is marked as failed."""
    if attempts.running:
        return True
    unfinished = [dg.DagsterRunStatus.QUEUED, *_GRACE_SECONDS]
    runs = dg.RunsFilter(job_name=job, tags={WATCH_TAG: attempts.watch.key}, statuses=unfinished)
    busy = False
    for record in instance.get_run_records(runs):
        # A run that has just let go of the lock is still reporting.
        quiet = min(time.time() - record.update_timestamp.timestamp(), attempts.idle_seconds)
        if quiet < _GRACE_SECONDS.get(record.dagster_run.status, math.inf) or attempts.running:
            busy = True
            continue
        own = dg.RunsFilter(tags={RETRAINING_TAG: record.dagster_run.run_id}, statuses=unfinished)
        for run in (record.dagster_run, *instance.get_runs(own)):
            instance.report_run_failed(run, "The run's process is gone.")
    return busy


def next_launch(status: Status, last: dict | None, now: float) -> dict | None:
    """The memory of a launch, if one is due. `last` is that of the launch before."""
    if not status.needs_run:
        return None
    settling = status.listing and status.listing.unsettled
    if settling and status.age < _LULL * status.watch.settle:
        return None
    tries = 0
    if last and status.wanted in (last["wanted"], None):
        tries = last["tries"] + 1
        if 0 <= now - last["time"] < min(_FIRST_RETRY * 2 ** min(tries - 1, 20), _LONGEST_RETRY):
            return None
    return {"wanted": status.wanted, "tries": tries, "time": now}


def sensor_of(scope: Scope) -> dg.SensorDefinition:
    @dg.sensor(
        name=scope.name("new_images"),
        job_name=scope.name("update"),
        minimum_interval_seconds=_TICK_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        required_resource_keys=scope.stores,
    )
    def new_images(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Updates a watch when its files, model or settings change, or its last run failed."""
        with scope.entered(context):
            return _updates_due(scope, context)

    return new_images


def _updates_due(scope: Scope, context: dg.SensorEvaluationContext) -> dg.SensorResult:
    heartbeat().touch()
    end_orphans(context.instance)
    watches, earlier = _readable_watches(context), json.loads(context.cursor or "{}")
    context.instance.add_dynamic_partitions(scope.name("watch"), [watch.key for watch in watches])
    # Asked first: a run that ends while the folder is being listed would seem not to have run.
    job = scope.name("update")
    idle = [w for w in watches if not _is_busy(context.instance, Attempts(w, UPDATE), job)]
    launches = {w.key: earlier[w.key] for w in watches if w.key in earlier}
    requests = []
    for status in statuses(idle, rested=True):
        key = status.watch.key
        if failure := status.problem or status.error:
            context.log.error(f"{key}: {failure}")
        elif not status.needs_run:
            launches.pop(key, None)
            with suppress(OSError):
                status.mark_checked()
        if launch := next_launch(status, launches.get(key), time.time()):
            launches[key] = launch
            # No run key: Dagster would drop the retry of a run that failed.
            requests.append(dg.RunRequest(None, _LOGGING, {WATCH_TAG: key}, partition_key=key))
    skipped = None if requests else "Nothing to launch."
    return dg.SensorResult(requests, skipped, json.dumps(launches))


def schedule_of(scope: Scope) -> dg.ScheduleDefinition:
    @dg.schedule(
        name=scope.name("changed_labels"),
        job_name=scope.name("retrain"),
        cron_schedule=retraining_cron(),
        default_status=dg.DefaultScheduleStatus.RUNNING,
        required_resource_keys=scope.stores,
    )
    def changed_labels(context: dg.ScheduleEvaluationContext) -> Any:
        """Retrains each watch that asks for it, if its labelled data has changed."""
        with scope.entered(context):
            return _retrainings_due(scope, context) or dg.SkipReason("No labelled data is new.")

    return changed_labels


def _retrainings_due(scope: Scope, context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest]:
    job, watches = scope.name("retrain"), [w for w in _readable_watches(context) if w.retrain]
    idle = [w for w in watches if not _is_busy(context.instance, Attempts(w, RETRAINING), job)]
    requests = []
    for status in statuses(idle, rested=True):
        key, listing = status.watch.key, status.listing
        try:
            due = listing and not listing.problem and is_due(status.watch, listing)
        except (VeriCamError, OSError):
            # The run will fail, and say why where it is seen.
            due = True
        if due:
            config = {"ops": {scope.name("train_and_challenge"): {"config": {"watch": key}}}}
            requests.append(dg.RunRequest(key, config | _LOGGING, tags={WATCH_TAG: key}))
    return requests
