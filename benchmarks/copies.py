"""Score audit and discover on altered copies of real frames.

DATA holds the camera sets. In the leaking split, each test image is an altered train image. The
clean split has the same pictures, divided by their true cameras.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import polars as pl
from PIL import Image, ImageOps
from sklearn.metrics import adjusted_rand_score

from benchmarks.alterations import ALTERATIONS, Alteration, flipped_and_cropped, recoloured
from benchmarks.camera_sets import NAMES, Dataset
from benchmarks.measuring import row, table
from vericam_assets import discover
from vericam_assets.splitting.audit import audit_split

CAMERAS, FRAMES, SPLITS = 20, 8, 5
# A picture, with its camera and its partition in the leaking split.
Pictures = Iterator[tuple[Image.Image, str, str]]


def drawn(data: Dataset, seed: int) -> Iterator[tuple[Image.Image, str, int]]:
    rng = np.random.default_rng(seed)
    for camera in rng.permutation(sorted(set(data.cameras) - set(data.test_cameras)))[:CAMERAS]:
        for number, image in enumerate(rng.permutation(data.images_of([camera]))[:FRAMES]):
            yield Image.open(data.root / image).convert("RGB"), str(camera), number


def altered(data: Dataset, seed: int, alter: Alteration) -> Pictures:
    rng = np.random.default_rng(seed)
    for frame, camera, number in drawn(data, seed):
        yield frame, camera, "train"
        if number < 2:
            yield alter(frame, rng), camera, "test"


def all_tilted(data: Dataset, seed: int) -> Pictures:
    """All cameras share the corners that this leaves."""
    for frame, camera, split in altered(data, seed, flipped_and_cropped):
        yield frame.rotate(15, Image.Resampling.BILINEAR), camera, split


def tiled(data: Dataset, seed: int) -> Pictures:
    """Nine tiles of one frame, each overlapping its neighbours by half."""
    for frame, camera, number in drawn(data, seed):
        for tile in range(0 if number else 9):
            left, top = np.array(divmod(tile, 3)) * frame.size // 4
            box = left, top, left + frame.width // 2, top + frame.height // 2
            yield frame.crop(box), camera, "test" if tile % 3 == seed % 3 else "train"


def augmented(data: Dataset, seed: int) -> Pictures:
    """Letterboxed, with three mirrored, cropped and recoloured copies of most frames."""
    rng = np.random.default_rng(seed)
    for frame, camera, _ in drawn(data, seed):
        square = ImageOps.pad(frame, (640, 640))
        if rng.random() < 0.3:
            yield square, camera, "test"
            continue
        for _ in range(3):
            copy = flipped_and_cropped(square, rng)
            yield recoloured(copy, rng).resize(square.size), camera, "train"


def score(pictures: Pictures, scratch: Path) -> tuple[float, float, float]:
    """The audit of the leaking split, the mean one of clean splits, and the ARI."""
    folder, rows = Path(tempfile.mkdtemp(dir=scratch)), []
    for number, (picture, camera, split) in enumerate(pictures):
        picture.save(folder / f"{number}.jpg", quality=85)
        rows.append((f"{number}.jpg", camera, split))
    given, found = pl.DataFrame(rows, ["image", "truth", "split"], orient="row"), discover(folder)
    held = (pl.col("truth").rank("dense") % SPLITS == fold for fold in range(SPLITS))
    clean = [
        given.with_columns(split=pl.when(h).then(pl.lit("test")).otherwise(pl.lit("train")))
        for h in held
    ]
    leaking, *rest = (
        100 * audit_split(found, each["image", "split"]).leaked_fraction for each in (given, *clean)
    )
    both = given.join(found.cameras, on="image")
    return leaking, float(np.mean(rest)), 100 * adjusted_rand_score(both["truth"], both["camera"])


@click.command(help=__doc__)
@click.argument("folder", metavar="DATA", type=click.Path(exists=True, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--seed", default=1, help="Draws the cameras, frames and alterations.")
def main(folder: Path, names: tuple[str, ...], seed: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name in names or NAMES:
            data = Dataset.read(folder / name)
            kinds = {kind: altered(data, seed, alter) for kind, alter in ALTERATIONS.items()}
            kinds |= {"tiles": tiled(data, seed), "an augmented export": augmented(data, seed)}
            kinds["every frame tilted by 15 degrees"] = all_tilted(data, seed)
            table(name, "Audit of the leaking split", "Of clean splits", "ARI")
            for kind, pictures in {
                "exact copies": altered(data, seed, lambda f, _: f),
                **kinds,
            }.items():
                row(kind, *score(pictures, Path(scratch)))


if __name__ == "__main__":
    main()
