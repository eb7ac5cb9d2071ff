"""Blocking proofs that a stored split keeps its partitions apart."""

import dagster as dg
import polars as pl

from vericam_assets.benchmark.splits import shared_between_partitions
from vericam_assets.core.errors import some
from vericam_assets.pipeline.scope import Scope
from vericam_assets.sources.protocols import CROSS_DEVICE
from vericam_assets.workflow.results import Result


def _table(splits: Result) -> pl.DataFrame:
    nothing = dict.fromkeys(("image", "content", "camera", "split"), pl.String)
    return pl.DataFrame(schema=nothing) if splits.skipped else splits.table()


def split_checks(scope: Scope) -> list[dg.AssetChecksDefinition]:
    check = dg.asset_check(
        asset=scope.key("splits"),
        blocking=True,
        partitions_def=scope.partitions("experiment", "scenario"),
    )

    @check
    def no_image_in_two_partitions(splits: Result) -> dg.AssetCheckResult:
        """No image is in two partitions, under one name or as a copy."""
        table = _table(splits)
        copies = table["content"].is_in(shared_between_partitions(table, "content"))
        shared = table.filter(copies)["image"].unique().sort()
        return dg.AssetCheckResult(
            passed=shared.is_empty(), metadata={"shared": len(shared), "images": some(shared)}
        )

    @check
    def no_camera_in_two_partitions(
        context: dg.AssetCheckExecutionContext, splits: Result
    ) -> dg.AssetCheckResult:
        """In cross-device, no camera is in two partitions. Intra-device shares them by design."""
        shared = shared_between_partitions(_table(splits), "camera")
        applies = context.partition_key.endswith(f"|{CROSS_DEVICE}")
        return dg.AssetCheckResult(
            passed=not (applies and shared),
            metadata={"applies": applies, "shared": len(shared), "cameras": some(shared)},
        )

    return [no_image_in_two_partitions, no_camera_in_two_partitions]
