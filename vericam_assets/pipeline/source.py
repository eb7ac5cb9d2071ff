"""The roots of the graph: the user's files, which VeriCam only ever reads."""

from collections.abc import Callable

import dagster as dg

from vericam_assets.errors import VeriCamError
from vericam_assets.pipeline.collections import Collection
from vericam_assets.pipeline.experiments import Experiment
from vericam_assets.pipeline.pair_sets import PairSet
from vericam_assets.pipeline.partitions import COLLECTIONS, EXPERIMENTS, PAIR_SETS
from vericam_assets.pipeline.stage import IMAGES, PAIRS, PLATES, SOURCE


@dg.observable_source_asset(
    name=SOURCE,
    group_name="benchmark",
    partitions_def=EXPERIMENTS,
    description="An experiment's images and labels, with its protocol, preset and checkpoint "
    "files. Observe it to learn which results have gone stale.",
)
def source_dataset(context: dg.OpExecutionContext) -> dg.DataVersionsByPartition:
    return _observe(context, EXPERIMENTS, lambda key: Experiment.load(key).source_version())


@dg.observable_source_asset(
    name=PLATES,
    group_name="plates",
    partitions_def=EXPERIMENTS,
    description="An experiment's plates, reader and weights. Observe it to learn what is stale.",
)
def source_plates(context: dg.OpExecutionContext) -> dg.DataVersionsByPartition:
    return _observe(context, EXPERIMENTS, lambda key: Experiment.load(key).plates_version())


@dg.observable_source_asset(
    name=IMAGES,
    group_name="discovery",
    partitions_def=COLLECTIONS,
    description="A collection's images and model. Observe it to learn which results are stale.",
)
def source_images(context: dg.OpExecutionContext) -> dg.DataVersionsByPartition:
    return _observe(context, COLLECTIONS, lambda key: Collection.load(key).source_version())


@dg.observable_source_asset(
    name=PAIRS,
    group_name="vehicles",
    partitions_def=PAIR_SETS,
    description="A table of vehicle pairs and its photos. Observe it to learn what is stale.",
)
def source_pairs(context: dg.OpExecutionContext) -> dg.DataVersionsByPartition:
    return _observe(context, PAIR_SETS, lambda key: PairSet.load(key).source_version())


def _observe(
    context: dg.OpExecutionContext,
    partitions: dg.DynamicPartitionsDefinition,
    version: Callable[[str], str],
) -> dg.DataVersionsByPartition:
    if context.has_partition_key:
        keys = [context.partition_key]
    else:
        keys = list(context.instance.get_dynamic_partitions(partitions.name or ""))
    versions = {}
    for key in keys:
        try:
            versions[key] = version(key)
        except VeriCamError as error:
            # That is a change too, and must not keep the other partitions from being observed.
            context.log.warning(f"{key}: {error}")
            versions[key] = "unreadable"
    return dg.DataVersionsByPartition(versions)
