"""Materialise an experiment on the persistent instance, as the commands do."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import dagster as dg

from vericam_assets.datasets.catalogue import count_reasons
from vericam_assets.datasets.protocols import SCENARIOS
from vericam_assets.embedding.training import TrainingJob
from vericam_assets.errors import VeriCamError
from vericam_assets.files import replacing
from vericam_assets.pipeline.experiments import Experiment
from vericam_assets.pipeline.partitions import partition_key
from vericam_assets.pipeline.stage import REPORT
from vericam_assets.pipeline.storage import Result, current_result

log = logging.getLogger(__name__)

_UNREADABLE_SHOWN = 10
_SCENARIO_FILES = ("cameras.csv", "cameras.parquet", "splits.csv", "splits.parquet")


class Launcher:
    def __init__(self, defs: dg.Definitions, instance: dg.DagsterInstance) -> None:
        self._defs, self._instance = defs, instance

    def benchmark(self, experiment: Experiment, scenarios: Sequence[str], device: str) -> Result:
        """Run the whole graph, and return the report asset."""
        self._split(experiment, scenarios)
        compute = {"resources": {"compute": {"config": {"device": device}}}}
        for scenario in scenarios:
            log.info("Scenario %s", scenario)
            self._run("run_scenario", partition_key(experiment.key, scenario), compute)
        chosen = {"ops": {"report": {"config": {"scenarios": list(scenarios)}}}}
        report: Result = self._run("write_report", experiment.key, chosen).asset_value("report")
        return report

    def training_job(self, experiment: Experiment, scenario: str) -> TrainingJob:
        self._split(experiment, [scenario])
        splits = current_result("splits", partition_key(experiment.key, scenario))
        return experiment.training_job(scenario, splits.table("splits"))

    def _split(self, experiment: Experiment, scenarios: Sequence[str]) -> None:
        """Every split comes before any training, so that a mistake shows within seconds."""
        settings = {"ops": {"register_experiment": {"config": asdict(experiment)}}}
        self._run("add_experiment", None, settings)
        self._run("prepare_dataset", experiment.key)
        _log_dataset(experiment.key)
        for scenario, protocol in experiment.read_protocols().items():
            if scenario not in scenarios:
                log.warning("%s is for %s, which is not being run.", protocol.path, scenario)
        for scenario in scenarios:
            splits = self._run("make_splits", partition_key(experiment.key, scenario))
            if outside := int(splits.asset_value("splits").metrics["outside_protocol"]):
                log.warning("The %s protocol leaves out %s images.", scenario, f"{outside:,}")

    def _run(
        self, job: str, partition: str | None, config: dict[str, Any] | None = None
    ) -> dg.ExecuteInProcessResult:
        quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
        try:
            return self._defs.resolve_job_def(job).execute_in_process(
                quiet | (config or {}), self._instance, partition
            )
        except dg.DagsterExecutionInterruptedError as error:
            raise KeyboardInterrupt from error
        except dg.DagsterError as error:
            if isinstance(error.__cause__, VeriCamError | OSError):
                raise error.__cause__ from None
            raise


def _log_dataset(key: str) -> None:
    filtered = current_result("filtered_metadata", key)
    counts = (f"{filtered.metrics[name]:,.0f}" for name in ("images", "cameras"))
    log.info("Using %s images from %s cameras.", *counts)
    for reason, count in count_reasons(filtered.table("dropped")).items():
        log.info("  Dropped %s: %s", f"{count:,}", reason)
    unreadable = (
        current_result("image_catalogue", key).table("image_catalogue").drop_nulls("problem")
    )
    for image, problem in unreadable.select("image", "problem").head(_UNREADABLE_SHOWN).iter_rows():
        log.warning("  Skipped %s: %s", image, problem)
    if unreadable.height > _UNREADABLE_SHOWN:
        log.warning("  skipped.csv will list all %s.", f"{unreadable.height:,}")


def publish(report: Result, out: Path) -> None:
    """Copy the report's files into `out`. None is replaced until all have been written."""
    names = [REPORT, "metrics.csv", "metrics.parquet", "skipped.csv", "skipped.parquet"]
    targets = {out / name: report.file(name) for name in names}
    for scenario in SCENARIOS:
        targets |= {out / scenario / n: report.file(f"{scenario}.{n}") for n in _SCENARIO_FILES}
    with ExitStack() as stack:
        for target, source in targets.items():
            if source.exists():
                shutil.copyfile(source, stack.enter_context(replacing(target)))
