"""The roots of the graph: the user's files, which VeriCam only ever reads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dagster as dg

from vericam_assets.core.errors import VeriCamError
from vericam_assets.pipeline.scope import Scope
from vericam_assets.workflow.steps import Group


@dataclass(frozen=True)
class Root:
    group: Group
    # The settings of its partitions, and what changes with their files.
    kind: Any
    version: Callable[[Any], str]

    def observed(self, scope: Scope, settings: Any) -> dg.AssetObservation:
        tags = {"dagster/data_version": self.version(settings)}
        return dg.AssetObservation(scope.key(self.group.root), partition=settings.key, tags=tags)


def root_of(scope: Scope, root: Root) -> dg.SourceAsset:
    group = root.group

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
                    versions[key] = root.version(root.kind.load(key))
                except VeriCamError as error:
                    # That is a change too, and must not keep the others from being observed.
                    context.log.warning(f"{key}: {error}")
                    versions[key] = "unreadable"
        return dg.DataVersionsByPartition(versions)

    return observe
