"""A verifier's verdicts on the trials, and their scores. Each vehicle weighs the same."""

from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from tqdm import tqdm

from vericam_assets.core.intervals import Estimate, estimate, within
from vericam_assets.vehicles.alignment import Alignment
from vericam_assets.vehicles.checkpoints import VerifierCard
from vericam_assets.vehicles.common_frame import Frames
from vericam_assets.vehicles.networks.base import Verifier
from vericam_assets.vehicles.saliency import LEVELS, average_precision, map_scores
from vericam_assets.vehicles.trials import COMPOSITED, IMPOSTORS, TRIALS, trial_masks, trial_photos
from vericam_assets.vehicles.verdicts import CANNOT_ALIGN, DIFFERENT, SAME, judge

CONTRASTS = ("strong", "faint")
_COUNTS = ("regions", "regions_right", "true_regions", "true_regions_found")
_SCHEMA: dict[str, Any] = {
    "verdict": pl.String,
    **dict.fromkeys(("score", "mae", "true_share", "mean_saliency"), pl.Float64),
    **dict.fromkeys(_COUNTS, pl.Int64),
    **dict.fromkeys(("precision", "recall"), pl.List(pl.Float64)),
}


def judge_trials(
    root: Path, trials: pl.DataFrame, network: Verifier, card: VerifierCard
) -> pl.DataFrame:
    rows: list[dict[str, Any]] = []
    for row in tqdm(
        trials.iter_rows(named=True), "Testing", len(trials), leave=False, disable=None
    ):
        if row["reason"]:
            rows.append({"verdict": CANNOT_ALIGN})
            continue
        frames = Frames(trial_photos(root, row), Alignment.from_record(row))
        (verdict, score, saliency), masks = judge(network, card, frames), trial_masks(row)
        figures = map_scores(saliency, frames.mask(masks), frames.overlap) if masks else {}
        rows.append({"verdict": verdict, "score": score, **figures})
    known = trials.select("trial", "vehicle", "a", "b", "different", "mark", "contrast", "reason")
    return known.hstack(pl.DataFrame(rows, _SCHEMA))


def _by_vehicle(results: pl.DataFrame, value: pl.Expr) -> Estimate | None:
    means = results.group_by(camera="vehicle").agg(value=100.0 * value.mean()).drop_nulls()
    return within(estimate(means), 0, 100) if len(means) else None


def _weighted(results: pl.DataFrame) -> pl.DataFrame:
    return results.with_columns(weight=1 / pl.len().over("vehicle"))


def curve(results: pl.DataFrame) -> pl.DataFrame:
    """Mean precision and recall at each threshold, over the pairs that have a difference."""
    marked = _weighted(results.filter(pl.col("recall").list.len() > 0))
    if marked.is_empty():
        return pl.DataFrame()
    means = {
        name: np.average(marked[name].to_list(), 0, marked["weight"])
        for name in ("precision", "recall")
    }
    return pl.DataFrame({"threshold": range(LEVELS), **means})


def _figures(results: pl.DataFrame) -> Iterator[tuple[str, Estimate | float | None]]:
    different, verdict = pl.col("different"), pl.col("verdict")
    truth = pl.when(different).then(pl.lit(DIFFERENT)).otherwise(pl.lit(SAME))
    shares = {
        "accuracy": verdict == truth,
        "same_accepted": (verdict == SAME).filter(~different),
        "different_accepted": (verdict == SAME).filter(different),
        "cannot_align": verdict == CANNOT_ALIGN,
        "mae": pl.col("mae"),
        "pixel_accuracy": 1 - pl.col("mae"),
        "zero_map_mae": pl.col("true_share"),
        "zero_map_pixel_accuracy": 1 - pl.col("true_share"),
    }
    yield from ((name, _by_vehicle(results, value)) for name, value in shares.items())
    if (points := curve(results)).is_empty():
        return
    yield "ap", 100 * average_precision(points["precision"].to_numpy(), points["recall"].to_numpy())
    mapped = _weighted(results.drop_nulls("mae"))
    found, right, true, met = (mapped.select(pl.col(name).dot("weight")).item() for name in _COUNTS)
    yield "region_precision", 100 * right / found if found else None
    yield "region_recall", 100 * met / true if true else None
    for name, column in (("correlation", "mean_saliency"), ("true_correlation", "true_share")):
        pearson = mapped.select(pl.corr("score", column)).item()
        yield name, 100 * pearson if pearson is not None and np.isfinite(pearson) else None


def score_trials(results: pl.DataFrame) -> pl.DataFrame:
    """Rows of `trial`, `metric`, `value`, `low`, `high` and `pairs`, out of 100."""
    parts = {trial: results.filter(trial=trial) for trial in TRIALS}
    parts |= {f"{COMPOSITED}, {name}": results.filter(contrast=name) for name in CONTRASTS}
    rows = [
        (
            trial,
            metric,
            *(astuple(found) if isinstance(found, Estimate) else (found, None, None)),
            len(part),
        )
        for trial, part in parts.items()
        for metric, found in _figures(part)
        # An impostor that cannot be aligned is turned away, which is no mistake.
        if found is not None and not (trial in IMPOSTORS and metric == "accuracy")
    ]
    figures = dict.fromkeys(("value", "low", "high"), pl.Float64)
    return pl.DataFrame(
        rows, {"trial": pl.String, "metric": pl.String, **figures, "pairs": pl.Int64}, orient="row"
    )
