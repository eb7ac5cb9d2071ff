"""The plate-reading study's scores, and its page."""

from importlib.metadata import version
from itertools import starmap
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from vericam_assets.core.errors import VeriCamError
from vericam_assets.nn.checkpoint_files import CHECKPOINT
from vericam_assets.plates.accuracy import alike_groups
from vericam_assets.plates.checkpoints import read_reader_card
from vericam_assets.plates.crops import PIXELS
from vericam_assets.plates.scores import OVERALL, gap_table, plate_table, score_readings
from vericam_assets.plates.splits import ARMS, arm_name
from vericam_assets.reports import plots
from vericam_assets.reports.plates import PlateStudy, write_study
from vericam_assets.synthetic import is_generated
from vericam_assets.workflow.partition_settings import join_key
from vericam_assets.workflow.plates import STUDY
from vericam_assets.workflow.results import Metrics, Result, current_result
from vericam_assets.workflow.steps import Stage, step

_ALIKE = "alike.txt"


class ScoringOptions(BaseModel):
    arms: list[str] = Field([], description="Such as cross-device.scratch. Empty means all made.")
    alike: list[str] = Field([], description="Groups of characters to score as one, such as O0.")


@step(STUDY)
def plate_metrics(
    stage: Stage,
    options: ScoringOptions,
    plate_splits: Result,
    plate_readings: dict,
) -> Result:
    """The paper's Table VI, and the gaps between scenarios, with intervals over cameras."""
    made = [arm for arm in ARMS if arm in plate_readings and not plate_readings[arm].skipped]
    if missing := [arm for arm in options.arms or made or ["any arm"] if arm not in made]:
        raise VeriCamError(f"There are no readings for {missing[0]}. Materialise them first.")
    arms, alike = (
        [arm for arm in made if arm in (options.arms or made)],
        alike_groups(options.alike),
    )
    stage.inputs += [plate_readings[arm] for arm in arms]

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


@step(STUDY)
def plate_report(
    stage: Stage, plate_crops: Result, plate_splits: Result, plate_metrics: Result
) -> Result:
    """The study's tables as files, and as one self-contained page with its misread plates."""
    scored, experiment = plate_metrics.table("scored"), stage.experiment
    arms = starmap(arm_name, scored["scenario", "start"].unique(maintain_order=True).rows())
    readers = {arm: current_result("reader_checkpoint", join_key(stage.key, arm)) for arm in arms}
    stage.inputs = [plate_crops, plate_splits, *readers.values(), plate_metrics]

    def build(folder: Path) -> Metrics:
        study = PlateStudy(
            dataset=experiment.root.name,
            reader=Path(experiment.reader).stem,
            generated=is_generated(experiment.root),
            crops=plate_crops.table(),
            pixels=np.load(plate_crops.file(PIXELS), "r"),
            excluded=plate_crops.table("excluded"),
            splits=plate_splits.table(),
            scored=scored,
            scores=plate_metrics.table(),
            gaps=plate_metrics.table("gaps"),
            alike=plate_metrics.file(_ALIKE).read_text().split(),
            plot=plate_metrics.file("plate_accuracy.png"),
            readers={
                arm: (read_reader_card(result.file(CHECKPOINT)), result.file("training.png"))
                for arm, result in readers.items()
            },
            provenance=stage.provenance,
        )
        write_study(study, folder)
        return {"plates": study.crops.height}

    return stage.keep(build, {"experiment": experiment.key, "vericam": version("vericam")})
