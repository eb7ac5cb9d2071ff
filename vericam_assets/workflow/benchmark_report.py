"""The last asset: an experiment's scores as files, and as one page."""

import shutil
from importlib.metadata import version
from pathlib import Path

import polars as pl
from pydantic import BaseModel, Field

from vericam_assets.core.errors import VeriCamError
from vericam_assets.embedding.checkpoints import read_card
from vericam_assets.nn.checkpoint_files import CHECKPOINT
from vericam_assets.outputs.names import PLATES, REPORT
from vericam_assets.reports.benchmark import Benchmark, ScenarioResults, render_benchmark
from vericam_assets.reports.plates import SECTION
from vericam_assets.sources.protocols import SCENARIOS
from vericam_assets.sources.tables import write_table
from vericam_assets.synthetic import is_generated
from vericam_assets.workflow.benchmark import BENCHMARK
from vericam_assets.workflow.results import Metrics, Result, current_result, has_result
from vericam_assets.workflow.steps import Stage, step

# It is no parent of the report, or the UI would warn that the benchmark may fail without it.
_STUDY = "plate_report"


class ReportOptions(BaseModel):
    scenarios: list[str] = Field(
        default=[], description="The scenarios to report. Empty means all that have scores."
    )
    plates: bool = Field(default=True, description="Include the plate study, if it has been made.")


@step(BENCHMARK)
def report(
    stage: Stage,
    options: ReportOptions,
    filtered_metadata: Result,
    splits: dict,
    checkpoint: dict,
    calibrated_model: dict,
    verification_metrics: dict,
    clusters: dict,
    cluster_metrics: dict,
) -> Result:
    """metrics.csv, the cameras found in each scenario, and one self-contained HTML page."""
    too_small = {name: why for name, result in splits.items() if (why := result.skipped)}
    if len(too_small) == len(SCENARIOS):
        raise VeriCamError(f"{too_small[SCENARIOS[0]]}.")
    made = (verification_metrics.keys() & cluster_metrics.keys()) - too_small.keys()
    scored = [name for name in SCENARIOS if name in made]
    if missing := [name for name in options.scenarios or scored or SCENARIOS if name not in scored]:
        raise VeriCamError(f"There are no scores for {missing[0]}. Materialise them first.")
    scenarios = options.scenarios or scored
    left_out = {} if options.scenarios else too_small
    trained = splits, checkpoint, calibrated_model
    parents = *trained, verification_metrics, clusters, cluster_metrics
    stage.inputs += [parent[name] for name in scenarios for parent in parents]
    study = None
    if options.plates and has_result(_STUDY, stage.key):
        stage.inputs.append(study := current_result(_STUDY, stage.key))
    experiment = stage.experiment

    def build(folder: Path) -> Metrics:
        benchmark = Benchmark(
            root=experiment.root,
            preset=experiment.preset_name,
            generated=is_generated(experiment.root),
            kept=filtered_metadata.table(),
            dropped=filtered_metadata.table("dropped"),
            camera_sizes=filtered_metadata.file("camera_sizes.png"),
            scenarios={name: _gather(*(parent[name] for parent in parents)) for name in scenarios},
            provenance=stage.provenance,
            plates=study.file(SECTION).read_text("utf-8") if study and not study.skipped else None,
            left_out=left_out,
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
    return stage.keep(build, settings | left_out)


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
    cluster_scores = cluster_metrics.table()
    pictures = (
        verification.file("verification.png"),
        checkpoint.file("training.png"),
        model.file("calibration.png"),
    )
    return ScenarioResults(
        card=read_card(model.file(CHECKPOINT)),
        splits=splits.table(),
        scored_pairs=verification.table("scored_pairs"),
        groups=clusters.table(),
        scores=pl.DataFrame(pair_scores, cluster_scores.schema, orient="row").vstack(
            cluster_scores
        ),
        plots={path.stem: path for path in pictures if path.exists()},
    )
