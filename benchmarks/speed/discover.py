"""`vericam discover` from an empty home, on large generated folders, beside reading their files.

Name `1080p` or `million` to run only that.
"""

import os
import sys
import tempfile
from pathlib import Path

import polars as pl
from PIL import Image

from benchmarks.frames import FULL_HD, draw_files
from benchmarks.measuring import Cost, command, row, seconds, table
from vericam_assets.clustering.scores import cluster_scores
from vericam_assets.core.parallel import in_order
from vericam_assets.sources.edges import SIZE

# Cameras, the files of each, and their size.
FOLDERS = {
    "1080p": [(200, 150, FULL_HD)],
    "million": [(100, 1000, (176, 120)), (1000, 1000, (176, 120))],
}


def decode_all(images: Path) -> None:
    """The least that any method must do: read each file, at reduced size, on every core."""

    def decode(folder: Path) -> None:
        for file in folder.iterdir():
            with Image.open(file) as picture:
                picture.draft("RGB", SIZE)
                picture.load()

    list(in_order(decode, images.iterdir()))


def discover(folder: Path) -> Cost:
    return command(folder / "home", "discover", folder / "images", "--out", folder / "out")


def main(names: list[str]) -> None:
    table("Files", "Seconds", "Times decoding", "Peak GB", "Seconds again", "ARI")
    for cameras, files, size in (each for name in names for each in FOLDERS[name]):
        with tempfile.TemporaryDirectory() as scratch:
            draw_files(images := Path(scratch, "images"), cameras, files, size)
            os.sync()
            floor, first = seconds(lambda: decode_all(images)), discover(Path(scratch))
            found = pl.read_parquet(Path(scratch, "out", "cameras.parquet"))
            ari = cluster_scores(found["image"].str.extract("^([^/]*)"), found["camera"])["ari"]
            title = "{:,} of {}x{}, from {:,} cameras".format(cameras * files, *size, cameras)
            again = discover(Path(scratch)).seconds
            row(title, first.seconds, first.seconds / floor, first.gigabytes, again, ari)


if __name__ == "__main__":
    main(sys.argv[1:] or list(FOLDERS))
