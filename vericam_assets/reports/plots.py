"""The plots that assets show in Dagster, MLflow and the report."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Told apart by people with any common colour blindness.
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#555555"


@contextmanager
def _panels(path: Path, count: int) -> Iterator[Sequence[Axes]]:
    figure = Figure(figsize=(9.6, 3.0), layout="constrained")
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    yield panels
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
        panel.set_axisbelow(True)
        if panel.get_legend_handles_labels()[0]:
            panel.legend(fontsize="small")
    figure.savefig(path, dpi=110, metadata={"Software": None})


def camera_sizes(images: pl.DataFrame, path: Path) -> None:
    sizes = images["camera"].value_counts(sort=True)["count"].to_numpy()
    with _panels(path, 1) as (panel,):
        panel.stairs(sizes, np.arange(len(sizes) + 1) + 0.5, fill=True, color=BLUE)
        panel.set(xlabel="Cameras, largest first", ylabel="Images")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.yaxis.set_major_locator(MaxNLocator(5, integer=True))


def training_curves(curves: Mapping[str, list[float]], path: Path) -> None:
    if shares := curves.get("between_camera_share"):
        with _panels(path, 1) as (panel,):
            panel.plot(np.arange(len(shares)) + 1, 100 * np.array(shares), color=BLUE)
            panel.set(xlabel="Fitted channel", ylabel="Variance between cameras (%)", ylim=(0, 100))
        return
    steps, marker = curves["step"], "." if len(curves["step"]) < 60 else ""
    with _panels(path, 3) as (loss, accuracy, rate):
        loss.plot(steps, curves["train_loss"], color=BLUE, label="train", marker=marker)
        loss.plot(steps, curves["val_loss"], color=ORANGE, label="validation", marker=marker)
        loss.set(xlabel="Step", ylabel="Triplet loss")
        accuracy.plot(steps, curves["val_accuracy"], color=ORANGE, marker=marker)
        kept = steps[int(np.argmax(curves["val_accuracy"]))]
        accuracy.axvline(kept, color=GREY, linestyle="--", label="weights kept")
        accuracy.set(xlabel="Step", ylabel="Validation accuracy")
        rate.plot(steps, curves["learning_rate"], color=BLUE, marker=marker)
        rate.set(xlabel="Step", ylabel="Learning rate", ylim=(0, None))
        rate.ticklabel_format(axis="y", scilimits=(0, 0))


def calibration(sweep: pl.DataFrame, chosen: Mapping[str, float], path: Path) -> None:
    titles = {"naive": "Naive threshold", "resolution": "Leiden resolution"}
    parts = sweep.partition_by("setting")
    with _panels(path, len(parts)) as panels:
        for panel, part in zip(panels, parts, strict=True):
            setting = part["setting"][0]
            panel.plot(part["value"], part["ari"], color=BLUE, marker=".")
            label = f"chosen: {chosen[setting]:.3f}"
            panel.axvline(chosen[setting], color=GREY, linestyle="--", label=label)
            panel.set(xlabel=titles[setting], ylabel="Validation ARI", ylim=(0, 103))


def verification(scored: pl.DataFrame, threshold: float, path: Path) -> None:
    from sklearn.metrics import roc_curve

    genuine, similarity = scored["genuine"].to_numpy(), scored["similarity"].to_numpy()
    bins = np.histogram_bin_edges(np.append(similarity, threshold).astype(float), 60).tolist()
    accepted = similarity > threshold
    with _panels(path, 2) as (histogram, roc):
        histogram.hist(similarity[~genuine], bins, color=ORANGE, alpha=0.65, label="two cameras")
        histogram.hist(similarity[genuine], bins, color=BLUE, alpha=0.65, label="one camera")
        histogram.axvline(threshold, color=GREY, linestyle="--", label=f"threshold {threshold:.3f}")
        histogram.set(xlabel="Cosine similarity", ylabel="Test pairs")
        false_rate, true_rate, _ = roc_curve(genuine, similarity)
        roc.plot(100 * false_rate, 100 * true_rate, color=BLUE)
        point = 100 * accepted[~genuine].mean(), 100 * accepted[genuine].mean()
        roc.plot(*point, "o", color=GREY, label="at the threshold")
        roc.set(xlabel="Impostor pairs accepted (%)", ylabel="Genuine pairs accepted (%)")


def reader_curves(curves: Mapping[str, list[float]], path: Path) -> None:
    with _panels(path, 2) as (loss, accuracy):
        loss.plot(curves["step"], curves["train_loss"], color=BLUE, marker=".")
        loss.set(xlabel="Step", ylabel="Training loss", ylim=(0, None))
        for unit, colour in (("character", BLUE), ("plate", ORANGE)):
            values = curves[f"val_{unit}_accuracy"]
            accuracy.plot(curves["step"], values, color=colour, marker=".", label=f"{unit}s")
        accuracy.set(xlabel="Step", ylabel="Validation accuracy", ylim=(0, 103))


def plate_accuracy(scores: pl.DataFrame, path: Path) -> None:
    """A panel for each start, from the table of `evaluation.plates`."""
    plates = scores.filter(metric="plate_accuracy")
    subsets, scenarios = (
        plates[c].unique(maintain_order=True).to_list() for c in ("subset", "scenario")
    )
    starts = plates.partition_by("start")
    lowest = min(90, plates.select(pl.min_horizontal("value", "low").min()).item()) - 3
    with _panels(path, len(starts)) as panels:
        for panel, rows in zip(panels, starts, strict=True):
            for number, (name, colour) in enumerate(
                zip(scenarios, (BLUE, ORANGE, GREY), strict=False)
            ):
                own = rows.filter(scenario=name)
                shift = 0.2 * (number - (len(scenarios) - 1) / 2)
                places = [subsets.index(subset) + shift for subset in own["subset"]]
                panel.vlines(places, own["low"].to_numpy(), own["high"].to_numpy(), colour)
                panel.plot(places, own["value"], "osD"[number], color=colour, label=name, ms=5)
            panel.set_xticks(range(len(subsets)), subsets, fontsize="small")
            panel.set(title=rows["start"][0].capitalize(), ylabel="Plates read right (%)")
            panel.set(xlim=(-0.5, len(subsets) - 0.5), ylim=(lowest, 102))


def cameras_by_score(cameras: pl.DataFrame, path: Path) -> None:
    """A dot for each camera, as large as its share of the results."""
    ranked = cameras.sort("value", "camera").with_row_index("place", 1)
    with _panels(path, 1) as (panel,):
        for seen, colour, label in ((True, BLUE, "seen"), (False, ORANGE, "unseen")):
            if len(own := ranked.filter(seen=seen)):
                sizes = 8 + 70 * own["results"] / ranked["results"].max()
                panel.scatter(
                    own["place"], own["value"], sizes, colour, label=f"{label} in training"
                )
        panel.set(xlabel="Cameras, lowest first", ylabel="Mean score")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))


def verifiers(
    curves: pl.DataFrame, losses: Mapping[str, Mapping[str, list[float]]], path: Path
) -> None:
    """`curves` has each `method`'s precision and recall, and `losses` its training curves."""
    colours = dict(zip(losses, (BLUE, GREY, "#009e73", ORANGE, "#cc79a7", "#e69f00"), strict=False))
    with _panels(path, 2) as (found, training):
        for (method,), points in curves.group_by("method", maintain_order=True):
            met = points.filter(pl.col("recall") > 0)
            found.plot(
                100 * met["recall"], 100 * met["precision"], color=colours[method], label=method
            )
        found.set(xlabel="Recall", ylabel="Precision", xlim=(0, 101), ylim=(0, 101))
        for method, own in losses.items():
            if own:
                shares, loss = (
                    100 * np.array(own["step"]) / own["step"][-1],
                    np.array(own["train_loss"]),
                )
                training.plot(
                    shares, loss / loss[0], color=colours[method], marker=".", label=method
                )
        training.set(xlabel="Share of its steps (%)", ylabel="Relative loss", ylim=(0, None))
