"""Jobs: adding a partition, and the parts of the graph that share a partitioning."""

from collections.abc import Sequence
from typing import Any

import dagster as dg
from pydantic import Field

from vericam_assets.pipeline.collections import Collection
from vericam_assets.pipeline.experiments import Experiment
from vericam_assets.pipeline.pair_sets import PairSet
from vericam_assets.pipeline.partitions import COLLECTIONS, EXPERIMENTS, PAIR_SETS
from vericam_assets.pipeline.retraining import retrain
from vericam_assets.pipeline.stage import IMAGES, PAIRS, PLATES, SOURCE
from vericam_assets.pipeline.watching import add_watch, remove_watch, update


class ExperimentConfig(dg.Config):
    dataset: str = Field(description="The dataset's folder.")
    preset: str = Field("default", description="default, gpu, paper, paper-small, or a TOML file.")
    labels: str | None = Field(None, description="Camera labels from outside the folder.")
    protocols: list[str] = Field([], description="Protocol files, at most one for each scenario.")
    checkpoints: list[str] = Field([], description="Checkpoints from `vericam pack` jobs.")
    min_images: int = Field(10, ge=1, description="Cameras with fewer images are dropped.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the splits, training and pairs.")
    max_steps: int | None = Field(None, ge=1, description="Stop after so many optimiser steps.")
    reader: str = Field("cpu", description="For the plate study: cpu, paper, or a TOML file.")
    weights: str | None = Field(None, description="Pretrained PARSeq: a file or hf-hub:OWNER/NAME.")


@dg.op
def register_experiment(context: dg.OpExecutionContext, config: ExperimentConfig) -> None:
    """Check the settings and the dataset, and add the experiment as a partition."""
    experiment = Experiment(**config.model_dump()).register()
    _add_partition(context, experiment.key, EXPERIMENTS, {SOURCE: experiment.source_version()})


@dg.op
def register_plate_study(context: dg.OpExecutionContext, config: ExperimentConfig) -> None:
    """The same for a study of plates, which need not name their cameras."""
    experiment = Experiment(**config.model_dump()).register()
    versions, plates = {PLATES: experiment.plates_version()}, experiment.read_plates()
    if plates.has_cameras and plates.table.height:
        versions[SOURCE] = experiment.source_version()
    _add_partition(context, experiment.key, EXPERIMENTS, versions)


class CollectionConfig(dg.Config):
    dataset: str = Field(description="The folder of images.")
    model: str | None = Field(None, description="A models:/ URI or a checkpoint, if not built-in.")


@dg.op
def register_collection(context: dg.OpExecutionContext, config: CollectionConfig) -> None:
    """Check the folder and the model, and add them as a partition."""
    collection = Collection(**config.model_dump()).register()
    _add_partition(context, collection.key, COLLECTIONS, {IMAGES: collection.source_version()})


class PairSetConfig(dg.Config):
    dataset: str = Field(description="A table of vehicle pairs, or its folder.")
    splits: str | None = Field(None, description="A table of vehicle and split.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the split, training and trials.")
    max_steps: int | None = Field(None, ge=1, description="Stop after so many optimiser steps.")


@dg.op
def register_pair_set(context: dg.OpExecutionContext, config: PairSetConfig) -> None:
    """Check the table and its photos, and add them as a partition."""
    pair_set = PairSet(**config.model_dump()).register()
    _add_partition(context, pair_set.key, PAIR_SETS, {PAIRS: pair_set.source_version()})


def _add_partition(
    context: dg.OpExecutionContext,
    key: str,
    partitions: dg.DynamicPartitionsDefinition,
    source_versions: dict[str, str],
) -> None:
    context.instance.add_dynamic_partitions(partitions.name or "", [key])
    for source, version in source_versions.items():
        tags = {"dagster/data_version": version}
        context.log_event(dg.AssetObservation(source, partition=key, tags=tags))
    context.log.info(f"Added the partition {key}. Its assets can be materialised now.")


@dg.job(config={"ops": {"register_collection": {"config": {"dataset": "/path/to/images"}}}})
def add_collection() -> None:
    """Start here to find cameras: name a folder of images in the Launchpad."""
    register_collection()


_EXAMPLE = {"dataset": "/path/to/dataset", "preset": "default", "min_images": 10, "protocols": []}


@dg.job(config={"ops": {"register_experiment": {"config": _EXAMPLE}}})
def add_experiment() -> None:
    """Start here to benchmark: name a dataset and a preset in the Launchpad."""
    register_experiment()


@dg.job(config={"ops": {"register_plate_study": {"config": {"dataset": "/path/to/dataset"}}}})
def add_plate_study() -> None:
    """Start here to measure the bias in plate reading: name a dataset in the Launchpad."""
    register_plate_study()


@dg.job(config={"ops": {"register_pair_set": {"config": {"dataset": "/path/to/pairs.csv"}}}})
def add_pair_set() -> None:
    """Start here to train a vehicle verifier: name a table of pairs in the Launchpad."""
    register_pair_set()


_DATASET = dg.AssetSelection.assets("image_catalogue", "filtered_metadata")
_SPLITS = dg.AssetSelection.assets("splits")
_REPORT = dg.AssetSelection.assets("report")

prepare_dataset = dg.define_asset_job(
    "prepare_dataset", _DATASET, description="Catalogue and filter an experiment's images."
)
make_splits = dg.define_asset_job("make_splits", _SPLITS, description="Split, and check the split.")
run_scenario = dg.define_asset_job(
    "run_scenario",
    _SPLITS.downstream() - _REPORT - dg.AssetSelection.groups("plates"),
    description="Split, train, embed, verify and cluster in one scenario.",
)
write_report = dg.define_asset_job("write_report", _REPORT, description="Gather the scores.")

_STUDY_JOBS = [
    dg.define_asset_job(name, assets, description=description)
    for name, assets, description in (
        ("cut_plates", ["plate_crops"], "Cut an experiment's plates out of their images."),
        ("split_without_labels", ["label_free_split"], "Discover cameras, and split by them."),
        ("split_plates", ["plate_splits"], "Give each plate its partitions."),
        ("pretrain_reader", ["pretrained_checkpoint"], "Load weights, or pre-train."),
        ("train_reader", ["reader_checkpoint", "plate_readings"], "Train and test one reader."),
        ("score_plates", ["plate_metrics", "plate_report"], "Gather the readers' scores."),
        ("align_pairs", ["vehicle_pairs", "aligned_pairs"], "Split and align vehicle pairs."),
        (
            "train_verifier",
            ["verifier_checkpoint", "vehicle_trials", "verifier_metrics"],
            "Train and test the default verifier.",
        ),
        ("train_rival", ["rival_checkpoint", "rival_metrics"], "Train and test one rival."),
        ("score_verifiers", ["vehicle_report"], "Gather the verifiers' scores."),
    )
]

# The asset that each of the commands for collections ends in.
COLLECTION_OUTPUTS = {
    "discover": "camera_gallery",
    "split": "fair_split",
    "audit": "leakage_audit",
    "extend": "extended_results",
}
_COLLECTION_JOBS = [
    dg.define_asset_job(
        name,
        dg.AssetSelection.assets(last).upstream(),
        description="What `--extend` does." if name == "extend" else f"What `vericam {name}` does.",
    )
    for name, last in COLLECTION_OUTPUTS.items()
]

JOBS: Sequence[Any] = (
    add_experiment,
    prepare_dataset,
    make_splits,
    run_scenario,
    write_report,
    add_plate_study,
    add_pair_set,
    *_STUDY_JOBS,
    add_collection,
    *_COLLECTION_JOBS,
    add_watch,
    remove_watch,
    update,
    retrain,
)
