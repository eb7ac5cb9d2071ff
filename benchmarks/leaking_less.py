"""The true leak of `split`, of a split made in ten batches, and of both after a review.

DATA holds the camera sets. A review is 50 questions, answered from the true cameras, and then the
page's button. Prints the tables of docs/results.md.
"""

import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import polars as pl

from benchmarks.camera_sets import NAMES, Dataset
from benchmarks.fitting import allowed
from benchmarks.measuring import row, table
from vericam_assets.core.files import LEDGER
from vericam_assets.ledger.book import USER, Ledger, SplitSettings
from vericam_assets.ledger.corrections import merge, separate
from vericam_assets.ledger.lasting_split import current_split, extend_split, leaks, mend, resplit
from vericam_assets.ledger.ledger_file import save_ledger
from vericam_assets.ledger.update import update_ledger
from vericam_assets.review.session import Session
from vericam_assets.sources.source import Folder
from vericam_assets.workflow.correcting import Results

SEEDS, BATCHES, QUESTIONS = range(10), 10, 50
# A near pair is a camera and one of this many that are likeliest to be the same.
NEAR = 3
COLUMNS = ("Test", "Worst", "Estimate", "Bound", "Val", "Estimate", "Share of test", "Waiting")


def updated(ledger: Ledger, data: Dataset, images: Sequence[str]) -> Ledger:
    files = data.catalogue.filter(pl.col("image").is_in(images))
    return update_ledger(ledger, ledger.source, files, None, time=None, device="auto")


def report(name: str, data: Dataset, ledgers: Sequence[Ledger]) -> None:
    """Means over the seeds, in percent."""
    figures = []
    for split in map(current_split, ledgers):
        test, val = split.leaks["test"], split.leaks["val"]
        said = test.estimate, test.upper, val.estimate, split.share("test")
        shares = 100 * np.array([*said, len(split.waiting) / len(split.images)])
        true = [data.leak(split.table, part) for part in ("test", "val")]
        figures.append([true[0], *shares[:2], true[1], *shares[2:]])
    mean, *means = np.mean(figures, axis=0).tolist()
    row(name, mean, max(each[0] for each in figures), *means)


def in_batches(revisions: Sequence[Ledger], settings: SplitSettings) -> Ledger:
    """The cameras do not depend on the split, so all seeds share the `revisions`."""
    placed = extend_split(revisions[0], settings)
    for ledger in revisions[1:]:
        images = ledger.images.update(placed.images["content", "partition"], on="content")
        placed = extend_split(replace(ledger, images=images), settings)
    return placed


def reviewed(ledger: Ledger, data: Dataset) -> Ledger:
    """The user goes by the first frame of each side."""
    with tempfile.TemporaryDirectory() as scratch:
        save_ledger(ledger, Path(scratch, LEDGER))
        session = Session(Results(Path(scratch)))
        for _ in range(QUESTIONS):
            first, second = (side["frames"][0] for side in session.questions()[0]["sides"])
            one = len({*data.truth([first["image"], second["image"]])}) == 1
            session.answer(first["content"], second["content"], one)
            session.current()
        return session.current().ledger


def asked_at_random(ledger: Ledger, data: Dataset) -> Ledger:
    assert ledger.split
    found = ledger.result()
    links = found.camera_links()
    both = pl.concat(links.with_columns(own=end) for end in ("low", "high"))
    near = both.filter(pl.col("probability").rank("ordinal", descending=True).over("own") <= NEAR)
    pairs = near.unique(["low", "high"], maintain_order=True)["first", "second"]
    faces = dict(found.images.sort("confidence", "image")["view", "image"].rows())
    for views in pairs.sample(QUESTIONS, seed=ledger.split.seed).rows():
        images = [faces[view] for view in views]
        if len({*data.truth(images)}) == 1:
            ledger = merge(ledger, images)
        elif ledger.usable.filter(pl.col("image").is_in(images))["camera"].n_unique() == 2:
            ledger = separate(ledger, *images)
    return ledger


def mended(ledger: Ledger) -> Ledger:
    return mend(ledger, leaks(ledger)["camera"], USER)


@click.command(help=__doc__)
@click.argument("folder", metavar="DATA", type=click.Path(exists=True, path_type=Path))
@click.option("--development", is_flag=True, help="Go without nyc-2020's test cameras.")
def main(folder: Path, development: bool) -> None:
    table("`split`, ten seeds", *COLUMNS)
    for name in reversed(NAMES):
        data = Dataset.read(folder / name)
        images = data.images_of(allowed(data) if development else data.cameras)
        whole = updated(Ledger(Folder(data.root)), data, images)
        report(name, data, ours := [extend_split(whole, SplitSettings(seed=s)) for s in SEEDS])
    if not development:
        alone = updated(Ledger(whole.source), data, data.images_of(data.test_cameras))
        splits = [extend_split(alone, SplitSettings(seed=seed)) for seed in SEEDS]
        report("nyc-2020's test cameras, alone", data, splits)

    table("nyc-2020, ten seeds", *COLUMNS)
    askers: dict[str, Callable[[Ledger, Dataset], Ledger]] = {
        "The page's questions": reviewed,
        "Random near pairs": asked_at_random,
    }
    for name, ask in askers.items():
        answered = [ask(ledger, data) for ledger in ours]
        report(f"{name}, then mend", data, list(map(mended, answered)))
        report(f"{name}, then re-split", data, list(map(resplit, answered)))

    times = json.loads((data.root / "annotations_v2.json").read_text(encoding="utf-8"))
    order = sorted(images, key=lambda image: (times[Path(image).name]["captured_at"], image))
    revisions = [Ledger(whole.source)]
    for batch in range(1, BATCHES + 1):
        revisions.append(updated(revisions[-1], data, order[: len(order) * batch // BATCHES]))
    lasting = [in_batches(revisions[1:], SplitSettings(seed=seed)) for seed in SEEDS]
    report("Ten batches", data, lasting)
    waiting = [in_batches(revisions[1:], SplitSettings(seed=seed, wait=True)) for seed in SEEDS]
    report("Ten batches, with `--wait`", data, waiting)
    for name, ask in askers.items():
        title = f"Ten batches, {name.lower()}, then mend"
        report(title, data, [mended(ask(ledger, data)) for ledger in lasting])


if __name__ == "__main__":
    main()
