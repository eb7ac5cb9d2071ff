"""The page and the tables of the plate-reading study."""

import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from PIL import Image

from vericam_assets.core.intervals import Estimate
from vericam_assets.outputs.names import PLATES, REPORT
from vericam_assets.plates import splits
from vericam_assets.plates.checkpoints import ReaderCard
from vericam_assets.plates.scores import SUBSETS
from vericam_assets.reports import paper_figures
from vericam_assets.reports.pages import render
from vericam_assets.reports.pictures import data_uri
from vericam_assets.sources.catalogue import count_reasons
from vericam_assets.sources.images import Pixels
from vericam_assets.sources.tables import write_table

# The study's part of a page. Its dot keeps it out of `--out`.
SECTION = ".section.html"
_MISREAD_SHOWN = 14
_UNSPLIT = "its image is in no split (no camera, a small camera, a copy, or outside the protocol)"


@dataclass(frozen=True)
class PlateStudy:
    dataset: str
    reader: str
    generated: bool
    crops: pl.DataFrame
    pixels: Pixels
    excluded: pl.DataFrame
    splits: pl.DataFrame
    scored: pl.DataFrame
    scores: pl.DataFrame
    gaps: pl.DataFrame
    alike: list[str]
    plot: Path
    # For each arm: its card, and the plot of its training.
    readers: dict[str, tuple[ReaderCard, Path]]
    provenance: list[tuple[str, str, str]]

    @cached_property
    def left_out(self) -> pl.DataFrame:
        return all_excluded(self.crops, self.excluded, self.splits)

    def having(self, column: str, names: tuple[str, ...]) -> list[str]:
        return [name for name in names if name in self.scores[column]]

    def score(self, scenario: str, start: str, subset: str, metric: str) -> Estimate | None:
        return _only(
            self.scores.filter(scenario=scenario, start=start, subset=subset, metric=metric)
        )

    def gap(self, against: str, start: str, subset: str, metric: str) -> Estimate | None:
        return _only(self.gaps.filter(against=against, start=start, subset=subset, metric=metric))

    def count(self, scenario: str, subset: str) -> int:
        plates = self.scores.filter(scenario=scenario, subset=subset)["plates"]
        return plates[0] if len(plates) else 0

    def misread(self, arm: str) -> tuple[int, list[dict[str, Any]]]:
        """How many there are, and the most confident mistakes of each legibility."""
        scenario, start = splits.arm_parts(arm)
        wrong = self.scored.filter(scenario=scenario, start=start, plate_accuracy=0)
        turn = pl.col("confidence").rank("ordinal", descending=True).over("legibility")
        shown = wrong.sort(turn, "confidence", descending=[False, True], maintain_order=True)
        rows = shown.head(_MISREAD_SHOWN).sort("confidence", descending=True, maintain_order=True)
        return wrong.height, [
            row | {"picture": self._picture(row["row"])} for row in rows.to_dicts()
        ]

    def _picture(self, row: int) -> str:
        Image.fromarray(self.pixels[row]).save(buffer := io.BytesIO(), "JPEG", quality=90)
        return data_uri(buffer.getvalue(), "jpeg")


def _only(rows: pl.DataFrame) -> Estimate | None:
    return Estimate(*rows.select("value", "low", "high").row(0)) if len(rows) else None


def all_excluded(crops: pl.DataFrame, excluded: pl.DataFrame, used: pl.DataFrame) -> pl.DataFrame:
    """With the plates that were cut but are in no split."""
    unused = crops.join(used, on="row", how="anti")
    unsplit = unused.select("image", "plate", "text", reason=pl.lit(_UNSPLIT))
    return pl.concat([excluded, unsplit]).sort("image", "plate")


def write_study(study: PlateStudy, folder: Path) -> None:
    shared = splits.shared_texts(study.splits)
    tables = {
        "metrics": study.scores,
        "gaps": study.gaps,
        "readings": study.scored.drop("row"),
        "splits": study.splits.select("scenario", "image", "plate", "camera", "text", "split"),
        "shared-texts": shared,
        "skipped": study.left_out,
    }
    for name, table in tables.items():
        write_table(
            table.with_columns(pl.col(pl.Float64).round(4)), folder / PLATES / f"{name}.csv"
        )
    section = render(
        "plate_section.html",
        study=study,
        paper=paper_figures,
        scenarios=study.having("scenario", splits.SCENARIOS),
        starts=study.having("start", splits.STARTS),
        subsets=study.having("subset", SUBSETS),
        sizes=splits.summarise(study.splits).to_dicts(),
        shared=shared,
        left_out=count_reasons(study.left_out),
    )
    (folder / SECTION).write_text(section, encoding="utf-8")
    (folder / REPORT).write_text(render("plates.html", study=study, section=section), "utf-8")
