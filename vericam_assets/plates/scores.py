"""The paper's Table VI, with intervals, and the gaps between its scenarios."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple

import polars as pl

from vericam_assets.core.intervals import estimate, within
from vericam_assets.plates.accuracy import METRICS, accuracies
from vericam_assets.plates.annotations import LEGIBILITIES
from vericam_assets.plates.splits import LABEL_FREE
from vericam_assets.sources.protocols import CROSS_DEVICE, INTRA_DEVICE

OVERALL, UNRATED, NEW_TEXTS = "overall", "unrated", "new texts"
SUBSETS = (*reversed(LEGIBILITIES), UNRATED, OVERALL, NEW_TEXTS)
SAME_CAMERAS = "same cameras"
_FIGURES = dict.fromkeys(("value", "low", "high"), pl.Float64)


def score_readings(readings: pl.DataFrame, alike: Iterable[str]) -> pl.DataFrame:
    """Add each plate's METRICS."""
    each = accuracies(readings["text"], readings["reading"], alike)
    return readings.with_columns(pl.Series(name, values) for name, values in each.items())


def _cells(scored: pl.DataFrame) -> Iterator[tuple[tuple[str, str, str], pl.DataFrame]]:
    """For each start, subset and metric: the plates' `scenario`, `camera` and `value`."""
    legibility = pl.col("legibility")
    chosen = {name: legibility == name for name in LEGIBILITIES} | {
        UNRATED: legibility.is_null() & legibility.is_not_null().any(),
        OVERALL: pl.lit(True),
        NEW_TEXTS: ~pl.col("text_in_train") & pl.col("text_in_train").any(),
    }
    # Without cameras, it is the photos of one plate that go together.
    camera = pl.coalesce("camera", "text")
    for (start,), plates in scored.group_by("start", maintain_order=True):
        for subset in SUBSETS:
            for metric in METRICS:
                rows = plates.filter(chosen[subset]).select("scenario", camera, value=metric)
                yield (start, subset, metric), rows


def plate_table(scored: pl.DataFrame) -> pl.DataFrame:
    rows = [
        (scenario, *cell, *astuple(within(estimate(plates), 0, 100)), plates.height)
        for cell, all_plates in _cells(scored)
        for (scenario,), plates in all_plates.group_by("scenario", maintain_order=True)
    ]
    names = dict.fromkeys(("scenario", "start", "subset", "metric"), pl.String)
    return pl.DataFrame(rows, names | _FIGURES | {"plates": pl.Int64}, orient="row")


def gap_table(scored: pl.DataFrame) -> pl.DataFrame:
    """Intra-device minus each split that it is set `against`.

    SAME_CAMERAS is cross-device again, on only the cameras that both scenarios test. That removes
    the luck of which cameras are hard.
    """
    rows = []
    for cell, plates in _cells(scored):
        seen, unseen = (plates.filter(scenario=name) for name in (INTRA_DEVICE, CROSS_DEVICE))
        pairs = {
            CROSS_DEVICE: (seen, unseen),
            SAME_CAMERAS: (
                seen.join(unseen, on="camera", how="semi", maintain_order="left"),
                unseen.join(seen, on="camera", how="semi", maintain_order="left"),
            ),
            LABEL_FREE: (seen, plates.filter(scenario=LABEL_FREE)),
        }
        rows += [
            (against, *cell, *astuple(within(estimate(*sides), -100, 100)))
            for against, sides in pairs.items()
            if all(map(len, sides))
        ]
    names = dict.fromkeys(("against", "start", "subset", "metric"), pl.String)
    return pl.DataFrame(rows, names | _FIGURES, orient="row")
