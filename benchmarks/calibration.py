"""Hold the leak figure against the true leak, on draws from every camera set.

DATA holds the sets. Each is scored with formulas that were fitted on the other sets, and no fit has
a test camera. Prints the tables of docs/results.md.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from benchmarks.camera_sets import NAMES, Dataset
from benchmarks.fitting import allowed
from benchmarks.leak_draws import CLEAN, Draw, draws_of
from benchmarks.measuring import row, table
from vericam_assets.parameters import METHOD
from vericam_assets.splitting.audit import audit_split
from vericam_assets.splitting.doubts import CAMERA_TERMS, PAIR_TERMS

STEADY = ("nyc-2017", "nyc-city", "singapore-boxes")
GATE, LEAKY, MANY = 0.1, 0.25, 30
Examples = tuple[NDArray, NDArray, NDArray]


def pair_examples(draw: Draw) -> Examples:
    doubts = draw.doubts()
    first, second = draw.owners[doubts.pairs].T
    return doubts.pair_terms(), first == second, np.full(len(first), len(doubts) ** -0.5)


def camera_examples(draw: Draw) -> Examples:
    """Large cameras matter more."""
    doubts = draw.doubts()
    weights = doubts.cameras["frames"].sqrt().to_numpy()
    in_pieces = pl.Series(draw.owners).is_duplicated().to_numpy()
    return doubts.camera_terms(), in_pieces, weights / weights.sum() * len(doubts) ** 0.5


def regression(sets: Sequence[Sequence[Examples]]) -> tuple[float, ...]:
    """A set counts by the root of its size."""
    parts = [tuple(map(np.concatenate, zip(*each, strict=True))) for each in sets]
    parts = [(terms, right, weights / weights.sum() ** 0.5) for terms, right, weights in parts]
    terms, right, weights = map(np.concatenate, zip(*parts, strict=True))
    model = LogisticRegression(C=300, fit_intercept=False, solver="newton-cholesky")
    return tuple(model.fit(terms, right, weights).coef_[0].tolist())


@contextmanager
def fitted_on(sets: Mapping[str, Sequence[Draw]]) -> Iterator[None]:
    pairs = regression([list(map(pair_examples, draws)) for draws in sets.values()])
    with patch.dict(vars(METHOD.doubts), pair_log_odds=pairs):
        cameras = regression([list(map(camera_examples, draws)) for draws in sets.values()])
        with patch.dict(vars(METHOD.doubts), camera_log_odds=cameras):
            yield


def score(draw: Draw, kind: str, given: pl.DataFrame) -> dict[str, Any]:
    """The baseline counts the test images whose found camera is in train."""
    leak, images = (
        audit_split(draw.discovery, given).leaks["test"],
        draw.images.join(given, on="image"),
    )
    train = images.filter(split="train")
    test = images.filter(split="test").join(leak.per_image, on="image")
    truly, found = (test[c].is_in(train[c].implode()) for c in ("truth", "camera"))
    return {
        "set": draw.name,
        "kind": kind,
        "cameras": images["truth"].n_unique(),
        "truth": truly.mean(),
        "baseline": found.mean(),
        "estimate": leak.estimate,
        "upper": leak.upper,
        "leaking": truly.sum(),
        "flagged": test["leaks"].sum(),
        "both": (truly & test["leaks"]).sum(),
    }


def print_tables(scores: pl.DataFrame) -> None:
    truth, estimate, upper = map(pl.col, ("truth", "estimate", "upper"))
    clean = (pl.col("kind") == CLEAN) & (pl.col("cameras") >= MANY)
    figures = {
        "Mean error": (estimate - truth).abs().mean(),
        "That of the baseline": (pl.col("baseline") - truth).abs().mean(),
        "Bound holds": (truth <= upper + 1e-9).mean(),
        "Median bound, clean": upper.filter(clean).median(),
        "Gate passes clean": (estimate <= GATE).filter(clean).mean(),
        "Gate fails leaky": (estimate > GATE).filter(truth >= LEAKY).mean(),
        "Precision": pl.sum("both") / pl.sum("flagged"),
        "Recall": pl.sum("both") / pl.sum("leaking"),
    }
    parts = {name: scores.filter(set=name) for name in scores["set"].unique(maintain_order=True)}
    parts |= {"The three steady sets": scores.filter(pl.col("set").is_in(STEADY)), "All": scores}
    table("Set", "Splits", *figures)
    for name, part in parts.items():
        values = part.select(**figures).row(0)
        row(name, len(part), *("" if value is None else 100 * value for value in values))
    table("True leak / estimate", *(names := scores["set"].unique(maintain_order=True)))
    for (kind,), part in scores.group_by("kind", maintain_order=True):
        means = (part.filter(set=name).select(truth, estimate).mean().row(0) for name in names)
        row(kind, *(f"{100 * true:.1f} / {100 * said:.1f}" for true, said in means))


def plot(scores: pl.DataFrame, file: Path) -> None:
    figure, sets = Figure((10.5, 7), layout="constrained"), scores.partition_by("set", as_dict=True)
    *panels, key = figure.subplots(2, 3, sharex=True, sharey=True).ravel()
    for axes, ((name,), part) in zip(panels, sets.items(), strict=True):
        axes.plot([0, 100], [0, 100], color="grey", linewidth=0.8)
        for kind in scores["kind"].unique(maintain_order=True):
            own = 100 * part.filter(kind=kind)["truth", "estimate"].to_numpy()
            sizes = 4 * part.filter(kind=kind)["cameras"].sqrt()
            axes.scatter(*own.T, sizes, alpha=0.55, linewidth=0, label=kind.replace("`", ""))
        axes.set_title(str(name))
    key.axis("off")
    key.legend(
        *panels[0].get_legend_handles_labels(),
        loc="center",
        frameon=False,
        title="Larger dots have more cameras",
    )
    figure.supxlabel("True leak into test (%)")
    figure.supylabel("Estimate (%)")
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, dpi=90)


@click.command(help=__doc__)
@click.argument("folder", metavar="DATA", type=click.Path(exists=True, path_type=Path))
@click.option("--out", default="out/calibration.png", type=Path, help="The plot.")
def main(folder: Path, out: Path) -> None:
    datasets = {name: Dataset.read(folder / name) for name in NAMES}
    fitting = {name: list(draws_of(name, d, allowed(d), 0)) for name, d in datasets.items()}
    table("Term", "Fitted now", "In parameters.py")
    shipped = (*METHOD.doubts.pair_log_odds, *METHOD.doubts.camera_log_odds)
    with fitted_on(fitting):
        fitted = (*METHOD.doubts.pair_log_odds, *METHOD.doubts.camera_log_odds)
    for term, *weights in zip(PAIR_TERMS + CAMERA_TERMS, fitted, shipped, strict=True):
        row(term, *(f"{weight:.2f}" for weight in weights))

    scores, count = [], 0
    for name, data in datasets.items():
        with fitted_on({other: draws for other, draws in fitting.items() if other != name}):
            # These are other draws than those on which the settings were chosen.
            for draw in draws_of(name, data, data.cameras, 100):
                count += 1
                scores += [score(draw, *split) for split in draw.splits()]
    print(f"\n{count} draws.")
    print_tables(found := pl.DataFrame(scores))
    plot(found, out)


if __name__ == "__main__":
    main()
