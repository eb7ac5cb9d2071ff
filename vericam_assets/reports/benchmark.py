"""The page and the tables of a benchmark run."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from vericam_assets.benchmark.breakdown import most_divided, scores_by_time
from vericam_assets.benchmark.splits import partition_sizes
from vericam_assets.embedding.checkpoints import Card
from vericam_assets.reports import paper_figures
from vericam_assets.reports.pages import render
from vericam_assets.sources.catalogue import count_reasons
from vericam_assets.sources.frame_tables import frames_of
from vericam_assets.sources.source import Folder

_WORST = 5
_PIECES = 3
_THUMBNAILS = 2


@dataclass(frozen=True)
class ScenarioResults:
    card: Card
    splits: pl.DataFrame
    scored_pairs: pl.DataFrame
    groups: pl.DataFrame
    # Rows of method, metric and value.
    scores: pl.DataFrame
    plots: dict[str, Path]

    def score(self, method: str, metric: str) -> float:
        return float(self.scores.filter(method=method, metric=metric)["value"].item())

    @cached_property
    def sizes(self) -> dict[str, int]:
        return partition_sizes(self.splits)

    @cached_property
    def test(self) -> pl.DataFrame:
        """The test images with their true `camera` and the `group` that was found."""
        name = pl.format("found-{}", (pl.col("group") + 1).cast(pl.String).str.zfill(4))
        found = self.groups.select("image", "confidence", group=name)
        return self.splits.join(found, on="image").sort("image")

    def found_cameras(self) -> pl.DataFrame:
        confidence = pl.col("confidence").cast(pl.Float64).round(4)
        return self.test.select("image", camera="group", confidence=confidence)

    def by_time(self) -> list[dict[str, Any]]:
        return scores_by_time(self.test, self.scored_pairs, float(self.card.preset.thresholds.pair))


@dataclass(frozen=True)
class Benchmark:
    root: Path
    preset: str
    generated: bool
    kept: pl.DataFrame
    dropped: pl.DataFrame
    camera_sizes: Path
    scenarios: dict[str, ScenarioResults]
    # Asset name, data version and MLflow run.
    provenance: list[tuple[str, str, str]]
    # The plate study as HTML, or why it was skipped.
    plates: str | None
    plates_skipped: str | None
    # Why the dataset is too small for a scenario.
    left_out: dict[str, str]

    def metrics(self) -> pl.DataFrame:
        return pl.concat(
            results.scores.select(pl.lit(name).alias("scenario"), pl.all())
            for name, results in self.scenarios.items()
        ).with_columns(pl.col("value").round(4))

    def worst(self, scenario: str, whole: str, part: str) -> list[dict[str, Any]]:
        """Rows of a gallery: a camera and its groups, or a group and its cameras."""
        return [
            {
                "name": name,
                "count": len(pieces),
                "pieces": [
                    {
                        "name": piece[part][0],
                        "size": piece.height,
                        "frames": frames_of(Folder(self.root), piece.head(_THUMBNAILS)),
                    }
                    for piece in pieces[:_PIECES]
                ],
            }
            for name, pieces in most_divided(self.scenarios[scenario].test, whole, part, _WORST)
        ]


def render_benchmark(benchmark: Benchmark) -> str:
    return render(
        "benchmark.html",
        run=benchmark,
        dropped=count_reasons(benchmark.dropped),
        paper=paper_figures,
    )
