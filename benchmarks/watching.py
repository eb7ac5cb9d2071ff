"""Feed nyc-2020 to `split --extend` in ten batches, in the order in which it was captured.

A watch files its images in the same way. Prints the tables of docs/results.md.
"""

import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
import polars as pl

from benchmarks.camera_sets import Dataset
from benchmarks.measuring import row, table
from vericam_assets import discover, split
from vericam_assets.clustering.naive import naive
from vericam_assets.clustering.scores import cluster_scores
from vericam_assets.ledger.folders import read_earlier
from vericam_assets.ledger.lasting_split import leaks

BATCHES = 10
Cameras = dict[str, str]


class Feed:
    """A folder that grows, and its results."""

    def __init__(self, data: Dataset, scratch: Path) -> None:
        self._data, folder = data, Path(tempfile.mkdtemp(dir=scratch))
        self.images, self.out = folder / "in", folder / "out"
        (self.images / "images").mkdir(parents=True)
        # Each image's latest camera and partition, also after its deletion.
        self.cameras: Cameras = {}
        self.partitions: dict[str, str] = {}
        self.counts: Counter[str] = Counter()

    def add(self, images: Sequence[str], removing: Sequence[str] = ()) -> None:
        for image in removing:
            (self.images / image).unlink()
        for image in images:
            shutil.copyfile(self._data.root / image, self.images / image)
        result = split(self.images, extend=self.out if self.cameras else None, out=self.out)
        ledger = read_earlier(self.out)
        recorded = set(
            ledger.events.filter(revision=ledger.revision)["from_camera", "camera"].rows()
        )
        for image, camera, partition in result.table.rows():
            if (before := self.cameras.get(image, camera)) != camera:
                self.counts["changes"] += 1
                self.counts["unexplained"] += (before, camera) not in recorded
            self.counts["drifted"] += self.partitions.setdefault(image, partition) != partition
            self.cameras[image] = camera


def score(name: str, data: Dataset, found: Cameras, test: Sequence[str]) -> None:
    scores = [
        cluster_scores([str(data.labels[i].camera) for i in part], [found.get(i, i) for i in part])
        for part in (list(data.labels), data.images_of(test))
    ]
    row(name, scores[0]["ari"], scores[1]["ari"], int(scores[0]["groups"]))


def naive_cameras(
    data: Dataset, order: list[str], vectors: np.ndarray, test: Sequence[str]
) -> Cameras:
    """With the threshold that is best on the training and validation cameras."""
    truth = np.array([data.labels[image].camera for image in order])
    known = ~np.isin(truth, test)
    best = max(
        np.arange(0.1, 0.5, 0.02),
        key=lambda level: cluster_scores(truth[known], naive(vectors[known], level))["ari"],
    )
    return dict(zip(order, map(str, naive(vectors, best)), strict=True))


@click.command(help=__doc__)
@click.argument("root", metavar="NYC_2020", type=click.Path(exists=True, path_type=Path))
def main(root: Path) -> None:
    data = Dataset.read(root)
    test = data.test_cameras
    times = json.loads((root / "annotations_v2.json").read_text(encoding="utf-8"))
    order = sorted(data.labels, key=lambda image: (times[Path(image).name]["captured_at"], image))
    batches = [batch.tolist() for batch in np.array_split(order, BATCHES)]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        table("nyc-2020", "ARI", "ARI on the test cameras", "Groups")
        whole = discover(data.copy(data.cameras, scratch))
        score("One run over everything", data, dict(whole.cameras["image", "camera"].rows()), test)
        rows = dict(whole.images.select("image", row=pl.col("content").rank("dense") - 1).rows())
        vectors = whole.layouts[[rows[image] for image in order]]
        score("The paper's naive algorithm", data, naive_cameras(data, order, vectors, test), test)

        growing, rolling = Feed(data, scratch), Feed(data, scratch)
        for batch in batches:
            growing.add(batch)
        score("Ten batches", data, growing.cameras, test)
        for number, batch in enumerate(batches):
            rolling.add(batch, batches[number - 2] if number >= 2 else ())
        ledger, contents = read_earlier(rolling.out), dict(whole.images["image", "content"].rows())
        kept = dict(ledger.images["content", "camera"].rows())
        last = {image: kept[content] for image, content in contents.items()}
        score("Ten batches, keeping only the last two on disk", data, last, test)

        table("Over the ten batches", "Count")
        ledger = read_earlier(growing.out)
        for event, count in ledger.events["event"].value_counts().sort("event").rows():
            row(f"`{event}` events", count)
        row("Times that an image's ID changed", growing.counts["changes"])
        row("Of those, without an event", growing.counts["unexplained"])
        row("Images that changed partition", growing.counts["drifted"])
        row("Cameras that the leak check names", leaks(ledger)["camera"].n_unique())

        topped_up, extra = Feed(data, scratch), len(order) // 101
        topped_up.add(order[:-extra])
        topped_up.add(order[-extra:])
        row(
            f"Embedded after adding {extra} images",
            read_earlier(topped_up.out).updates["embedded"][-1],
        )


if __name__ == "__main__":
    main()
