"""`vericam discover` and a watch's update on real frames, beside version 0.1.0 in the same run.

VERICAM_REAL_DATA holds nyc-city, nyc-2020 and clips. The release is taken from the repository's
history. Name some of those sets to run only them.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2

from benchmarks.measuring import command, row, table
from vericam_assets.sources.scan import scan_images

RELEASED = "bed6722"
ARRIVALS = 50


def frames_of_clips(videos: Path, folder: Path) -> Path:
    folder.mkdir()
    for video in sorted(videos.rglob("*.mp4")):
        capture, number = cv2.VideoCapture(str(video)), 0
        while (read := capture.read())[0]:
            cv2.imwrite(str(folder / f"{video.stem}-{(number := number + 1)}.jpg"), read[1])
    return folder


def measure(
    code: Path, images: Path, scratch: Path, *, thorough: bool
) -> Iterator[tuple[str, float]]:
    """A few frames are held back for the update."""
    feed, home, out = scratch / "feed", scratch / "home", scratch / "out"
    names = scan_images(images)
    late = names[:: len(names) // ARRIVALS][:ARRIVALS] if thorough else []
    shutil.copytree(images, feed)
    for name in late:
        (feed / name).unlink()

    def seconds(*arguments: object) -> float:
        return command(home, *arguments, folder=code).seconds

    yield "Seconds from an empty home", seconds("discover", feed, "--out", out)
    if thorough:
        size = sum(file.stat().st_size for file in home.rglob("*") if file.is_file())
        yield "The home's kB for each image", size / 1e3 / (len(names) - len(late))
        yield "Seconds, again with nothing changed", seconds("discover", feed, "--out", out)
        seconds("watch", feed, "--out", scratch / "live", "--extend", out, "--settle", 0)
        seconds("update")
        for name in late:
            shutil.copyfile(images / name, feed / name)
        yield f"Seconds for a watch's update of {ARRIVALS} frames", seconds("update")


def main(data: Path, names: list[str]) -> None:
    repository = Path(__file__).parents[2]
    table("Set", "Work", "0.1.0", "Now", "Ratio")
    with tempfile.TemporaryDirectory() as scratch:
        (released := Path(scratch, "released")).mkdir()
        source = subprocess.check_output(
            ["git", "archive", RELEASED, "vericam_assets"], cwd=repository
        )
        subprocess.run(["tar", "-x"], input=source, cwd=released, check=True)
        for name in names:
            images = data / name
            if name == "clips":
                images = frames_of_clips(images, Path(scratch, "frames"))
            runs = (
                measure(
                    code, images, Path(tempfile.mkdtemp(dir=scratch)), thorough=name == "nyc-city"
                )
                for code in (released, repository)
            )
            for (work, before), (_, now) in zip(*runs, strict=True):
                row(name, work, before, now, before / now)


if __name__ == "__main__":
    if folder := os.environ.get("VERICAM_REAL_DATA"):
        main(Path(folder).resolve(), sys.argv[1:] or ["nyc-city", "nyc-2020", "clips"])
    else:
        print("\nThe comparison with 0.1.0 is skipped: VERICAM_REAL_DATA is not set.")
