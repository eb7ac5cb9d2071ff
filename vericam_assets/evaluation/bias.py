"""Any model's score on cameras that were in its training, and on those that were not."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from vericam_assets.datasets.catalogue import count_reasons
from vericam_assets.datasets.labels import NOT_KNOWN
from vericam_assets.datasets.plates import typed_text
from vericam_assets.datasets.results import Names, image_of, numbers, plain_label, read_partitions
from vericam_assets.datasets.tables import Row, read_table
from vericam_assets.errors import VeriCamError, some
from vericam_assets.evaluation.intervals import Estimate, estimate, within
from vericam_assets.ocr.accuracy import METRICS, accuracies, alike_groups

SIDES = {"seen": True, "unseen": False}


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
    if not (rows := read_table(results, ("image", *columns))):
        raise VeriCamError(f"{results} has no rows.")
    values = _values(results, rows, columns, alike_groups(alike))
    parts = read_partitions(splits, cameras)
    judged = _judge([image_of(results, row) for row in rows], Names(splits, parts["image"]), parts)
    long = pl.concat(
        judged.with_columns(metric=pl.lit(name), value=pl.Series(each, dtype=pl.Float64))
        for name, each in values.items()
    )
    unscored = pl.when(pl.col("value").is_null()).then(pl.lit("no score"))
    long = long.with_columns(reason=pl.coalesce("reason", unscored))
    used = long.filter(pl.col("reason").is_null())
    skipped = (
        long.drop_nulls("reason").unique("row", keep="first").sort("row").select("image", "reason")
    )
    if empty := [name for name in values if name not in used["metric"]]:
        listed = "; ".join(f"{why}: {count:,}" for why, count in count_reasons(skipped).items())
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


def _values(
    path: Path, rows: list[Row], columns: list[str], alike: list[str]
) -> dict[str, Sequence[float | None]]:
    header = rows[0].cells.keys()
    reading = next((name for name in ("reading", "prediction") if name in header), None)
    if not columns and "text" in header and reading:
        pairs = [
            [typed_text(row.cells[name], f"{path}, line {row.line}") for name in ("text", reading)]
            for row in rows
        ]
        each = accuracies([text or "?" for text, _ in pairs], [read for _, read in pairs], alike)
        known = [text.lower() not in NOT_KNOWN for text, _ in pairs]
        return {
            name: [
                value if has_text else None
                for value, has_text in zip(each[name], known, strict=True)
            ]
            for name in METRICS
        }
    if alike:
        raise VeriCamError("--alike is for a table with the columns text and reading.")
    if not columns and {"label", "prediction"} <= header:
        pairs = [[plain_label(row.cells[name]) for name in ("label", "prediction")] for row in rows]
        return {"accuracy": [100.0 * (label == said) if label else None for label, said in pairs]}
    if not (columns := columns or [name for name in ("correct", "score") if name in header]):
        raise VeriCamError(
            f"{path} needs a score or correct column, or label and prediction, or text and "
            f"reading. Or name a column with --score. It has {some(header, 10)}."
        )
    return {name: numbers(path, rows, name) for name in columns}


def _judge(images: list[str], names: Names, parts: pl.DataFrame) -> pl.DataFrame:
    """Whether each result's camera was `seen`, or the `reason` for leaving it out."""
    split = pl.col("split")
    if parts["split"].str.starts_with("fold").all():
        # Each fold's model trained on the other folds.
        seen, tested = split.n_unique().over("camera") > 1, pl.lit(True)
    else:
        seen = (split == "train").any().over("camera")
        tested = split == ("test" if "test" in parts["split"] else "val")
    listed = pl.Series([names.find(image) for image in images], dtype=pl.String)
    return (
        pl.DataFrame({"image": images, "listed": listed})
        .with_row_index("row")
        .join(
            parts.with_columns(seen=seen).rename({"image": "listed"}),
            "listed",
            "left",
            maintain_order="left",
        )
        .with_columns(
            reason=pl.when(split.is_null())
            .then(pl.lit("not in the split"))
            .when(~tested)
            .then(pl.format("in {}", split))
            .when(pl.col("camera").is_null())
            .then(pl.lit("no camera"))
        )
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
    if unknown := parts.filter(pl.col("split") != "test", pl.col("split") != "val")[
        "camera"
    ].null_count():
        notes.append(
            f"Training images without a camera: {unknown:,}. Some unseen cameras may be theirs."
        )
    return notes
