"""The verifiers on real cars, with the model that a new user gets and the paper's network.

Prints the tables of docs/results.md. Finished stages are reused.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import click
import polars as pl
import torch

from benchmarks.measuring import row, table
from vericam_assets.nn.model_kinds import VERIFIER
from vericam_assets.tracking.models import resolve
from vericam_assets.tracking.store import Store
from vericam_assets.tracking.versions import list_versions
from vericam_assets.vehicles import lineup, trials
from vericam_assets.vehicles.checkpoints import create_verifier, load_verifier
from vericam_assets.vehicles.pair_tables import pair_file
from vericam_assets.vehicles.pairs import examples_of
from vericam_assets.vehicles.sampling import Sampler
from vericam_assets.vehicles.scores import judge_trials, score_trials
from vericam_assets.vehicles.training import train_verifier
from vericam_assets.workflow.pair_sets import PairSet
from vericam_assets.workflow.results import current_result
from vericam_assets.workflow.verifiers import train_on_generated

PARTS = ("real", "generated", "paper")
PAPER_STEPS, _HELD_OUT = 100, 8
# The data's own split, by the number of the car.
_CARS = {"train": range(48), "val": range(48, 58), "test": range(58, 78)}
_COLUMNS = {
    "Accuracy": (trials.COMPOSITED, "accuracy"),
    "AP": (trials.COMPOSITED, "ap"),
    "Marked accepted": (trials.COMPOSITED, "different_accepted"),
    "Correlation": (trials.COMPOSITED, "correlation"),
    "Same accepted": (trials.LISTED, "same_accepted"),
    **{trial.capitalize(): (trial, "different_accepted") for trial in trials.IMPOSTORS},
}


def study(pairs: Path, splits: Path, out: Path) -> pl.DataFrame:
    arguments = ["vehicles", pairs, "--splits", splits, "--out", out]
    command = [sys.executable, "-m", "vericam_assets.cli", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=sys.stderr)
    return pl.read_parquet(out / "vehicles" / "metrics.parquet")


def generated_model(pairs: Path, splits: Path) -> pl.DataFrame:
    store = Store.current()
    made = [
        v.uri
        for v in list_versions(store)
        if v.kind == VERIFIER and v.tags["generated"] == "true" and v.tags["shortened"] == "false"
    ]
    checkpoint = resolve(made[-1] if made else train_on_generated("auto"), VERIFIER).checkpoint
    key = PairSet(str(pairs), str(splits)).register().key
    cases = current_result("vehicle_trials", key).table("vehicle_trials")
    scores = score_trials(judge_trials(pairs.parent, cases, *load_verifier(checkpoint)))
    return scores.with_columns(method=pl.lit("default, on generated vehicles"))


def paper_steps(pairs: Path, splits: Path, method: str) -> tuple[float, float, float]:
    """The seconds, and the loss on further batches before and after. A CPU gets no further."""
    aligned = current_result("aligned_pairs", PairSet(str(pairs), str(splits)).register().key)
    vehicles = examples_of(pairs.parent, aligned.table("aligned_pairs"), "train")
    sampler = Sampler(vehicles, whole=True, seed=0)
    torch.manual_seed(0)
    network = create_verifier(method, download=True)

    @torch.no_grad()
    def loss() -> float:
        torch.manual_seed(0)
        batches = (sampler.batch(PAPER_STEPS + n, lineup.BATCH) for n in range(_HELD_OUT))
        return fmean(network.train().loss(*batch).item() for batch in batches)

    before = loss()
    with tempfile.TemporaryDirectory() as scratch:
        state = Path(scratch, "state")
        seconds, _ = train_verifier(network, sampler, state, batch=lineup.BATCH, steps=PAPER_STEPS)
    return seconds, before, loss()


def print_rows(scores: pl.DataFrame) -> None:
    for (method,), own in scores.group_by("method", maintain_order=True):
        cells = (
            own.filter(trial=trial, metric=metric)["value"] for trial, metric in _COLUMNS.values()
        )
        row(method, *(cell[0] if len(cell) else "-" for cell in cells))


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--out", required=True, type=click.Path(path_type=Path))
def main(data: Path, parts: tuple[str, ...], out: Path) -> None:
    """The later parts use the alignments and the trials that `real` makes."""
    out.mkdir(parents=True, exist_ok=True)
    rows = [f"vehicle-{number:02},{split}\n" for split in _CARS for number in _CARS[split]]
    (splits := out / "splits.csv").write_text("vehicle,split\n" + "".join(rows))
    pairs, parts = pair_file(data), parts or PARTS
    table("Method", *_COLUMNS)
    if "real" in parts:
        print_rows(study(pairs, splits, out / "real"))
    if "generated" in parts:
        print_rows(generated_model(pairs, splits))
    if "paper" in parts:
        table("Network", "Steps", "Seconds", "Loss before", "After")
        for method in lineup.PAPER:
            row(method, PAPER_STEPS, *paper_steps(pairs, splits, method))


if __name__ == "__main__":
    main()
