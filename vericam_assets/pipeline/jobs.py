"""Jobs: adding a partition, and the parts of the graph that share a partitioning."""

from collections.abc import Sequence
from typing import Any

import dagster as dg
from pydantic import Field

from vericam_assets.pipeline.collections import Collection
from vericam_assets.pipeline.experiments import Experiment
from vericam_assets.pipeline.partitions import COLLECTIONS, EXPERIMENTS
from vericam_assets.pipeline.retraining import retrain
from vericam_assets.pipeline.stage import IMAGES, SOURCE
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


@dg.op
def register_experiment(context: dg.OpExecutionContext, config: ExperimentConfig) -> None:
    """Check the settings and the dataset, and add the experiment as a partition."""
    _add_partition(context, Experiment(**config.model_dump()).register(), EXPERIMENTS, SOURCE)


class CollectionConfig(dg.Config):
    dataset: str = Field(description="The folder of images.")
    model: str | None = Field(None, description="A models:/ URI or a checkpoint, if not built-in.")


@dg.op
def register_collection(context: dg.OpExecutionContext, config: CollectionConfig) -> None:
    """Check the folder and the model, and add them as a partition."""
    _add_partition(context, Collection(**config.model_dump()).register(), COLLECTIONS, IMAGES)


def _add_partition(
    context: dg.OpExecutionContext,
    subject: Experiment | Collection,
    partitions: dg.DynamicPartitionsDefinition,
    source: str,
) -> None:
    tags = {"dagster/data_version": subject.source_version()}
    context.instance.add_dynamic_partitions(partitions.name or "", [subject.key])
    context.log_event(dg.AssetObservation(source, partition=subject.key, tags=tags))
    context.log.info(f"Added the partition {subject.key}. Its assets can be materialised now.")


@dg.job(config={"ops": {"register_collection": {"config": {"dataset": "/path/to/images"}}}})
def add_collection() -> None:
    """Start here to find cameras: name a folder of images in the Launchpad."""
    register_collection()


_EXAMPLE = {"dataset": "/path/to/dataset", "preset": "default", "min_images": 10, "protocols": []}


@dg.job(config={"ops": {"register_experiment": {"config": _EXAMPLE}}})
def add_experiment() -> None:
    """Start here to benchmark: name a dataset and a preset in the Launchpad."""
    register_experiment()


_DATASET = dg.AssetSelection.assets("image_catalogue", "filtered_metadata")
_SPLITS = dg.AssetSelection.assets("splits")
_REPORT = dg.AssetSelection.assets("report")

prepare_dataset = dg.define_asset_job(
    "prepare_dataset", _DATASET, description="Catalogue and filter an experiment's images."
)
make_splits = dg.define_asset_job("make_splits", _SPLITS, description="Split, and check the split.")
run_scenario = dg.define_asset_job(
    "run_scenario",
    _SPLITS.downstream() - _REPORT,
    description="Split, train, embed, verify and cluster in one scenario.",
)
write_report = dg.define_asset_job("write_report", _REPORT, description="Gather the scores.")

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
    add_collection,
    *_COLLECTION_JOBS,
    add_watch,
    remove_watch,
    update,
    retrain,
)
