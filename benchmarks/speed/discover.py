"""`vericam discover` on 3,000 and 30,000 images, each from an empty home, and then once more."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.frames import SMALL, draw_frames
from benchmarks.measuring import Cost, python_process, row, table
from benchmarks.vectors import camera_sizes

COUNTS = (3_000, 30_000)


def discover(folder: Path) -> Cost:
    arguments = "discover", folder / "images", "--out", folder / "out", "--device", "cpu"
    state = {"VERICAM_HOME": str(folder / "home"), "DAGSTER_HOME": "", "MLFLOW_TRACKING_URI": ""}
    return python_process("-m", "vericam_assets.cli", *arguments, environment=state)


def step_seconds(folder: Path) -> dict[str, float]:
    """Of the first command, which was two Dagster runs."""
    import dagster as dg

    with dg.DagsterInstance.local_temp(str(folder / "home" / "dagster")) as instance:
        runs = instance.get_runs(ascending=True, limit=2)
        steps = [step for run in runs for step in instance.get_run_step_stats(run.run_id)]
    return {step.step_key: (step.end_time or 0) - (step.start_time or 0) for step in steps}


def ari(folder: Path) -> float:
    import polars as pl

    from vericam_assets.clustering.scores import cluster_scores

    found = pl.read_parquet(folder / "out" / "cameras.parquet")
    return cluster_scores(found["image"].str.extract("^([^/]*)"), found["camera"])["ari"]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folders, costs, cameras = [Path(scratch, str(count)) for count in COUNTS], [], []
        for folder, count in zip(folders, COUNTS, strict=True):
            sizes = camera_sizes(count, np.random.default_rng(0)).tolist()
            draw_frames(folder / "images", sizes, SMALL)
            cameras.append(len(sizes))
            costs.append(discover(folder))
        (few, many), again = costs, discover(folders[-1])
        table("`discover`", *(f"{count:,} images" for count in COUNTS), "Ratio")
        row("Seconds", few.seconds, many.seconds, many.seconds / few.seconds)
        row("Peak GB", few.gigabytes, many.gigabytes, many.gigabytes / few.gigabytes)
        row("Seconds, again", "", again.seconds, f"{again.seconds / many.seconds:.1%} of the first")
        row("Cameras drawn", *cameras, "")
        row("ARI", *map(ari, folders), "")
        before, after = map(step_seconds, folders)
        for step in after:
            row(f"Seconds in `{step}`", before[step], after[step], after[step] / before[step])


if __name__ == "__main__":
    main()
