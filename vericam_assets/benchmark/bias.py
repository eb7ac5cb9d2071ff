"""Any model's score on cameras that were in its training, and on those that were not."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.core.intervals import Estimate, estimate, within
from vericam_assets.plates.accuracy import METRICS, accuracies, alike_groups
from vericam_assets.plates.annotations import typed_text
from vericam_assets.sources.catalogue import listed_reasons
from vericam_assets.sources.labels import NOT_KNOWN
from vericam_assets.sources.partition_names import FOLD, UNUSED
from vericam_assets.sources.path_matching import match_names
from vericam_assets.sources.predictions import hits, images_of, numbers, read_partitions
from vericam_assets.sources.tables import ROW, Table, read_table

SIDES = {"seen": True, "unseen": False}
_USUAL_COLUMNS = ("text", "reading", "label", "prediction", "correct", "score")
_AT_ONCE = 100_000


@dataclass(frozen=True)
class Comparison:
    """A side without results is None, and so is the gap then."""

    seen: Estimate | None
    unseen: Estimate | None
    # Seen minus unseen.
    gap: Estimate | None


@dataclass(frozen=True)
class Bias:
    scores: dict[str, Comparison]
    # A row for each score and camera: `metric`, `camera`, `seen`, `results`, `value`.
    cameras: pl.DataFrame
    # `image`, `reason`.
    skipped: pl.DataFrame
    notes: list[str]


def measure_bias(
    results: Path, splits: Path, cameras: Path | None, scores: Sequence[str], alike: Sequence[str]
) -> Bias:
    columns = [name.strip().lower() for name in scores]
    if not (table := read_table(results, ("image", *columns), () if columns else _USUAL_COLUMNS)):
        raise VeriCamError(f"{results} has no rows.")
    values, images = _values(table, columns, alike_groups(alike)), images_of(table)
    del table
    parts = read_partitions(splits, cameras)
    judged = _judge(images, match_names(images, parts["image"], splits), parts)
    used = pl.concat(
        judged.select("camera", "seen", metric=pl.lit(name), value=each)
        .filter(judged["reason"].is_null())
        .drop_nulls("value")
        for name, each in values.items()
    )
    unscored = pl.when(pl.any_horizontal(each.is_null() for each in values.values()))
    reason = pl.coalesce("reason", unscored.then(pl.lit("no score")))
    skipped = judged.select("image", reason=reason).drop_nulls("reason")
    if empty := [name for name in values if name not in used["metric"]]:
        listed = listed_reasons(skipped)
        raise VeriCamError(
            f"{results} has no {empty[0]} for a test image of {splits} ({listed}), such as "
            f"{some(skipped['image'], 1)}."
        )
    by_camera = used.group_by("metric", "camera", "seen").agg(
        pl.len().alias("results"), pl.mean("value")
    )
    return Bias(
        {name: _compare(used.filter(metric=name)) for name in values},
        by_camera.sort("metric", "camera"),
        skipped,
        _notes(used, parts),
    )


def _values(table: Table, columns: list[str], alike: list[str]) -> dict[str, pl.Series]:
    header = table.header
    reading = next((name for name in ("reading", "prediction") if name in header), None)
    if not columns and "text" in header and reading:
        parts = table.cells.select(ROW, "text", reading).iter_slices(_AT_ONCE)
        return pl.concat(_plate_scores(table, part, alike) for part in parts).to_dict()
    if alike:
        raise VeriCamError("--alike is for a table with the columns text and reading.")
    if not columns and {"label", "prediction"} <= {*header}:
        return {"accuracy": hits(table)}
    if not (columns := columns or [name for name in ("correct", "score") if name in header]):
        raise VeriCamError(
            f"{table.path} needs a score or correct column, or label and prediction, or text and "
            f"reading. Or name a column with --score. It has {some(header, 10)}."
        )
    return {name: numbers(table, name) for name in columns}


def _plate_scores(table: Table, rows: pl.DataFrame, alike: list[str]) -> pl.DataFrame:
    pairs = [[typed_text(cell, table.where(row)) for cell in cells] for row, *cells in rows.rows()]
    each = accuracies([text or "?" for text, _ in pairs], [read for _, read in pairs], alike)
    known = pl.Series([text.lower() not in NOT_KNOWN for text, _ in pairs])
    return pl.DataFrame(each).select(pl.when(known).then(name) for name in METRICS)


def _judge(images: pl.Series, listed: pl.Series, parts: pl.DataFrame) -> pl.DataFrame:
    """Whether each result's camera was `seen`, or the `reason` for leaving it out."""
    split = pl.col("split")
    if parts["split"].str.starts_with(FOLD).any():
        # Each fold's model trained on the other folds.
        seen, tested = split.filter(split != UNUSED).n_unique() > 1, split.str.starts_with(FOLD)
    else:
        seen = (split == "train").any()
        tested = split == ("test" if "test" in parts["split"] else "val")
    reason = (
        pl.when(split.is_null())
        .then(pl.lit("not in the split"))
        .when(split == UNUSED)
        .then(split)
        .when(~tested)
        .then(pl.format("in {}", split))
        .when(pl.col("camera").is_null())
        .then(pl.lit("no camera"))
    )
    return (
        pl.LazyFrame({"image": images, "listed": listed})
        .join(parts.lazy().rename({"image": "listed"}), "listed", "left", maintain_order="left")
        .join(
            parts.lazy().group_by("camera").agg(seen=seen), "camera", "left", maintain_order="left"
        )
        .select("image", "camera", "seen", reason=reason)
        .collect()
    )


def _compare(results: pl.DataFrame) -> Comparison:
    sides = [results.filter(seen=flag) for flag in SIDES.values()]
    lowest, highest = results.select(low=pl.min("value"), high=pl.max("value")).row(0)
    seen, unseen = (
        within(estimate(side), lowest, highest) if len(side) else None for side in sides
    )
    span = highest - lowest
    return Comparison(
        seen, unseen, within(estimate(*sides), -span, span) if seen and unseen else None
    )


def _notes(used: pl.DataFrame, parts: pl.DataFrame) -> list[str]:
    notes = []
    if used["seen"].all():
        notes.append(
            "Every test camera is also in training, so these scores say nothing of new cameras. "
            "Train again on a split from `vericam split`."
        )
    elif not used["seen"].any():
        notes.append(
            "No test camera is in training, so there is no gap to measure. If the cameras come "
            "from `vericam split` itself, that is by design: give true ones with --cameras."
        )
    if unknown := parts.filter(~pl.col("split").is_in(["test", "val", UNUSED]))[
        "camera"
    ].null_count():
        notes.append(
            f"Training images without a camera: {unknown:,}. Some unseen cameras may be theirs."
        )
    return notes
