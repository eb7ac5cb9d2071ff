"""Jobs: adding an experiment, and the parts of the graph that share a partitioning."""

import dagster as dg
from pydantic import Field

from vericam_assets.pipeline.experiments import Experiment
from vericam_assets.pipeline.partitions import EXPERIMENTS
from vericam_assets.pipeline.stage import SOURCE


class ExperimentConfig(dg.Config):
    dataset: str = Field(description="The dataset's folder.")
    preset: str = Field("default", description="default, paper, paper-small, or a TOML file.")
    protocols: list[str] = Field([], description="Protocol files, at most one for each scenario.")
    checkpoints: list[str] = Field([], description="Checkpoints from `vericam pack` jobs.")
    min_images: int = Field(10, ge=1, description="Cameras with fewer images are dropped.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the splits, training and pairs.")
    max_steps: int | None = Field(None, ge=1, description="Stop after so many optimiser steps.")


@dg.op
def register_experiment(context: dg.OpExecutionContext, config: ExperimentConfig) -> None:
    """Check the settings and the dataset, and add the experiment as a partition."""
    experiment = Experiment(**config.model_dump()).register()
    version = experiment.source_version()
    context.instance.add_dynamic_partitions(EXPERIMENTS.name or "", [experiment.key])
    tags = {"dagster/data_version": version}
    context.log_event(dg.AssetObservation(SOURCE, partition=experiment.key, tags=tags))
    context.log.info(f"Added the partition {experiment.key}. Its assets can be materialised now.")


_EXAMPLE = {"dataset": "/path/to/dataset", "preset": "default", "min_images": 10, "protocols": []}


@dg.job(config={"ops": {"register_experiment": {"config": _EXAMPLE}}})
def add_experiment() -> None:
    """Start here: name a dataset and a preset in the Launchpad."""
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

JOBS = (add_experiment, prepare_dataset, make_splits, run_scenario, write_report)
