"""The files and the page of `vericam bias`."""

import json
import tempfile
from dataclasses import asdict, astuple
from pathlib import Path

import polars as pl

from vericam_assets.benchmark.bias import SIDES, Bias
from vericam_assets.outputs.names import REPORT
from vericam_assets.reports import plots
from vericam_assets.reports.pages import render
from vericam_assets.sources.catalogue import count_reasons
from vericam_assets.sources.tables import write_table

_FORMAT = 1
_TABLES = ("bias", "bias-cameras", "bias-skipped")


def _sizes(bias: Bias, metric: str, side: str) -> tuple[int, int]:
    """Results and cameras. The gap has those of both sides."""
    cameras = bias.cameras.filter(metric=metric)
    cameras = cameras.filter(seen=SIDES[side]) if side in SIDES else cameras
    return int(cameras["results"].sum()), cameras.height


def _digits(bias: Bias, metric: str) -> int:
    return 1 if (bias.cameras.filter(metric=metric)["value"].abs() > 10).any() else 3


def summary(bias: Bias) -> str:
    lines = []
    for metric, found in bias.scores.items():
        lines.append(f"{metric}, with 95% intervals from resampling cameras:")
        digits = _digits(bias, metric)
        for side, each in vars(found).items():
            if each:
                sizes = "{:,} results, {:,} cameras".format(*_sizes(bias, metric, side))
                remark = each.verdict() if side == "gap" else sizes
                lines.append(
                    f"  {side:7}{each.value:8.{digits}f} ({each.interval(digits)}): {remark}"
                )
    left_out = [f"Left out {n:,}: {why}" for why, n in count_reasons(bias.skipped).items()]
    return "\n".join(lines + left_out + bias.notes)


def write_bias(bias: Bias, name: str, folder: Path) -> None:
    rows = [
        (metric, side, *astuple(each), *_sizes(bias, metric, side))
        for metric, found in bias.scores.items()
        for side, each in vars(found).items()
        if each
    ]
    figures = dict.fromkeys(("value", "low", "high"), pl.Float64)
    sizes = dict.fromkeys(("results", "cameras"), pl.Int64)
    schema = {"metric": pl.String, "side": pl.String, **figures, **sizes}
    tables = pl.DataFrame(rows, schema, orient="row"), bias.cameras, bias.skipped
    for stem, table in zip(_TABLES, tables, strict=True):
        write_table(table, folder / f"{stem}.csv")
    scores = {metric: asdict(found) for metric, found in bias.scores.items()}
    record = {"format": _FORMAT, "scores": scores, "notes": bias.notes}
    (folder / "bias.json").write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    with tempfile.TemporaryDirectory() as scratch:
        pictures = {metric: Path(scratch, f"{n}.png") for n, metric in enumerate(bias.scores)}
        for metric, path in pictures.items():
            plots.cameras_by_score(bias.cameras.filter(metric=metric), path)
        page = render(
            "bias.html",
            bias=bias,
            name=name,
            plots=pictures,
            sizes=_sizes,
            digits=_digits,
            left_out=count_reasons(bias.skipped),
        )
    (folder / REPORT).write_text(page, encoding="utf-8")
