"""Blocking proofs that a stored split keeps its partitions apart."""

import dagster as dg

from vericam_assets.datasets.protocols import CROSS_DEVICE
from vericam_assets.errors import some
from vericam_assets.pipeline import benchmark
from vericam_assets.pipeline.partitions import split_key
from vericam_assets.pipeline.storage import Result
from vericam_assets.splitting.benchmark import shared_between_partitions


@dg.asset_check(
    asset=benchmark.splits, blocking=True, partitions_def=benchmark.splits.partitions_def
)
def no_image_in_two_partitions(splits: Result) -> dg.AssetCheckResult:
    """No image is in two partitions, under one name or as a copy."""
    table = splits.table("splits")
    copies = table["content"].is_in(shared_between_partitions(table, "content"))
    shared = table.filter(copies)["image"].unique().sort()
    return dg.AssetCheckResult(
        passed=shared.is_empty(), metadata={"shared": len(shared), "images": some(shared)}
    )


@dg.asset_check(
    asset=benchmark.splits, blocking=True, partitions_def=benchmark.splits.partitions_def
)
def no_camera_in_two_partitions(
    context: dg.AssetCheckExecutionContext, splits: Result
) -> dg.AssetCheckResult:
    """In cross-device, no camera is in two partitions. Intra-device shares them by design."""
    shared = shared_between_partitions(splits.table("splits"), "camera")
    applies = split_key(context.partition_key)[1] == CROSS_DEVICE
    return dg.AssetCheckResult(
        passed=not (applies and shared),
        metadata={"applies": applies, "shared": len(shared), "cameras": some(shared)},
    )
