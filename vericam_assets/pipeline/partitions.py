"""The benchmark is partitioned by experiment and scenario, the rest by collection or watch."""

import dagster as dg

from vericam_assets.datasets.protocols import SCENARIOS

COLLECTIONS = dg.DynamicPartitionsDefinition(name="collection")
WATCHES = dg.DynamicPartitionsDefinition(name="watch")
EXPERIMENTS = dg.DynamicPartitionsDefinition(name="experiment")
EXPERIMENT_SCENARIOS = dg.MultiPartitionsDefinition(
    {"experiment": EXPERIMENTS, "scenario": dg.StaticPartitionsDefinition(list(SCENARIOS))}
)


def partition_key(experiment: str, scenario: str | None = None) -> str:
    if scenario is None:
        return experiment
    return dg.MultiPartitionKey({"experiment": experiment, "scenario": scenario})


def split_key(key: str) -> tuple[str, str | None]:
    """The experiment and the scenario. Dagster joins dimensions in the order of their names."""
    experiment, _, scenario = key.partition("|")
    return experiment, scenario or None
