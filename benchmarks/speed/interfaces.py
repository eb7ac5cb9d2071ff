"""Each everyday command and its Python function, on a small input and a large one.

Every figure is a whole process, imports included. The reader and the verifier are untrained, which
costs as much or more. Name some commands to run only them.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import Image

from benchmarks.frames import SMALL, draw_files
from benchmarks.measuring import command, in_home, row, table
from vericam_assets.plates.checkpoints import ReaderCard, save_reader
from vericam_assets.plates.parseq import PARSeq
from vericam_assets.plates.presets import READERS
from vericam_assets.synthetic.fronts import generate_fronts
from vericam_assets.synthetic.plates import draw_plate
from vericam_assets.vehicles import lineup
from vericam_assets.vehicles.checkpoints import VerifierCard, create_verifier, save_verifier

# A title, then a command's or function's name, its one input and its options.
Calls = Iterator[tuple[str, str, Path, dict[str, Any]]]
_FILES = 20


def splitting(folder: Path, cameras: int) -> Calls:
    """The first call starts from an empty home, and the others find its work."""
    images, out, files = folder / "images", folder / "split", _FILES * (1 + cameras // 10)
    draw_files(images, cameras, files, SMALL)
    late = shutil.move(images / "0", folder / "late")
    size = f"{(cameras - 1) * files:,} images"
    yield f"`split`, {size}", "split", images, {"out": out}
    yield (
        f"`audit`, {size}",
        "audit",
        images,
        {"splits": out / "splits.csv", "out": folder / "audit"},
    )
    shutil.move(late, images / "0")
    yield (
        f"`split --extend`, {files} more",
        "split",
        images,
        {"extend": out, "out": folder / "next"},
    )


def bias(folder: Path, rows: int) -> Calls:
    rng = np.random.default_rng(0)
    cameras = rng.integers(50, size=rows)
    pl.DataFrame(
        {
            "image": [f"{number}.jpg" for number in range(rows)],
            "camera": cameras,
            "split": np.where((cameras < 40) & (rng.random(rows) < 0.7), "train", "test"),
            "score": rng.random(rows),
        }
    ).write_csv(results := folder / "results.csv")
    yield f"`bias`, {rows:,} rows", "bias", results, {"out": folder / "bias"}


def reading(folder: Path, count: int) -> Calls:
    (crops := folder / "crops").mkdir()
    rng, network = np.random.default_rng(0), READERS.load("cpu").network
    for number in range(count):
        Image.fromarray(draw_plate(rng)[0]).save(crops / f"{number}.jpg")
    save_reader(model := folder / "model", PARSeq(network), ReaderCard(network, "nothing"))
    yield f"`read`, {count:,} plates", "read", crops, {"model": model}


def comparing(folder: Path, count: int) -> Calls:
    generate_fronts(folder / "fronts", count)
    photos = {
        side: [f"fronts/vehicle-{n:03}/{i}.jpg" for n in range(count)]
        for i, side in enumerate("ab")
    }
    pl.DataFrame(photos).write_csv(pairs := folder / "pairs.csv")
    network = create_verifier(lineup.DEFAULT, download=False)
    save_verifier(model := folder / "model", network, VerifierCard(lineup.DEFAULT, "nothing", 1, 0))
    yield (
        f"`compare`, {count:,} pairs",
        "compare_pairs",
        pairs,
        {"model": model, "out": folder / "out"},
    )


WORK: dict[str, tuple[Callable[[Path, int], Calls], int, int]] = {
    "split": (splitting, 9, 101),
    "bias": (bias, 1_000, 1_000_000),
    "read": (reading, 10, 2_000),
    "compare": (comparing, 2, 30),
}


def by_command(home: Path, name: str, given: Path, options: dict[str, Any]) -> float:
    flags = [word for key, value in options.items() for word in (f"--{key}", value)]
    return command(home, *name.replace("_", " --").split(), given, *flags).seconds


def from_python(home: Path, name: str, given: Path, options: dict[str, Any]) -> float:
    texts = {key: str(value) for key, value in options.items()}
    call = f"import vericam_assets; vericam_assets.{name}({str(given)!r}, **{texts!r})"
    return in_home(home, "-c", call).seconds


def main(names: list[str]) -> None:
    table("Seconds", "By command", "From Python")
    for calls, *sizes in map(WORK.__getitem__, names):
        for size in sizes:
            times: dict[str, list[float]] = {}
            for interface in (by_command, from_python):
                with tempfile.TemporaryDirectory() as scratch:
                    for title, *call in calls(Path(scratch), size):
                        times.setdefault(title, []).append(interface(Path(scratch, "home"), *call))  # type: ignore[arg-type]
            for title, both in times.items():
                row(title, *both)


if __name__ == "__main__":
    main(sys.argv[1:] or list(WORK))
