"""The last asset: an experiment's scores as files, and as one page."""

import shutil
from importlib.metadata import version
from pathlib import Path

import dagster as dg
import polars as pl
from pydantic import Field

from vericam_assets.datasets.demo import is_generated
from vericam_assets.datasets.protocols import SCENARIOS
from vericam_assets.datasets.tables import write_table
from vericam_assets.embedding.checkpoints import read_card
from vericam_assets.errors import VeriCamError
from vericam_assets.outputs.names import PLATES, REPORT
from vericam_assets.pipeline.stage import CHECKPOINT, Stage, benchmark_asset
from vericam_assets.pipeline.storage import Metrics, Result, current_result, has_result
from vericam_assets.reports.benchmark import Benchmark, ScenarioResults, render_benchmark
from vericam_assets.reports.plates import SECTION

# It is no parent of the report, or the UI would warn that the benchmark may fail without it.
_STUDY = "plate_report"


class ReportConfig(dg.Config):
    scenarios: list[str] = Field(
        default=[], description="The scenarios to report. Empty means all that have scores."
    )
    plates: bool = Field(default=True, description="Include the plate study, if it has been made.")


@benchmark_asset("1", per_scenario=False)
def report(
    context: dg.AssetExecutionContext,
    config: ReportConfig,
    filtered_metadata: Result,
    splits: dict,
    checkpoint: dict,
    calibrated_model: dict,
    verification_metrics: dict,
    clusters: dict,
    cluster_metrics: dict,
) -> dg.Output[Result]:
    """metrics.csv, the cameras found in each scenario, and one self-contained HTML page."""
    scored = [
        name for name in SCENARIOS if name in verification_metrics and name in cluster_metrics
    ]
    if missing := [name for name in config.scenarios or scored or SCENARIOS if name not in scored]:
        raise VeriCamError(
            f"There are no scores for {' or '.join(missing)}. Materialise them first."
        )
    scenarios = config.scenarios or scored
    parents = (
        splits,
        checkpoint,
        calibrated_model,
        verification_metrics,
        clusters,
        cluster_metrics,
    )
    inputs = [filtered_metadata, *(parent[name] for name in scenarios for parent in parents)]
    study = None
    if config.plates and has_result(_STUDY, context.partition_key):
        study = current_result(_STUDY, context.partition_key)
        inputs.append(study)
    stage = Stage(context, *inputs)
    experiment = stage.experiment

    def build(folder: Path) -> Metrics:
        benchmark = Benchmark(
            root=experiment.root,
            preset=experiment.preset_name,
            generated=is_generated(experiment.root),
            kept=filtered_metadata.table("filtered_metadata"),
            dropped=filtered_metadata.table("dropped"),
            camera_sizes=filtered_metadata.file("camera_sizes.png"),
            scenarios={name: _gather(*(parent[name] for parent in parents)) for name in scenarios},
            provenance=[(result.name, result.version, result.mlflow_run) for result in inputs],
            plates=study.file(SECTION).read_text("utf-8") if study and not study.skipped else None,
            plates_skipped=study.skipped if study else None,
        )
        if study and not study.skipped:
            shutil.copytree(study.file(PLATES), folder / PLATES)
        write_table(benchmark.metrics(), folder / "metrics.csv")
        write_table(benchmark.dropped, folder / "skipped.csv")
        headline = {}
        for name, results in benchmark.scenarios.items():
            write_table(results.found_cameras(), folder / name / "cameras.csv")
            table = results.splits.select("image", "camera", "split")
            write_table(table, folder / name / "splits.csv")
            headline[f"{name}/f1"] = results.score("verification", "f1")
            headline[f"{name}/ari"] = results.score(results.card.preset.clustering.method, "ari")
        (folder / REPORT).write_text(render_benchmark(benchmark), encoding="utf-8")
        return headline

    settings = {"experiment": experiment.key, "scenarios": scenarios, "vericam": version("vericam")}
    return stage.keep(build, settings)


def _gather(
    splits: Result,
    checkpoint: Result,
    model: Result,
    verification: Result,
    clusters: Result,
    cluster_metrics: Result,
) -> ScenarioResults:
    pair_scores = [
        ("verification", metric, value) for metric, value in verification.metrics.items()
    ]
    cluster_scores = cluster_metrics.table("cluster_metrics")
    pictures = (
        verification.file("verification.png"),
        checkpoint.file("training.png"),
        model.file("calibration.png"),
    )
    return ScenarioResults(
        card=read_card(model.file(CHECKPOINT)),
        splits=splits.table("splits"),
        scored_pairs=verification.table("scored_pairs"),
        groups=clusters.table("clusters"),
        scores=pl.DataFrame(pair_scores, cluster_scores.schema, orient="row").vstack(
            cluster_scores
        ),
        plots={path.stem: path for path in pictures if path.exists()},
    )
