"""Materialise assets on the persistent instance, as the commands do."""

import logging
from collections.abc import Mapping
from typing import Any

import dagster as dg

from vericam_assets.pipeline.collections import COLLECTION_JOBS, IMAGES
from vericam_assets.pipeline.runtime.failures import QUIET, plain_errors
from vericam_assets.pipeline.runtime.orphans import WATCH_TAG, sign_of_life
from vericam_assets.pipeline.scope import Scope
from vericam_assets.watching.watches import Watch
from vericam_assets.workflow.collections import Collection
from vericam_assets.workflow.results import Result

log = logging.getLogger(__name__)

SKIPPED_SHOWN = 10


class Launcher:
    _jobs = COLLECTION_JOBS

    def __init__(self, defs: dg.Definitions, instance: dg.DagsterInstance, device: str) -> None:
        self._defs, self._instance = defs, instance
        self._compute = {"resources": {"compute": {"config": {"device": device}}}}

    def collection(self, job: str, images: Collection, options: Mapping[str, Any]) -> list[Result]:
        """A runner for `run_command`."""
        # This is what add_collection does, without the second or so that a run takes.
        with plain_errors():
            seen = IMAGES.observed(Scope(), images)
            self._instance.add_dynamic_partitions(IMAGES.group.dimension, [images.key])
            self._instance.report_runless_asset_event(seen)
        log_skipped((made := self._make(job, images.key, **options))[0])
        return made

    def update(self, watch: Watch, refit: bool) -> str:
        """Returns what it did, in a few lines."""
        self._instance.add_dynamic_partitions("watch", [watch.key])
        run = self._run(
            "update", watch.key, {"watched_folder": {"refit": refit, "wait": True}}, watch
        )
        if not (made := run.asset_materializations_for_node("watched_folder")):
            return "no image yet."
        of = {name: entry.value for each in made for name, entry in each.metadata.items()}
        checks = run.get_asset_check_evaluations()
        failed = [str(check.metadata["message"].value) for check in checks if not check.passed]
        summary = (
            "{dagster/row_count:,} images from {cameras:,} cameras; {files:,} files new or "
            "changed, {removed:,} removed, {embedded:,} embedded."
        )
        return "\n  ".join([summary.format_map(of), *failed])

    def _make(self, job: str, partition: str, **options: Any) -> list[Result]:
        """Each step's result. The options are for the one that takes any."""
        steps = self._jobs[job][1]
        run = self._run(job, partition, {step.name: options for step in steps if step.options})
        return [run.asset_value(step.name) for step in steps]

    def _run(
        self, job: str, partition: str | None, ops: dict[str, Any], watch: Watch | None = None
    ) -> dg.ExecuteInProcessResult:
        config = QUIET | {"ops": {op: {"config": values} for op, values in ops.items()}}
        config |= {} if job.startswith("add_") else self._compute
        with plain_errors(), sign_of_life() as tags:
            tags |= {WATCH_TAG: watch.key} if watch else {}
            found = self._defs.resolve_job_def(job)
            return found.execute_in_process(config, self._instance, partition, tags=tags)


def log_skipped(catalogue: Result) -> None:
    skipped = catalogue.table().drop_nulls("problem")
    for image, problem in skipped.select("image", "problem").head(SKIPPED_SHOWN).iter_rows():
        log.warning("  Skipped %s: %s", image, problem)
    if skipped.height > SKIPPED_SHOWN:
        log.warning("  That is %d of %s; see skipped.csv.", SKIPPED_SHOWN, f"{skipped.height:,}")
