"""The plate-reading study's scores, and its page."""

from importlib.metadata import version
from pathlib import Path

import dagster as dg
import numpy as np
import polars as pl
from pydantic import Field

from vericam_assets.datasets.demo import is_generated
from vericam_assets.errors import VeriCamError
from vericam_assets.evaluation.plates import OVERALL, gap_table, plate_table, score_readings
from vericam_assets.ocr.accuracy import alike_groups
from vericam_assets.ocr.checkpoints import read_reader_card
from vericam_assets.ocr.crops import PIXELS
from vericam_assets.pipeline.partitions import ARMS, partition_key
from vericam_assets.pipeline.stage import CHECKPOINT, Stage, plate_asset
from vericam_assets.pipeline.storage import Metrics, Result, current_result
from vericam_assets.reports import plots
from vericam_assets.reports.plates import PlateStudy, write_study

_ALIKE = "alike.txt"


class ScoringConfig(dg.Config):
    arms: list[str] = Field([], description="Such as cross-device.scratch. Empty means all made.")
    alike: list[str] = Field([], description="Groups of characters to score as one, such as O0.")


@plate_asset("1")
def plate_metrics(
    context: dg.AssetExecutionContext,
    config: ScoringConfig,
    plate_splits: Result,
    plate_readings: dict,
) -> dg.Output[Result]:
    """The paper's Table VI, and the gaps between scenarios, with intervals over cameras."""
    if plate_splits.skipped:
        return Stage(context, plate_splits).skip(plate_splits.skipped)
    made = [arm for arm in ARMS if arm in plate_readings and not plate_readings[arm].skipped]
    if missing := [arm for arm in config.arms or made or ["any arm"] if arm not in made]:
        raise VeriCamError(f"There are no readings for {missing[0]}. Materialise them first.")
    arms, alike = [arm for arm in made if arm in (config.arms or made)], alike_groups(config.alike)
    stage = Stage(context, plate_splits, *(plate_readings[arm] for arm in arms))

    def build(folder: Path) -> Metrics:
        readings = pl.concat(plate_readings[arm].table("plate_readings") for arm in arms)
        scored = score_readings(readings, alike)
        scores, gaps = plate_table(scored), gap_table(scored)
        for name, table in (("scored", scored), ("plate_metrics", scores), ("gaps", gaps)):
            table.write_parquet(folder / f"{name}.parquet")
        (folder / _ALIKE).write_text(" ".join(alike))
        plots.plate_accuracy(scores, folder / "plate_accuracy.png")
        return {
            f"{prefix}{row[0]}.{row[1]}/{row[3]}": row[4]
            for prefix, table in (("", scores), ("gap/", gaps))
            for row in table.filter(subset=OVERALL).iter_rows()
        }

    return stage.keep(build, {"arms": arms, "alike": alike})


@plate_asset("1")
def plate_report(
    context: dg.AssetExecutionContext,
    plate_crops: Result,
    plate_splits: Result,
    plate_metrics: Result,
) -> dg.Output[Result]:
    """The study's tables as files, and as one self-contained page with its misread plates."""
    if plate_metrics.skipped:
        return Stage(context, plate_metrics).skip(plate_metrics.skipped)
    scored, key = plate_metrics.table("scored"), context.partition_key
    arms = (
        scored.select(pl.format("{}.{}", "scenario", "start"))
        .to_series()
        .unique(maintain_order=True)
    )
    readers = {arm: current_result("reader_checkpoint", partition_key(key, arm)) for arm in arms}
    inputs = [plate_crops, plate_splits, *readers.values(), plate_metrics]
    stage = Stage(context, *inputs)
    experiment = stage.experiment

    def build(folder: Path) -> Metrics:
        study = PlateStudy(
            dataset=experiment.root.name,
            reader=Path(experiment.reader).stem,
            generated=is_generated(experiment.root),
            crops=plate_crops.table("plate_crops"),
            pixels=np.load(plate_crops.file(PIXELS), "r"),
            excluded=plate_crops.table("excluded"),
            splits=plate_splits.table("plate_splits"),
            scored=scored,
            scores=plate_metrics.table("plate_metrics"),
            gaps=plate_metrics.table("gaps"),
            alike=plate_metrics.file(_ALIKE).read_text().split(),
            plot=plate_metrics.file("plate_accuracy.png"),
            readers={
                arm: (read_reader_card(result.file(CHECKPOINT)), result.file("training.png"))
                for arm, result in readers.items()
            },
            provenance=[(result.name, result.version, result.mlflow_run) for result in inputs],
        )
        write_study(study, folder)
        return {"plates": study.crops.height}

    return stage.keep(build, {"experiment": experiment.key, "vericam": version("vericam")})
