"""Materialise assets on the persistent instance, as the commands do."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import dagster as dg

from vericam_assets.datasets.catalogue import count_reasons
from vericam_assets.datasets.protocols import CROSS_DEVICE, INTRA_DEVICE
from vericam_assets.embedding.training import TrainingJob
from vericam_assets.errors import VeriCamError
from vericam_assets.ocr.accuracy import alike_groups
from vericam_assets.ocr.splits import BY_TEXT, LABEL_FREE, PRETRAINED, STARTS, arm_name, arm_parts
from vericam_assets.pipeline.automation import WATCH_TAG
from vericam_assets.pipeline.collections import Collection
from vericam_assets.pipeline.experiments import Experiment
from vericam_assets.pipeline.failures import QUIET, plain_errors
from vericam_assets.pipeline.jobs import COLLECTION_OUTPUTS
from vericam_assets.pipeline.orphans import sign_of_life
from vericam_assets.pipeline.pair_sets import PairSet
from vericam_assets.pipeline.partitions import WATCHES, partition_key
from vericam_assets.pipeline.storage import Result, current_result
from vericam_assets.reports.plates import all_excluded
from vericam_assets.watching.watches import Watch

log = logging.getLogger(__name__)

_SKIPPED_SHOWN = 10


class Launcher:
    def __init__(self, defs: dg.Definitions, instance: dg.DagsterInstance, device: str) -> None:
        self._defs, self._instance = defs, instance
        self._compute = {"resources": {"compute": {"config": {"device": device}}}}

    def benchmark(
        self, experiment: Experiment, scenarios: Sequence[str], *, plates: bool
    ) -> Result:
        self._split(experiment, scenarios)
        for scenario in scenarios:
            log.info("Scenario %s", scenario)
            self._run("run_scenario", partition_key(experiment.key, scenario), self._compute)
        chosen = _settings("report", {"scenarios": list(scenarios), "plates": plates})
        report: Result = self._run("write_report", experiment.key, chosen).asset_value("report")
        return report

    def plate_study(
        self,
        experiment: Experiment,
        scenarios: Sequence[str],
        start: str | None,
        alike: Sequence[str],
    ) -> Result:
        """With no `scenarios` or `start`, all that the dataset offers. Returns its report."""
        key, groups = experiment.key, alike_groups(alike)
        self._run("add_plate_study", None, _settings("register_plate_study", asdict(experiment)))
        crops = self._run("cut_plates", key).asset_value("plate_crops")
        chosen = [] if crops.skipped else self._plate_scenarios(experiment, scenarios)
        config = _settings("plate_splits", {"scenarios": chosen})
        splits = self._run("split_plates", key, config).asset_value("plate_splits")
        if chosen:
            _log_plates(crops, splits)
        arms = [arm_name(name, each) for each in ([start] if start else STARTS) for name in chosen]
        for number, arm in enumerate(arms, 1):
            if arm == arm_name(chosen[0], PRETRAINED):
                self._run("pretrain_reader", key, self._compute)
            log.info("Reader %d of %d: %s, %s", number, len(arms), *arm_parts(arm))
            self._run("train_reader", partition_key(key, arm), self._compute)
        scoring = _settings("plate_metrics", {"arms": arms, "alike": groups})
        report: Result = self._run("score_plates", key, scoring).asset_value("plate_report")
        return report

    def _plate_scenarios(self, experiment: Experiment, wanted: Sequence[str]) -> list[str]:
        """Split the images for the scenarios that the dataset offers, and return those."""
        if not experiment.read_plates().has_cameras:
            if wanted:
                raise VeriCamError(f"The plates name no camera, so there is no {wanted[0]} split.")
            log.info("The plates name no camera, so they are split by text and show no bias.")
            return [BY_TEXT]
        chosen = list(dict.fromkeys(wanted or (INTRA_DEVICE, CROSS_DEVICE, LABEL_FREE)))
        self._split(experiment, [name for name in chosen if name != LABEL_FREE])
        if LABEL_FREE in chosen:
            run = self._run("split_without_labels", experiment.key, self._compute)
            if reason := run.asset_value("label_free_split").skipped:
                if wanted:
                    raise VeriCamError(f"There is no label-free split: {reason}.")
                log.info("The label-free scenario is skipped: %s.", reason)
                chosen.remove(LABEL_FREE)
        return chosen

    def vehicle_study(self, pair_set: PairSet, rivals: Sequence[str]) -> Result:
        key = pair_set.key
        self._run("add_pair_set", None, _settings("register_pair_set", asdict(pair_set)))
        run = self._run("align_pairs", key)
        figures = (
            run.asset_value("vehicle_pairs").metrics | run.asset_value("aligned_pairs").metrics
        )
        summary = "{pairs:,.0f} pairs of {vehicles:,.0f} vehicles, of which {aligned:,.0f} align."
        log.info(summary.format_map(figures))
        for reason in run.asset_value("vehicle_pairs").table("skipped")["reason"][:_SKIPPED_SHOWN]:
            log.warning("  Skipped a pair with %s", reason)
        self._run("train_verifier", key, self._compute)
        for rival in rivals:
            self._run("train_rival", partition_key(key, rival), self._compute)
        run = self._run(
            "score_verifiers", key, _settings("vehicle_report", {"rivals": list(rivals)})
        )
        report: Result = run.asset_value("vehicle_report")
        return report

    def collection(
        self, job: str, images: str, model: str | None, settings: dict[str, Any]
    ) -> Result:
        """Run a job of COLLECTION_OUTPUTS, with these settings for its last asset."""
        collection, last = Collection(images, model).register(), COLLECTION_OUTPUTS[job]
        self._run("add_collection", None, _settings("register_collection", asdict(collection)))
        config = self._compute | (_settings(last, settings) if settings else {})
        result: Result = self._run(job, collection.key, config).asset_value(last)
        _log_skipped("collection_catalogue", collection.key)
        return result

    def update(self, watch: Watch, refit: bool) -> str:
        """Returns what it did, in a few lines."""
        self._instance.add_dynamic_partitions(WATCHES.name or "", [watch.key])
        config = self._compute | _settings("watched_folder", {"refit": refit, "wait": True})
        run = self._run("update", watch.key, config, {WATCH_TAG: watch.key})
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

    def retrain(self, watch: Watch) -> str:
        config = self._compute | _settings("train_and_challenge", {"watch": watch.key})
        run = self._run("retrain", None, config, {WATCH_TAG: watch.key})
        return str(run.output_for_node("train_and_challenge"))

    def training_job(self, experiment: Experiment, scenario: str) -> TrainingJob:
        self._split(experiment, [scenario])
        splits = current_result("splits", partition_key(experiment.key, scenario))
        return experiment.training_job(scenario, splits.table("splits"))

    def _split(self, experiment: Experiment, scenarios: Sequence[str]) -> None:
        """Every split comes before any training, so that a mistake shows within seconds."""
        self._run("add_experiment", None, _settings("register_experiment", asdict(experiment)))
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
        self,
        job: str,
        partition: str | None,
        config: dict[str, Any] | None = None,
        tags: dict[str, str] | None = None,
    ) -> dg.ExecuteInProcessResult:
        with plain_errors(), sign_of_life() as alive:
            return self._defs.resolve_job_def(job).execute_in_process(
                QUIET | (config or {}), self._instance, partition, tags=alive | (tags or {})
            )


def _settings(op: str, values: dict[str, Any]) -> dict[str, Any]:
    return {"ops": {op: {"config": values}}}


def _log_plates(crops: Result, splits: Result) -> None:
    used = splits.table("plate_splits")
    log.info("Using %s plates.", f"{used['row'].n_unique():,}")
    left_out = all_excluded(crops.table("plate_crops"), crops.table("excluded"), used)
    for reason, count in count_reasons(left_out).items():
        log.info("  Left out %s: %s", f"{count:,}", reason)
    if clipped := crops.metrics["clipped"]:
        log.info("  Clipped to their image: %s", f"{clipped:,.0f}")


def _log_dataset(key: str) -> None:
    filtered = current_result("filtered_metadata", key)
    counts = (f"{filtered.metrics[name]:,.0f}" for name in ("images", "cameras"))
    log.info("Using %s images from %s cameras.", *counts)
    for reason, count in count_reasons(filtered.table("dropped")).items():
        log.info("  Dropped %s: %s", f"{count:,}", reason)
    _log_skipped("image_catalogue", key)


def _log_skipped(catalogue: str, key: str) -> None:
    skipped = current_result(catalogue, key).table(catalogue).drop_nulls("problem")
    for image, problem in skipped.select("image", "problem").head(_SKIPPED_SHOWN).iter_rows():
        log.warning("  Skipped %s: %s", image, problem)
    if skipped.height > _SKIPPED_SHOWN:
        log.warning("  That is %d of %s; see skipped.csv.", _SKIPPED_SHOWN, f"{skipped.height:,}")
