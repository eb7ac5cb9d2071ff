"""What every asset shares: storing its result, tracking it in MLflow, and describing it."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import dagster as dg
import polars as pl

from vericam_assets.embedding.checkpoints import read_metadata
from vericam_assets.embedding.devices import chosen_precision
from vericam_assets.errors import VeriCamError
from vericam_assets.files import digest
from vericam_assets.home import LOOPBACK, dagster_port, home
from vericam_assets.outputs.names import REPORT
from vericam_assets.pipeline.collections import Collection
from vericam_assets.pipeline.experiments import Experiment
from vericam_assets.pipeline.pair_sets import PairSet
from vericam_assets.pipeline.partitions import (
    COLLECTIONS,
    EXPERIMENT_ARMS,
    EXPERIMENT_SCENARIOS,
    EXPERIMENTS,
    PAIR_SET_RIVALS,
    PAIR_SETS,
    split_key,
)
from vericam_assets.pipeline.records import load_record
from vericam_assets.pipeline.storage import Build, Result, build_once, current_result, note_skip
from vericam_assets.reports.pictures import data_uri
from vericam_assets.tracking.runs import RunLink, StageRun, log_stage
from vericam_assets.tracking.store import Store

SOURCE = "source_dataset"
PLATES = "source_plates"
PAIRS = "source_pairs"
IMAGES = "source_images"
CHECKPOINT = "checkpoint.safetensors"

Decorator = Callable[[Callable[..., Any]], dg.AssetsDefinition]


def benchmark_asset(code_version: str, *, per_scenario: bool = True) -> Decorator:
    """Raise `code_version` whenever the asset would write something else from the same inputs."""
    return dg.asset(
        group_name="benchmark",
        code_version=code_version,
        partitions_def=EXPERIMENT_SCENARIOS if per_scenario else EXPERIMENTS,
        # Dagster marks only the direct children of a changed asset as stale.
        deps=[SOURCE],
    )


def plate_asset(code_version: str, *, per_arm: bool = False, deps: Iterable[str] = ()) -> Decorator:
    return dg.asset(
        group_name="plates",
        code_version=code_version,
        partitions_def=EXPERIMENT_ARMS if per_arm else EXPERIMENTS,
        deps=[PLATES, *deps],
    )


def vehicle_asset(code_version: str, *, per_rival: bool = False) -> Decorator:
    partitions = PAIR_SET_RIVALS if per_rival else PAIR_SETS
    return dg.asset(
        group_name="vehicles", code_version=code_version, partitions_def=partitions, deps=[PAIRS]
    )


def collection_asset(code_version: str, group: str = "discovery") -> Decorator:
    return dg.asset(
        group_name=group, code_version=code_version, partitions_def=COLLECTIONS, deps=[IMAGES]
    )


class Stage:
    """One materialisation of one asset."""

    def __init__(self, context: dg.AssetExecutionContext, *inputs: Result) -> None:
        self._context = context
        self._inputs = inputs
        self._asset = context.asset_key.path[-1]
        self._key, scenario = split_key(context.partition_key)
        self.scenario = scenario or ""
        self._name = f"{scenario}/{self._asset}" if scenario else self._asset
        self._lineage = _common_lineage(inputs)

    @cached_property
    def experiment(self) -> Experiment:
        return Experiment.load(self._key)

    @cached_property
    def collection(self) -> Collection:
        return Collection.load(self._key)

    @cached_property
    def pair_set(self) -> PairSet:
        return PairSet.load(self._key)

    @cached_property
    def earlier(self) -> Result | None:
        """The result that this one is to replace."""
        with suppress(VeriCamError):
            return current_result(self._asset, self._context.partition_key)
        return None

    def keep(
        self,
        build: Build,
        settings: Mapping[str, Any] | None = None,
        *,
        content: object = None,
        by_precision: bool = True,
    ) -> dg.Output[Result]:
        """Build the asset's folder, unless these settings and inputs have built it before.

        `content`, if given, says what the result depends on, in place of the inputs' versions.
        What runs a network also depends on VERICAM_CPU_PRECISION, unless `by_precision` is off.
        """
        settings = settings or {}
        code = self._context.assets_def.code_versions_by_key[self._context.asset_key]
        inputs = [result.version for result in self._inputs]
        # Left out for the processor's own precision, under which stored results have their names.
        if by_precision and "compute" in self._context.assets_def.required_resource_keys:
            settings = {**settings, **chosen_precision()}
        recipe = digest(code, settings, inputs if content is None else content)
        location = f"assets/{self._asset}/{recipe}"
        manifest, reused = build_once(location, settings, build)
        version, metrics, folder = manifest["version"], manifest["metrics"], home() / location
        run = self._track(folder, version, settings, metrics)
        lineage = self._lineage | {self._name: version}
        result = Result(self._name, location, version, metrics, lineage, run.id, run.url)
        metadata = {
            **{name: int(v) if v.is_integer() else round(v, 4) for name, v in metrics.items()},
            **_describe_files(folder, run),
            "reused": reused,
            "folder": dg.MetadataValue.path(folder),
            "mlflow_run": dg.MetadataValue.url(run.url),
        }
        if result.skipped:
            metadata["skipped"] = result.skipped
            self._context.log.info(f"Skipped: {result.skipped}.")
        return dg.Output(result, metadata=metadata, data_version=dg.DataVersion(version))

    def skip(self, reason: str) -> dg.Output[Result]:
        """A result that says why there is nothing to make. Dagster's own skip would hold back
        whatever else follows, and leave an earlier result looking current.
        """
        return self.keep(lambda folder: note_skip(folder, reason), {"skipped": reason}, content="")

    def _track(
        self, folder: Path, version: str, settings: Mapping[str, Any], metrics: Mapping[str, float]
    ) -> RunLink:
        dagster_run = self._context.run.run_id
        url = f"http://{LOOPBACK}:{dagster_port()}/runs/{dagster_run}"
        sources = "".join(f"\n- [{result.name}]({result.mlflow_url})" for result in self._inputs)
        trained = self._asset.endswith("checkpoint") and (folder / CHECKPOINT).exists()
        tags = {
            "asset": self._asset,
            "scenario": self.scenario,
            "dataset": load_record(self._key)["dataset"],
            "data_version": version,
            "dagster.run_id": dagster_run,
            "dagster.url": url,
            "dagster.partition": self._context.partition_key,
            **{f"input_run.{result.name}": result.mlflow_run for result in self._inputs},
            **{f"input_version.{name}": used for name, used in self._lineage.items()},
        }
        run = StageRun(
            experiment=self._key,
            name=self._name,
            identity=digest(self._name, version, self._lineage),
            params=settings,
            metrics=metrics,
            tags=tags,
            description=f"[Open in Dagster]({url})" + (sources and f"\n\nMade from:\n{sources}"),
            curves=read_metadata(folder / CHECKPOINT)["curves"] if trained else {},
            files={
                str(path.relative_to(folder)): path
                for path in folder.rglob("[!.]*")
                if path.suffix in (".png", ".html", ".csv", ".json")
            },
        )
        return log_stage(Store.current(), run)


def _common_lineage(inputs: Iterable[Result]) -> dict[str, str]:
    """Refuse to mix generations, such as a new split with a checkpoint trained on the old one."""
    lineage: dict[str, str] = {}
    witness: dict[str, str] = {}
    for result in inputs:
        for name, version in result.lineage.items():
            witness.setdefault(name, result.name)
            if lineage.setdefault(name, version) != version:
                raise VeriCamError(
                    f"{witness[name]} and {result.name} rest on different versions of {name}. "
                    f"Materialise what follows {name} again."
                )
    return lineage


def _describe_files(folder: Path, run: RunLink) -> dict[str, Any]:
    """Row counts, the schema of the table that is named after the asset, and the plots."""
    metadata: dict[str, Any] = {}
    for path in sorted(folder.glob("*.parquet")):
        table = pl.scan_parquet(path, glob=False)
        columns = [dg.TableColumn(name, str(kind)) for name, kind in table.collect_schema().items()]
        rows = table.select(pl.len()).collect().item()
        metadata[f"rows/{path.stem}"] = rows
        if path.stem == folder.parent.name or "dagster/row_count" not in metadata:
            metadata["dagster/row_count"] = rows
            metadata["dagster/column_schema"] = dg.TableSchema(columns)
    for path in sorted(folder.glob("*.png")):
        picture = f"![{path.stem}]({data_uri(path.read_bytes(), 'png')})"
        metadata[f"plot/{path.stem}"] = dg.MetadataValue.md(picture)
    if (folder / REPORT).exists():
        metadata["open_report"] = dg.MetadataValue.url(f"{run.url}/artifacts/{REPORT}")
    return metadata
