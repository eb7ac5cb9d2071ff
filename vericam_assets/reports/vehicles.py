"""The page and the tables of the vehicle study."""

import io
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from vericam_assets.core.intervals import Estimate
from vericam_assets.outputs.names import REPORT, VEHICLES
from vericam_assets.reports import plots
from vericam_assets.reports.comparison import figure_of
from vericam_assets.reports.pages import render
from vericam_assets.reports.pictures import data_uri
from vericam_assets.sources.catalogue import count_reasons
from vericam_assets.sources.tables import write_table
from vericam_assets.vehicles.alignment import Alignment
from vericam_assets.vehicles.checkpoints import VerifierCard, load_verifier
from vericam_assets.vehicles.comparing import compare_photos
from vericam_assets.vehicles.lineup import DEFAULT
from vericam_assets.vehicles.photos import Photo
from vericam_assets.vehicles.scores import curve
from vericam_assets.vehicles.trials import COMPOSITED, trial_photos
from vericam_assets.vehicles.verdicts import CANNOT_ALIGN, DIFFERENT, SAME

_SHOWN = 4


@dataclass(frozen=True)
class VehicleStudy:
    root: Path
    generated: bool
    aligned: pl.DataFrame
    skipped: pl.DataFrame
    trials: pl.DataFrame
    # The default network's.
    checkpoint: Path
    # By method.
    cards: dict[str, VerifierCard]
    results: dict[str, pl.DataFrame]
    scores: pl.DataFrame
    provenance: list[tuple[str, str, str]]

    def score(self, method: str, trial: str, metric: str) -> Estimate | None:
        rows = self.scores.filter(method=method, trial=trial, metric=metric)
        return Estimate(*rows.select("value", "low", "high").row(0)) if len(rows) else None

    def pairs(self, trial: str) -> int:
        return self.trials.filter(trial=trial).height

    def galleries(self) -> dict[str, list[tuple[str, str]]]:
        """The default network's pictures with their captions, each from another vehicle."""
        network, card = load_verifier(self.checkpoint)
        results, different = self.results[DEFAULT].with_row_index(), pl.col("different")
        chosen = {
            "Differences found": results.filter(different, verdict=DIFFERENT, trial=COMPOSITED),
            "Different vehicles accepted": results.filter(different, verdict=SAME).sort("score"),
            "False alarms": results.filter(~different, verdict=DIFFERENT).sort(-pl.col("score")),
            "One vehicle, but not aligned": results.filter(~different, verdict=CANNOT_ALIGN),
        }
        galleries: dict[str, list[tuple[str, str]]] = {title: [] for title in chosen}
        for title, rows in chosen.items():
            for index in rows.unique("vehicle", keep="first", maintain_order=True)["index"][
                :_SHOWN
            ]:
                row = self.trials.row(index, named=True)
                photos = [Photo(each, each.shape[1::-1]) for each in trial_photos(self.root, row)]
                found = compare_photos(
                    photos, network, card, "", row["reason"] or Alignment.from_record(row)
                )
                figure_of(found).savefig(buffer := io.BytesIO(), format="jpeg", dpi=70)
                mark = f", a {row['contrast']} {row['mark']}" if row["mark"] else ""
                caption = f"{row['trial']}{mark}: {row['a']} and {row['b']}"
                galleries[title].append((data_uri(buffer.getvalue(), "jpeg"), caption))
        return galleries


def write_vehicle_study(study: VehicleStudy, folder: Path) -> None:
    def by_method(tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
        named = [
            t.select(pl.lit(name).alias("method"), pl.all())
            for name, t in tables.items()
            if t.width
        ]
        return pl.concat(named) if named else pl.DataFrame(schema={"method": pl.String})

    curves = by_method(
        {name: curve(t.filter(trial=COMPOSITED)) for name, t in study.results.items()}
    )
    tables = {
        "metrics": study.scores,
        "verdicts": by_method(study.results).drop("precision", "recall"),
        "precision-recall": curves,
        "splits": study.aligned.select("a", "b", "vehicle", "split", "reason"),
        "skipped": study.skipped,
    }
    for name, table in tables.items():
        write_table(
            table.with_columns(pl.col(pl.Float64).round(5)), folder / VEHICLES / f"{name}.csv"
        )
    plot = folder / VEHICLES / "curves.png"
    plots.verifiers(curves, {name: card.curves for name, card in study.cards.items()}, plot)
    sizes = study.aligned.group_by("split").agg(
        vehicles=pl.n_unique("vehicle"),
        pairs=pl.len(),
        different=pl.sum("different"),
        aligned=pl.col("reason").null_count(),
    )
    page = render(
        "vehicles.html",
        study=study,
        plot=plot,
        sizes={row["split"]: row for row in sizes.to_dicts()},
        unaligned=count_reasons(study.aligned.drop_nulls("reason")),
    )
    (folder / REPORT).write_text(page, encoding="utf-8")
