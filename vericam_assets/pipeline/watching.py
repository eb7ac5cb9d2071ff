"""A watched folder's assets and checks, and the jobs that add and remove a watch."""

from collections.abc import Iterator
from pathlib import Path

import dagster as dg
from pydantic import Field

from vericam_assets.ledger import checks
from vericam_assets.ledger.book import Ledger
from vericam_assets.ledger.folders import CURRENT
from vericam_assets.pipeline.experiments import Experiment
from vericam_assets.pipeline.partitions import WATCHES
from vericam_assets.pipeline.resources import Compute
from vericam_assets.watching.registration import register
from vericam_assets.watching.update import Outcome, update_watch
from vericam_assets.watching.watches import Watch, unwatch

LEDGER_ASSET, RESULTS_ASSET = "camera_ledger", "current_results"


class UpdateConfig(dg.Config):
    refit: bool = Field(False, description="Fit the built-in model to the collection again.")
    wait: bool = Field(False, description="Give files that have just arrived time to settle.")


@dg.multi_asset(
    specs=[
        dg.AssetSpec(
            LEDGER_ASSET,
            description="Every image that a watch has seen, under lasting camera IDs and splits.",
            skippable=True,
        ),
        dg.AssetSpec(
            RESULTS_ASSET,
            description="The watch's current/ folder: cameras, splits, events and pages.",
            deps=[LEDGER_ASSET],
            skippable=True,
        ),
    ],
    check_specs=[
        dg.AssetCheckSpec(name, asset=RESULTS_ASSET, description=text, partitions_def=WATCHES)
        for name, text in checks.DESCRIPTIONS.items()
    ],
    group_name="watching",
    partitions_def=WATCHES,
)
def watched_folder(
    context: dg.AssetExecutionContext, config: UpdateConfig, compute: Compute
) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
    """One step under one lock, so that two runs cannot interleave."""
    outcome = update_watch(context.partition_key, compute.device, **config.model_dump())
    if outcome:
        shown = outcome.published
        context.log.info(f"{shown.watch}: {shown.images:,} images from {shown.cameras:,} cameras.")
        yield from _materialisations(outcome)
    else:
        context.log.info("The folder has no settled image yet.")
    out = Path(Watch.load(context.partition_key).out, CURRENT)
    for check in checks.run_checks(outcome.ledger if outcome else Ledger(Path()), out):
        if not check.passed:
            context.log.warning(check.message)
        serious = check.name == checks.LEAK
        yield dg.AssetCheckResult(
            asset_key=RESULTS_ASSET,
            check_name=check.name,
            passed=check.passed,
            severity=dg.AssetCheckSeverity.ERROR if serious else dg.AssetCheckSeverity.WARN,
            # Not as the description, where a camera's name would be read as Markdown.
            metadata={
                "message": dg.MetadataValue.text(check.message),
                **({"cameras": dg.MetadataValue.json(check.cameras)} if check.cameras else {}),
            },
        )


def _materialisations(outcome: Outcome) -> Iterator[dg.MaterializeResult]:
    ledger, shown = outcome.ledger, outcome.published
    revision = dg.DataVersion(str(ledger.revision))
    latest = {"revision": ledger.revision if outcome.changed else -1}
    counts = ledger.updates.filter(**latest).drop("revision", "time").sum().row(0, named=True)
    events = ledger.events.filter(**latest)["event"].value_counts().sort("event").rows()
    yield dg.MaterializeResult(
        asset_key=LEDGER_ASSET,
        data_version=revision,
        metadata={
            "dagster/row_count": ledger.images.height,
            "revision": ledger.revision,
            "model": shown.model,
            **counts,
            **{f"events/{kind}": count for kind, count in events},
            "mlflow_run": dg.MetadataValue.url(outcome.run.url),
        },
    )
    yield dg.MaterializeResult(
        asset_key=RESULTS_ASSET,
        data_version=revision,
        metadata={
            "dagster/row_count": shown.images,
            "cameras": shown.cameras,
            "skipped": shown.skipped,
            "folder": dg.MetadataValue.path(Path(Watch.load(shown.watch).out, CURRENT)),
        },
    )


update = dg.define_asset_job(
    "update", [watched_folder], description="File a watched folder's new images, and publish."
)


class WatchConfig(dg.Config):
    images: str = Field(description="The folder to watch.")
    out: str = Field(description="The folder that is to hold current/.")
    model: str | None = Field(None, description="A models:/ URI, a checkpoint, or built-in.")
    ratios: str | None = Field(None, description="train/val/test; by default 60/20/20.")
    folds: int | None = Field(None, description="Make this many folds instead.")
    seed: int | None = Field(None, ge=0, description="Seeds the placing of new cameras.")
    mend: bool | None = Field(None, description="Mend a split that turns out to leak.")
    settle: float | None = Field(None, ge=0, description="Seconds for which a file must rest.")
    extend: str | None = Field(None, description="Earlier results to go on from.")
    retrain: str | None = Field(None, description="An experiment's partition, to train again.")
    margin: float | None = Field(None, ge=0, description="ARI points by which a model must win.")


@dg.op
def register_watch(context: dg.OpExecutionContext, config: WatchConfig) -> None:
    """Check the folders and the model. The sensor takes it from there."""
    if config.retrain:
        Experiment.load(config.retrain)
    changes = config.model_dump(exclude_none=True, exclude={"images", "extend"})
    watch = register(config.images, changes, config.extend)
    context.instance.add_dynamic_partitions(WATCHES.name or "", [watch.key])
    context.log.info(f"Added the partition {watch.key}. The sensor keeps it current.")


_EXAMPLE = {"images": "/path/to/images", "out": "/path/to/results"}


@dg.job(config={"ops": {"register_watch": {"config": _EXAMPLE}}})
def add_watch() -> None:
    """Start here to keep up with a folder: name it in the Launchpad."""
    register_watch()


class UnwatchConfig(dg.Config):
    images: str = Field(description="The watched folder, or its partition.")


@dg.op
def stop_watching(config: UnwatchConfig) -> None:
    unwatch(config.images)


@dg.job(config={"ops": {"stop_watching": {"config": {"images": "/path/to/images"}}}})
def remove_watch() -> None:
    """Stop watching a folder. Its results and its IDs stay."""
    stop_watching()
