"""The runs of each study, in the order in which its command makes them."""

import logging
from collections.abc import Sequence
from dataclasses import asdict

from vericam_assets.core.errors import VeriCamError
from vericam_assets.embedding.training import TrainingJob
from vericam_assets.pipeline.runtime.launch import SKIPPED_SHOWN, Launcher, log_skipped
from vericam_assets.pipeline.studies import STUDY_JOBS
from vericam_assets.plates.accuracy import alike_groups
from vericam_assets.plates.splits import (
    BY_TEXT,
    LABEL_FREE,
    PRETRAINED,
    STARTS,
    arm_name,
    arm_parts,
)
from vericam_assets.reports.plates import all_excluded
from vericam_assets.sources.catalogue import count_reasons
from vericam_assets.sources.protocols import CROSS_DEVICE, INTRA_DEVICE
from vericam_assets.watching.watches import Watch
from vericam_assets.workflow.experiments import Experiment
from vericam_assets.workflow.pair_sets import PairSet
from vericam_assets.workflow.partition_settings import Settings, join_key
from vericam_assets.workflow.results import Result

log = logging.getLogger(__name__)


class StudyLauncher(Launcher):
    _jobs = STUDY_JOBS

    def benchmark(self, experiment: Experiment, scenarios: Sequence[str], plates: bool) -> Result:
        self._split(experiment, scenarios)
        for scenario in scenarios:
            log.info("Scenario %s", scenario)
            self._make("run_scenario", join_key(experiment.key, scenario))
        return self._make("write_report", experiment.key, scenarios=[*scenarios], plates=plates)[-1]

    def plate_study(
        self, experiment: Experiment, wanted: Sequence[str], start: str | None, alike: Sequence[str]
    ) -> Result:
        """With no `wanted` scenarios or `start`, all that the dataset offers."""
        key, groups = experiment.key, alike_groups(alike)
        self._add("plate_study", experiment)
        (crops,) = self._make("cut_plates", key)
        chosen = [] if crops.skipped else self._plate_scenarios(experiment, wanted)
        (splits,) = self._make("split_plates", key, scenarios=chosen)
        if chosen:
            _log_plates(crops, splits)
        arms = [arm_name(name, each) for each in ([start] if start else STARTS) for name in chosen]
        for number, arm in enumerate(arms, 1):
            if arm == arm_name(chosen[0], PRETRAINED):
                self._make("pretrain_reader", key)
            log.info("Reader %d of %d: %s, %s", number, len(arms), *arm_parts(arm))
            self._make("train_reader", join_key(key, arm))
        return self._make("score_plates", key, arms=arms, alike=groups)[-1]

    def _plate_scenarios(self, experiment: Experiment, wanted: Sequence[str]) -> list[str]:
        """Split the images for the scenarios that the dataset offers, and return those."""
        if not experiment.read_plates().has_cameras:
            if wanted:
                raise VeriCamError(f"The plates name no camera, so there is no {wanted[0]} split.")
            log.info("The plates name no camera, so they are split by text and show no bias.")
            return [BY_TEXT]
        key, usual = experiment.key, (INTRA_DEVICE, CROSS_DEVICE, LABEL_FREE)
        chosen = list(dict.fromkeys(wanted or usual))
        self._split(experiment, [name for name in chosen if name != LABEL_FREE])
        if LABEL_FREE in chosen and (why := self._make("split_without_labels", key)[0].skipped):
            if wanted:
                raise VeriCamError(f"There is no label-free split: {why}.")
            log.info("The label-free scenario is skipped: %s.", why)
            chosen.remove(LABEL_FREE)
        return chosen

    def vehicle_study(self, pair_set: PairSet, baselines: Sequence[str]) -> Result:
        self._add("pair_set", pair_set)
        pairs, aligned = self._make("align_pairs", key := pair_set.key)
        summary = "{pairs:,.0f} pairs of {vehicles:,.0f} vehicles, of which {aligned:,.0f} align."
        log.info(summary.format_map(pairs.metrics | aligned.metrics))
        for reason in pairs.table("skipped")["reason"][:SKIPPED_SHOWN]:
            log.warning("  Skipped a pair with %s", reason)
        self._make("train_verifier", key)
        for baseline in baselines:
            self._make("train_rival", join_key(key, baseline))
        return self._make("score_verifiers", key, rivals=list(baselines))[-1]

    def retrain(self, watch: Watch) -> str:
        run = self._run("retrain", None, {"train_and_challenge": {"watch": watch.key}}, watch)
        return str(run.output_for_node("train_and_challenge"))

    def training_job(self, experiment: Experiment, scenario: str) -> TrainingJob:
        return experiment.training_job(scenario, self._split(experiment, [scenario])[0].table())

    def _split(self, experiment: Experiment, scenarios: Sequence[str]) -> list[Result]:
        """Every split comes before any training, so that a mistake shows within seconds."""
        self._add("experiment", experiment)
        _log_dataset(*self._make("prepare_dataset", experiment.key))
        for scenario, protocol in experiment.read_protocols().items():
            if scenario not in scenarios:
                log.warning("%s is for %s, which is not being run.", protocol.path, scenario)
        made = [self._make("make_splits", join_key(experiment.key, each))[0] for each in scenarios]
        for scenario, splits in zip(scenarios, made, strict=True):
            if splits.skipped:
                raise VeriCamError(f"{splits.skipped}.")
            if outside := int(splits.metrics["outside_protocol"]):
                log.warning("The %s protocol leaves out %s images.", scenario, f"{outside:,}")
        return made

    def _add(self, kind: str, settings: Settings) -> None:
        self._run(f"add_{kind}", None, {f"register_{kind}": asdict(settings)})


def _log_plates(crops: Result, splits: Result) -> None:
    used = splits.table("plate_splits")
    log.info("Using %s plates.", f"{used['row'].n_unique():,}")
    left_out = all_excluded(crops.table("plate_crops"), crops.table("excluded"), used)
    for reason, count in count_reasons(left_out).items():
        log.info("  Left out %s: %s", f"{count:,}", reason)
    if clipped := crops.metrics["clipped"]:
        log.info("  Clipped to their image: %s", f"{clipped:,.0f}")


def _log_dataset(catalogue: Result, filtered: Result) -> None:
    counts = (f"{filtered.metrics[name]:,.0f}" for name in ("images", "cameras"))
    log.info("Using %s images from %s cameras.", *counts)
    for reason, count in count_reasons(filtered.table("dropped")).items():
        log.info("  Dropped %s: %s", f"{count:,}", reason)
    log_skipped(catalogue)
