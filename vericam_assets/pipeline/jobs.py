"""Jobs: adding a partition, and the parts of the graph that share a partitioning."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from pydantic import create_model

from vericam_assets.pipeline.assets.roots import ROOTS
from vericam_assets.pipeline.scope import Scope
from vericam_assets.workflow import benchmark, discovery, plates, vehicles
from vericam_assets.workflow.benchmark_report import report
from vericam_assets.workflow.plate_report import plate_metrics, plate_report
from vericam_assets.workflow.steps import Group, Step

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
ASSET_JOBS: dict[str, tuple[str, list[Step]]] = {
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
    **{name: (f"What `{name}` does in a command.", its) for name, its in discovery.JOBS.items()},
}


def asset_jobs(scope: Scope) -> Iterator[Any]:
    for name, (text, steps) in ASSET_JOBS.items():
        # The Launchpad hides an option that has no value, so each starts as null.
        shown = {scope.name(s.name, "__"): {"config": s.defaults} for s in steps if s.options}
        yield dg.define_asset_job(
            scope.name(name),
            [scope.key(step.name) for step in steps],
            config={"ops": shown} if shown else None,
            description=text,
            executor_def=dg.in_process_executor,
        )


def adding_jobs(scope: Scope) -> Iterator[dg.JobDefinition]:
    yield _adding(scope, "collection", discovery.DISCOVERY, "find cameras", model="built-in")
    usual: dict[str, Any] = {"preset": "default", "min_images": 10, "protocols": []}
    yield _adding(scope, "experiment", benchmark.BENCHMARK, "benchmark", **usual)
    yield _adding(scope, "plate_study", plates.STUDY, "measure the bias in plate reading")
    yield _adding(scope, "pair_set", vehicles.VEHICLES, "train a vehicle verifier")


def _adding(scope: Scope, name: str, group: Group, aim: str, **example: Any) -> dg.JobDefinition:
    kind = ROOTS[group][0]
    fields: Any = {key: (its.annotation, its) for key, its in kind.__pydantic_fields__.items()}

    @dg.op(
        name=scope.name(f"register_{name}"),
        config_schema=create_model(name, __base__=dg.Config, **fields).to_fields_dict(),
        required_resource_keys=scope.stores,
    )
    def register(context: dg.OpExecutionContext) -> None:
        """Check the settings and the files, and add them as a partition."""
        with scope.entered(context):
            added, groups = kind(**context.op_config).register(), [group]
            # Plates need not name their cameras.
            if (
                group == plates.STUDY
                and (own := added.read_plates()).has_cameras
                and len(own.table)
            ):
                groups.append(benchmark.BENCHMARK)
            versions = {each.root: ROOTS[each][1](added) for each in groups}
        context.instance.add_dynamic_partitions(scope.name(group.dimension), [added.key])
        for root, version in versions.items():
            tags = {"dagster/data_version": version}
            context.log_event(dg.AssetObservation(scope.key(root), partition=added.key, tags=tags))
        context.log.info(f"Added the partition {added.key}. Its assets can be materialised now.")

    text = f"Start here to {aim}: name your files in the Launchpad."
    return scope.job(register, f"add_{name}", text, dataset="/path/to/dataset", **example)
