"""The roots of the graph: the user's files, which VeriCam only ever reads."""

from collections.abc import Callable
from typing import Any

import dagster as dg

from vericam_assets.core.errors import VeriCamError
from vericam_assets.pipeline.scope import Scope
from vericam_assets.workflow.benchmark import BENCHMARK
from vericam_assets.workflow.collections import Collection
from vericam_assets.workflow.discovery import DISCOVERY
from vericam_assets.workflow.experiments import Experiment
from vericam_assets.workflow.pair_sets import PairSet
from vericam_assets.workflow.plates import STUDY
from vericam_assets.workflow.steps import Group
from vericam_assets.workflow.vehicles import VEHICLES

# The settings of each one's partitions, and what changes with their files.
ROOTS: dict[Group, tuple[Any, Callable[[Any], str]]] = {
    BENCHMARK: (Experiment, Experiment.source_version),
    STUDY: (Experiment, Experiment.plates_version),
    DISCOVERY: (Collection, Collection.source_version),
    VEHICLES: (PairSet, PairSet.source_version),
}


def root_of(scope: Scope, group: Group) -> dg.SourceAsset:
    kind, version = ROOTS[group]

    @dg.observable_source_asset(
        key=scope.key(group.root),
        group_name=scope.name(group.name),
        partitions_def=scope.partitions(group.dimension),
        description="The files that a partition names. Observe it to learn what is stale.",
        required_resource_keys=scope.stores,
        io_manager_key=scope.resource("results"),
    )
    def observe(context: dg.OpExecutionContext) -> dg.DataVersionsByPartition:
        every = context.instance.get_dynamic_partitions(scope.name(group.dimension))
        versions = {}
        with scope.entered(context):
            for key in [context.partition_key] if context.has_partition_key else every:
                try:
                    versions[key] = version(kind.load(key))
                except VeriCamError as error:
                    # That is a change too, and must not keep the others from being observed.
                    context.log.warning(f"{key}: {error}")
                    versions[key] = "unreadable"
        return dg.DataVersionsByPartition(versions)

    return observe
