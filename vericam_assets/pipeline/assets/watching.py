"""A watched folder's assets and checks, and the jobs that add and remove a watch."""

from collections.abc import Iterator
from pathlib import Path

import dagster as dg
from pydantic import Field

from vericam_assets.ledger import drift_and_leaks
from vericam_assets.ledger.book import Ledger
from vericam_assets.ledger.folders import CURRENT
from vericam_assets.outputs.names import REPORT
from vericam_assets.pipeline.assets.tracked import served
from vericam_assets.pipeline.scope import Scope
from vericam_assets.sources.frames import FrameChangedError
from vericam_assets.sources.source import Folder
from vericam_assets.watching.registration import register
from vericam_assets.watching.update import Outcome, update_watch
from vericam_assets.watching.watches import Watch, unwatch

LEDGER_ASSET, RESULTS_ASSET = "camera_ledger", "current_results"
# For a file that changes while it is being read.
_RETRIES = 2
Reports = Iterator[dg.MaterializeResult | dg.AssetCheckResult]


class UpdateConfig(dg.Config):
    refit: bool = Field(False, description="Group all the images into views afresh.")
    wait: bool = Field(False, description="Give files that have just arrived time to settle.")


class WatchConfig(dg.Config):
    images: str = Field(description="The folder or the bucket to watch.")
    out: str = Field(description="The folder that is to hold current/.")
    model: str | None = Field(None, description="A models:/ URI, a checkpoint, or built-in.")
    ratios: str | None = Field(None, description="train/val/test; by default 60/20/20.")
    folds: int | None = Field(None, description="Make this many folds instead.")
    seed: int | None = Field(None, ge=0, description="Seeds the placing of new cameras.")
    mend: bool | None = Field(None, description="Mend a split that turns out to leak.")
    wait: bool | None = Field(None, description="Let a doubtful new camera wait in no partition.")
    labels: str | None = Field(None, description="A table for `balance` and `keep_together`.")
    balance: str | None = Field(None, description="A class column, `folder` or `none`.")
    keep_together: str | None = Field(None, description="A column, such as a site.")
    export: list[str] | None = Field(None, description="Such as yolo, coco, voc or imagefolder.")
    settle: float | None = Field(None, ge=0, description="Seconds for which a file must rest.")
    extend: str | None = Field(None, description="Earlier results to go on from.")
    retrain: str | None = Field(None, description="An experiment's partition, to train again.")
    margin: float | None = Field(None, ge=0, description="ARI points by which a model must win.")


class UnwatchConfig(dg.Config):
    images: str = Field(description="The watched folder, or its partition.")


def watch_definitions(scope: Scope) -> dg.Definitions:
    watches, ledger, results = (
        scope.partitions("watch"),
        *map(scope.key, (LEDGER_ASSET, RESULTS_ASSET)),
    )
    about = {
        ledger: "Every image that a watch has seen, under lasting camera IDs and splits.",
        results: "The watch's current/ folder: cameras, splits, events and pages.",
    }

    @dg.multi_asset(
        name=scope.name("watched_folder"),
        specs=[
            dg.AssetSpec(key, description=text, deps={ledger} - {key}, skippable=True)
            for key, text in about.items()
        ],
        check_specs=[
            dg.AssetCheckSpec(name, asset=results, description=text, partitions_def=watches)
            for name, text in drift_and_leaks.DESCRIPTIONS.items()
        ],
        group_name=scope.name("watching"),
        partitions_def=watches,
        required_resource_keys=scope.resources,
    )
    def watched_folder(context: dg.AssetExecutionContext, config: UpdateConfig) -> Reports:
        """One step under one lock, so that two runs cannot interleave."""
        with scope.entered(context):
            reports = list(_update(scope, context, config))
        yield from reports

    @dg.op(name=scope.name("register_watch"), required_resource_keys=scope.stores)
    def register_watch(context: dg.OpExecutionContext, config: WatchConfig) -> None:
        """Check the folders and the model. The sensor takes it from there."""
        with scope.entered(context):
            if config.retrain:
                from vericam_assets.workflow.experiments import Experiment

                Experiment.load(config.retrain)
            changes = config.model_dump(exclude_none=True, exclude={"images", "extend"})
            watch = register(config.images, changes, config.extend)
        context.instance.add_dynamic_partitions(scope.name("watch"), [watch.key])
        context.log.info(f"Added the partition {watch.key}. The sensor keeps it current.")

    @dg.op(name=scope.name("stop_watching"), required_resource_keys=scope.stores)
    def stop_watching(context: dg.OpExecutionContext, config: UnwatchConfig) -> None:
        with scope.entered(context):
            unwatch(config.images)

    update = dg.define_asset_job(
        scope.name("update"),
        [watched_folder],
        description="File a watched folder's new images, and publish.",
        executor_def=dg.in_process_executor,
    )
    adding = "Start here to keep up with a folder: name it in the Launchpad."
    removing, images = "Stop watching a folder. Its results and its IDs stay.", "/path/to/images"
    add = scope.job(register_watch, "add_watch", adding, images=images, out="/path/to/results")
    remove = scope.job(stop_watching, "remove_watch", removing, images=images)
    return dg.Definitions(assets=[watched_folder], jobs=[update, add, remove])


def _update(scope: Scope, context: dg.AssetExecutionContext, config: UpdateConfig) -> Reports:
    try:
        outcome = update_watch(context.partition_key, scope.device(context), **config.model_dump())
    except FrameChangedError:
        if context.op_execution_context.retry_number == _RETRIES:
            raise
        raise dg.RetryRequested(_RETRIES) from None
    if outcome:
        shown = outcome.published
        context.log.info(f"{shown.watch}: {shown.images:,} images from {shown.cameras:,} cameras.")
        yield from _materialisations(scope, outcome)
    else:
        context.log.info("The folder has no settled image yet.")
    out = Path(Watch.load(context.partition_key).out, CURRENT)
    for check in drift_and_leaks.run_checks(
        outcome.ledger if outcome else Ledger(Folder(out)), out
    ):
        if not check.passed:
            context.log.warning(check.message)
        serious = check.name == drift_and_leaks.LEAK
        yield dg.AssetCheckResult(
            asset_key=scope.key(RESULTS_ASSET),
            check_name=check.name,
            passed=check.passed,
            severity=dg.AssetCheckSeverity.ERROR if serious else dg.AssetCheckSeverity.WARN,
            # Not as the description, where a camera's name would be read as Markdown.
            metadata={
                "message": dg.MetadataValue.text(check.message),
                **({"cameras": dg.MetadataValue.json(check.cameras)} if check.cameras else {}),
            },
        )


def _materialisations(scope: Scope, outcome: Outcome) -> Iterator[dg.MaterializeResult]:
    ledger, shown = outcome.ledger, outcome.published
    revision = dg.DataVersion(str(ledger.revision))
    latest = {"revision": ledger.revision if outcome.changed else -1}
    counts = ledger.updates.filter(**latest).drop("revision", "time").sum().row(0, named=True)
    events = ledger.events.filter(**latest)["event"].value_counts().sort("event").rows()
    yield dg.MaterializeResult(
        asset_key=scope.key(LEDGER_ASSET),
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
        asset_key=scope.key(RESULTS_ASSET),
        data_version=revision,
        metadata={
            "dagster/row_count": shown.images,
            "cameras": shown.cameras,
            "skipped": shown.skipped,
            "open_report": served(f"watches/{shown.watch}/{REPORT}"),
            "folder": dg.MetadataValue.path(Path(Watch.load(shown.watch).out, CURRENT)),
        },
    )
