"""A step as an asset: its result stored, tracked in MLflow and described for the UI."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import dagster as dg
import polars as pl

from vericam_assets.core.files import digest
from vericam_assets.core.home import LOOPBACK, dagster_port, report_port
from vericam_assets.nn.checkpoint_files import CHECKPOINT, read_metadata
from vericam_assets.outputs.names import REPORT
from vericam_assets.pipeline.scope import Scope, in_config_words
from vericam_assets.reports.pictures import data_uri
from vericam_assets.tracking.runs import StageRun, log_stage
from vericam_assets.tracking.store import Store
from vericam_assets.workflow.partition_settings import load_record, split_key
from vericam_assets.workflow.results import Build, Result, current_result, has_result, point_to
from vericam_assets.workflow.steps import Stage, Step


def asset_of(scope: Scope, step: Step) -> dg.AssetsDefinition:
    def materialise(context: dg.AssetExecutionContext, **inputs: Any) -> dg.Output[Result]:
        with scope.entered(context):
            stage = _TrackedStage(step, context, scope.device(context))
            result = stage.run(context.op_execution_context.op_config or {}, inputs)
            if result.skipped:
                stage.notes["skipped"] = in_config_words(result.skipped)
                context.log.info(f"Skipped: {stage.notes['skipped']}.")
            metadata = _describe(result) | stage.notes
        return dg.Output(result, metadata=metadata, data_version=dg.DataVersion(result.version))

    config: Any = step.options and type(step.options.__name__, (dg.Config, step.options), {})
    return dg.asset(
        key=scope.key(step.name),
        description=step.function.__doc__,
        ins={name: dg.AssetIn(scope.key(name)) for name in step.inputs},
        # Dagster marks only the direct children of a changed asset as stale.
        deps=[scope.key(name) for name in (step.group.root, *step.after)],
        config_schema=config and config.to_config_schema(),
        group_name=scope.name(step.group.name),
        code_version=step.version,
        partitions_def=scope.partitions(step.group.dimension, step.per),
        io_manager_key=scope.resource("results"),
        required_resource_keys=scope.resources,
    )(materialise)


class ResultStore(dg.IOManager):
    """Keeps each asset partition's pointer to its current result, in the home."""

    def __init__(self, scope: Scope, resources: dg.InitResourceContext) -> None:
        self._entered = lambda: scope.entered(resources)

    def handle_output(self, context: dg.OutputContext, obj: Result) -> None:
        with self._entered():
            point_to(obj, context.asset_key.path[-1], context.asset_partition_key)

    def load_input(self, context: dg.InputContext) -> Result | dict[str | None, Result]:
        """Where an experiment's asset reads a scenario's, it gets the scenarios that exist."""
        asset, partitions = context.asset_key.path[-1], context.asset_partition_keys
        with self._entered():
            if len(partitions) == 1:
                return current_result(asset, partitions[0])
            made = (partition for partition in partitions if has_result(asset, partition))
            return {split_key(each)[1]: current_result(asset, each) for each in made}


class _TrackedStage(Stage):
    def __init__(self, step: Step, context: dg.AssetExecutionContext, device: str) -> None:
        super().__init__(step, context.partition_key, device)
        self._dagster_run = context.run.run_id

    def keep(self, build: Build, settings: Mapping[str, Any] | None = None, **more: Any) -> Result:
        result = super().keep(build, settings, **more)
        url = f"http://{LOOPBACK}:{dagster_port()}/runs/{self._dagster_run}"
        sources = "".join(f"\n- [{each.name}]({each.mlflow_url})" for each in self.inputs)
        ancestors = {name: used for name, used in result.lineage.items() if name != result.name}
        trained = self.step.name.endswith("checkpoint") and result.file(CHECKPOINT).exists()
        tags = {
            "asset": self.step.name,
            "scenario": self.scenario,
            "dataset": load_record(self.key)["dataset"],
            "data_version": result.version,
            "folder": str(result.folder),
            "dagster.run_id": self._dagster_run,
            "dagster.url": url,
            "dagster.partition": self.partition,
            **({"checkpoint": str(result.file(CHECKPOINT))} if trained else {}),
            **{f"input_run.{each.name}": each.mlflow_run for each in self.inputs},
            **{f"input_version.{name}": used for name, used in ancestors.items()},
        }
        run = StageRun(
            experiment=self.key,
            name=result.name,
            identity=digest(result.name, result.version, ancestors),
            params=result.settings or settings or {},
            metrics=result.metrics,
            tags=tags,
            description=f"[Open in Dagster]({url})" + (sources and f"\n\nMade from:\n{sources}"),
            curves=read_metadata(result.file(CHECKPOINT))["curves"] if trained else {},
            files={
                path.relative_to(result.folder).as_posix(): path
                for path in result.folder.rglob("[!.]*")
                if path.suffix in (".png", ".html", ".csv", ".json") or path.stem == "splits"
            },
        )
        link = log_stage(Store.current(), run)
        return replace(result, mlflow_run=link.id, mlflow_url=link.url)


def served(path: str) -> dg.MetadataValue:
    """A link to the report server of `vericam ui`."""
    return dg.MetadataValue.url(f"http://{LOOPBACK}:{report_port()}/{path}")


def _describe(result: Result) -> dict[str, Any]:
    """Figures, links, plots, and the rows and columns of the table that the asset is about."""
    folder, figures = result.folder, result.metrics.items()
    metadata: dict[str, Any] = {k: int(v) if v.is_integer() else round(v, 4) for k, v in figures}
    if (folder / REPORT).exists():
        metadata["open_report"] = served(f"{result.location}/{REPORT}")
    for path in sorted(folder.glob("*.csv")):
        metadata[f"table/{path.stem}"] = served(f"{result.location}/{path.name}")
    tables = {path.stem: pl.scan_parquet(path, glob=False) for path in folder.glob("*.parquet")}
    metadata |= {f"rows/{name}": t.select(pl.len()).collect().item() for name, t in tables.items()}
    preferred = (folder.parent.name, "splits", "evidence", "cameras", "metrics", *sorted(tables))
    if main := next((name for name in preferred if name in tables), None):
        columns = tables[main].collect_schema().items()
        metadata["dagster/row_count"] = metadata[f"rows/{main}"]
        metadata["dagster/column_schema"] = dg.TableSchema(
            [dg.TableColumn(name, str(kind)) for name, kind in columns]
        )
    for path in sorted(folder.glob("*.png")):
        picture = f"![{path.stem}]({data_uri(path.read_bytes(), 'png')})"
        metadata[f"plot/{path.stem}"] = dg.MetadataValue.md(picture)
    return metadata | {
        "folder": dg.MetadataValue.path(folder),
        "mlflow_run": dg.MetadataValue.url(result.mlflow_url),
    }
