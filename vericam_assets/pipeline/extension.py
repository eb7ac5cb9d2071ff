"""`discover --extend` and `split --extend`: go on from an earlier folder of results."""

from dataclasses import astuple
from pathlib import Path

import dagster as dg
import polars as pl
from pydantic import Field

from vericam_assets.files import LEDGER, absolute, digest, file_digest
from vericam_assets.ledger.extension import extend
from vericam_assets.ledger.folders import read_earlier, results_folder
from vericam_assets.pipeline.discovery import SplitConfig, optional_path
from vericam_assets.pipeline.resources import Compute
from vericam_assets.pipeline.stage import Stage, collection_asset
from vericam_assets.pipeline.storage import Metrics, Result
from vericam_assets.reports.results import write_results
from vericam_assets.splitting.inputs import read_split_labels


class ExtendConfig(SplitConfig):
    extend: str = Field(description="The --out of an earlier discover, split or watch.")
    split: bool = Field(False, description="Write what `split` does, with the options here.")
    out: str | None = Field(None, description="Where the results will go, for the pages' advice.")


@collection_asset("2", group="extension")
def extended_results(
    context: dg.AssetExecutionContext,
    config: ExtendConfig,
    compute: Compute,
    collection_catalogue: Result,
) -> dg.Output[Result]:
    """Earlier results with the new images filed, under the same camera IDs and splits."""
    stage = Stage(context, collection_catalogue)
    root, named = stage.collection.root, stage.collection.named_model()
    earlier = results_folder(Path(absolute(config.extend)))
    labels = None
    if config.labels or config.balance:
        labels = read_split_labels(root, optional_path(config.labels), config.balance)

    def build(folder: Path) -> Metrics:
        before = read_earlier(earlier)
        ledger = extend(
            before,
            root,
            collection_catalogue.table("collection_catalogue"),
            named,
            compute.device,
            split=config.settings(before.split) if config.split else None,
            labels=labels,
        )
        checks = write_results(ledger, folder, optional_path(config.out), gallery=not config.split)
        embedded = ledger.updates.filter(pl.col("revision") > before.revision)["embedded"].sum()
        return {
            "cameras": ledger.usable["camera"].n_unique(),
            "images": ledger.usable.height,
            "embedded": float(embedded),
            "failed_checks": sum(not check.passed for check in checks),
        }

    files = [earlier / name for name in (LEDGER, "splits.parquet") if (earlier / name).exists()]
    versions = {
        "folder": str(root),
        "earlier_version": digest([file_digest(file) for file in files]),
        "model": named and [named.name, named.digest],
        "labels_version": labels and digest(sorted((i, *astuple(v)) for i, v in labels.items())),
    }
    return stage.keep(build, config.model_dump() | versions)
