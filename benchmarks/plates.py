"""The plate study on real crops, and on generated plates with and without a planted bias.

Prints the tables of docs/results.md. Finished stages are reused.
"""

import subprocess
import sys
from pathlib import Path

import click
import polars as pl

from benchmarks.measuring import row, table
from vericam_assets.plates.accuracy import METRICS
from vericam_assets.plates.scores import SAME_CAMERAS
from vericam_assets.plates.splits import SCENARIOS, STARTS


def study(out: Path, *arguments: object) -> tuple[pl.DataFrame, pl.DataFrame]:
    command = [sys.executable, "-m", "vericam_assets.cli", *map(str, arguments), "--out", str(out)]
    subprocess.run(command, check=True, stdout=sys.stderr)
    scores, gaps = (pl.read_parquet(out / "plates" / f"{n}.parquet") for n in ("metrics", "gaps"))
    return scores, gaps


def with_interval(cell: pl.DataFrame) -> str:
    return "{:z.1f} ({:z.1f} to {:z.1f})".format(*cell["value", "low", "high"].row(0))


@click.command()
@click.argument("crops", type=click.Path(exists=True))
@click.option("--out", required=True, type=click.Path(path_type=Path))
def main(crops: str, out: Path) -> None:
    scores, _ = study(out / "real", "ocr", crops, "--alike", "O0")
    table("Start", "Plates right", "Characters right")
    for start in STARTS:
        own = scores.filter(start=start, subset="overall")
        row(start, *(with_interval(own.filter(metric=metric)) for metric in METRICS))

    flags = {"planted": [], "none": ["--no-bias"]}
    studies = {bias: study(out / bias, "ocr-demo", *flags[bias]) for bias in flags}
    gap_titles = "Intra minus cross", "On shared cameras"
    table("Bias", "Start", "Perfect plates, lowest", "Intra", "Cross", "Label-free", *gap_titles)
    for bias, (scores, gaps) in studies.items():
        for start in STARTS:
            own, gap = (t.filter(start=start, metric="plate_accuracy") for t in (scores, gaps))
            overall, gap = (t.filter(subset="overall") for t in (own, gap))
            row(
                bias,
                start,
                own.filter(subset="perfect")["value"].min(),
                *(overall.filter(scenario=name)["value"].item() for name in SCENARIOS[:3]),
                *(with_interval(gap.filter(against=name)) for name in (SCENARIOS[1], SAME_CAMERAS)),
            )


if __name__ == "__main__":
    main()
