"""The definitions of the benchmark, the plate study and the vehicle study."""

from typing import Any

import dagster as dg

from vericam_assets.pipeline.assets.roots import Root
from vericam_assets.pipeline.assets.split_checks import split_checks
from vericam_assets.pipeline.jobs import AssetJobs, adding_job, step_definitions
from vericam_assets.pipeline.scope import Scope
from vericam_assets.workflow import benchmark, plates, vehicles
from vericam_assets.workflow.benchmark_report import report
from vericam_assets.workflow.experiments import Experiment
from vericam_assets.workflow.pair_sets import PairSet
from vericam_assets.workflow.plate_report import plate_metrics, plate_report

_DATASET = Root(benchmark.BENCHMARK, Experiment, Experiment.source_version)
_PLATES = Root(plates.STUDY, Experiment, Experiment.plates_version)
_PAIRS = Root(vehicles.VEHICLES, PairSet, PairSet.source_version)
PREPARING = [benchmark.image_catalogue, benchmark.filtered_metadata]
TRAINING = [
    benchmark.splits,
    benchmark.checkpoint,
    benchmark.embeddings,
    benchmark.calibrated_model,
]
_VERIFYING = [benchmark.verification_pairs, benchmark.verification_metrics]
_CLUSTERING = [benchmark.affinity_graph, benchmark.clusters, benchmark.cluster_metrics]
_VERIFIER = [vehicles.verifier_checkpoint, vehicles.vehicle_trials, vehicles.verifier_metrics]
STUDY_JOBS: AssetJobs = {
    "prepare_dataset": ("Catalogue and filter an experiment's images.", PREPARING),
    "make_splits": ("Split, and check the split.", [benchmark.splits]),
    "run_scenario": ("Split, train, verify and cluster.", [*TRAINING, *_VERIFYING, *_CLUSTERING]),
    "write_report": ("Gather the scores.", [report]),
    "cut_plates": ("Cut an experiment's plates out of their images.", [plates.plate_crops]),
    "split_without_labels": ("Discover cameras, and split by them.", [plates.label_free_split]),
    "split_plates": ("Give each plate its partitions.", [plates.plate_splits]),
    "pretrain_reader": ("Load weights, or pre-train.", [plates.pretrained_checkpoint]),
    "train_reader": ("Train and test a reader.", [plates.reader_checkpoint, plates.plate_readings]),
    "score_plates": ("Gather the readers' scores.", [plate_metrics, plate_report]),
    "align_pairs": ("Split and align the pairs.", [vehicles.vehicle_pairs, vehicles.aligned_pairs]),
    "train_verifier": ("Train and test the default verifier.", _VERIFIER),
    "train_rival": (
        "The same for a baseline.",
        [vehicles.rival_checkpoint, vehicles.rival_metrics],
    ),
    "score_verifiers": ("Gather the verifiers' scores.", [vehicles.vehicle_report]),
}


def _with_cameras(experiment: Experiment) -> list[Root]:
    """Plates need not name their cameras."""
    own = experiment.read_plates()
    return [_DATASET] if own.has_cameras and len(own.table) else []


def study_definitions(scope: Scope) -> dg.Definitions:
    usual: dict[str, Any] = {"preset": "default", "min_images": 10, "protocols": []}
    adding = [
        adding_job(scope, "experiment", _DATASET, "benchmark", **usual),
        adding_job(
            scope, "plate_study", _PLATES, "measure the bias in plate reading", _with_cameras
        ),
        adding_job(scope, "pair_set", _PAIRS, "train a vehicle verifier"),
    ]
    return dg.Definitions.merge(
        step_definitions(scope, [_DATASET, _PLATES, _PAIRS], STUDY_JOBS),
        dg.Definitions(jobs=adding, asset_checks=split_checks(scope)),
    )
