"""The benchmark is partitioned by experiment and scenario, the rest by collection or watch."""

import dagster as dg

from vericam_assets.datasets.protocols import SCENARIOS
from vericam_assets.ocr import splits
from vericam_assets.vehicles.methods import RIVALS

COLLECTIONS = dg.DynamicPartitionsDefinition(name="collection")
WATCHES = dg.DynamicPartitionsDefinition(name="watch")
EXPERIMENTS = dg.DynamicPartitionsDefinition(name="experiment")
EXPERIMENT_SCENARIOS = dg.MultiPartitionsDefinition(
    {"experiment": EXPERIMENTS, "scenario": dg.StaticPartitionsDefinition(list(SCENARIOS))}
)
ARMS = [
    splits.arm_name(scenario, start) for start in splits.STARTS for scenario in splits.SCENARIOS
]
EXPERIMENT_ARMS = dg.MultiPartitionsDefinition(
    {"experiment": EXPERIMENTS, "reader": dg.StaticPartitionsDefinition(ARMS)}
)
PAIR_SETS = dg.DynamicPartitionsDefinition(name="pair_set")
PAIR_SET_RIVALS = dg.MultiPartitionsDefinition(
    {"pair_set": PAIR_SETS, "rival": dg.StaticPartitionsDefinition(list(RIVALS))}
)


def partition_key(experiment: str, scenario: str | None = None) -> str:
    """`scenario` may also be an arm of the plate study, or a pair set's rival."""
    if scenario is None:
        return experiment
    if scenario in RIVALS:
        return dg.MultiPartitionKey({"pair_set": experiment, "rival": scenario})
    dimension = "reader" if scenario in ARMS else "scenario"
    return dg.MultiPartitionKey({"experiment": experiment, dimension: scenario})


def split_key(key: str) -> tuple[str, str | None]:
    """The experiment and the scenario. Dagster joins dimensions in the order of their names."""
    experiment, _, scenario = key.partition("|")
    return experiment, scenario or None
