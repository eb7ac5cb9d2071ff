"""Fit the formula that joins views, on draws from every camera set, and score each set left out.

DATA holds the sets. No test camera is drawn.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score

from benchmarks.alterations import flipped_and_cropped
from benchmarks.camera_sets import NAMES, Dataset, overlaid
from benchmarks.measuring import row, table
from vericam_assets.core.home import home
from vericam_assets.discovery.evidence import (
    TERMS,
    Views,
    evidence,
    fewness,
    share_of_turns,
    weighed,
)
from vericam_assets.discovery.joining import join_views
from vericam_assets.discovery.tight_groups import two_devices
from vericam_assets.ledger.book import Ledger
from vericam_assets.ledger.grouping import measure_links, views_of
from vericam_assets.ledger.update import find_views, open_revision
from vericam_assets.parameters import METHOD
from vericam_assets.sources.source import Folder
from vericam_assets.synthetic import generate_dataset, generated_once

# How often each number of cameras is drawn.
DRAWS = {120: 2, 60: 4, 30: 4, 12: 8, 5: 12, 2: 12, 1: 19}
OVERLAID, AUGMENTED = 12, 20
# Views merge from this likeness in the draws. Easier links would swamp the doubtful ones.
LOOSELY = 0.2
# How much more a wrong join counts among few views, and how much more the look-alikes do.
WRONG_JOIN, LOOK_ALIKES = 3, 3
# The terms that each row of the last table goes without.
ABLATIONS = {
    "Without the alignment": ("alignment", "posed"),
    "Without the network": ("margin x many", "layout x few", "layout beyond the usual x few"),
    "Without the share of turns": ("log share of turns x many",),
}


@dataclass(frozen=True)
class Draw:
    views: Views
    links: pl.DataFrame
    # Each image's `view` and `truth`.
    images: pl.DataFrame

    @classmethod
    def of(cls, data: Dataset, images: Sequence[str]) -> "Draw":
        source, files = Folder(data.root), data.catalogue.filter(pl.col("image").is_in(images))
        ledger, _ = find_views(open_revision(Ledger(source), source, files, None), None, "auto")
        found = ledger.usable.join(ledger.exemplars.select("view", anchor="content"), on="anchor")
        found = found.select("view", truth=pl.Series(data.truth(found["image"])))
        return cls(views := views_of(ledger), measure_links(ledger, views), found)

    def examples(self) -> tuple[NDArray, NDArray, NDArray]:
        """Each link's evidence, whether it is right, and its weight. Large views matter more."""
        owners = (
            self.images.group_by("view").agg(pl.col("truth").mode().min()).sort("view")["truth"]
        )
        count, pairs = len(owners), self.links["first", "second"].to_numpy()
        sizes, kept = self.views.frames[pairs], ~two_devices(*self.views.devices[pairs].T)
        terms = evidence(self.links, sizes.min(axis=1), share_of_turns(self.links, count), count)
        right = (owners[pairs[:, 0]] == owners[pairs[:, 1]]).to_numpy()
        weights = (sizes.prod(axis=1) / count) ** 0.25
        weights *= np.where(right, 1, 1 + (WRONG_JOIN - 1) * fewness(count))
        return terms[kept], right[kept], weights[kept]

    def ari(self, log_odds: Sequence[float] | None) -> float:
        """With no formula, that of the views."""
        cameras = np.arange(len(self.views.frames))
        if log_odds is not None:
            with patch.dict(vars(METHOD.joining), log_odds=tuple(log_odds)):
                links, needed = weighed(self.links, self.views.frames), METHOD.joining.joined_above
                cameras = join_views(links, self.views.frames, self.views.devices, needed)
        found = cameras[self.images["view"].to_numpy()]
        return 100 * float(adjusted_rand_score(self.images["truth"], found))


def allowed(data: Dataset) -> list[str]:
    return sorted(set(data.cameras) - set(data.test_cameras))


def with_altered(data: Dataset) -> list[Draw]:
    """Its draws, and those of a few cameras that share an overlay or were augmented."""
    cameras = allowed(data)
    draws = list(draws_of(data, cameras))
    with tempfile.TemporaryDirectory() as scratch:
        few = np.random.default_rng(0).permutation(cameras)[:OVERLAID].tolist()
        draws += draws_of(data.altered(few, Path(scratch), overlaid), few)
        rng = np.random.default_rng(1)
        more = rng.permutation(cameras)[:AUGMENTED].tolist()
        varied = data.altered(more, Path(scratch), lambda frame, _: flipped_and_cropped(frame, rng))
        return draws + [
            Draw.of(varied, varied.images_of(more[:count])) for count in (3, 8, AUGMENTED)
        ]


def draws_of(data: Dataset, cameras: Sequence[str]) -> Iterator[Draw]:
    """First all the cameras. Every other draw of five or more comes with a long tail too."""
    yield Draw.of(data, data.images_of(cameras))
    for count, seed in (
        (n, s) for n, times in DRAWS.items() for s in range(times) if n < len(cameras)
    ):
        rng = np.random.default_rng(seed)
        images = data.images_of(
            rng.permutation(cameras)[:count] if count > 1 else [cameras[seed % len(cameras)]]
        )
        yield Draw.of(data, images)
        if count >= 5 and seed % 2 == 0:
            shares = dict(zip(cameras, rng.uniform(0.1, 1, len(cameras)) ** 1.5, strict=True))
            kept = rng.random(len(images)) < [shares[camera] for camera in data.truth(images)]
            yield Draw.of(data, np.array(images)[kept].tolist())


def fit(sets: Mapping[str, Sequence[Draw]], without: Sequence[str] = ()) -> NDArray:
    """A set counts by the root of its size."""
    parts = []
    for name, draws in sets.items():
        terms, right, weights = map(
            np.concatenate, zip(*(d.examples() for d in draws), strict=True)
        )
        weights *= (LOOK_ALIKES if name == "generated" else 1) / weights.sum() ** 0.5
        parts.append((terms, right, weights))
    terms, right, weights = map(np.concatenate, zip(*parts, strict=True))
    scale = np.sqrt(np.mean(terms**2, axis=0))
    terms = terms / scale * [term not in without for term in TERMS]
    model = LogisticRegression(C=100, fit_intercept=False, solver="newton-cholesky")
    return np.asarray(model.fit(terms, right, weights / weights.mean()).coef_[0] / scale)


@click.command(help=__doc__)
@click.argument("folder", metavar="DATA", type=click.Path(exists=True, path_type=Path))
def main(folder: Path) -> None:
    datasets = {name: Dataset.read(folder / name) for name in NAMES}
    # Drawn streets are far more alike than real ones, as tunnels and car parks would be.
    drawn = generated_once(
        home(), 1, "look-alikes", lambda root: generate_dataset(root, [8] * 40, seed=5)
    )
    datasets["generated"] = Dataset.read(drawn)
    with patch.dict(vars(METHOD.views), joined_above=LOOSELY):
        sets = {name: with_altered(data) for name, data in datasets.items()}
    whole = {name: Draw.of(data, data.images_of(allowed(data))) for name, data in datasets.items()}
    table("Term", "Fitted now", "In parameters.py")
    fitted = fit(sets)
    for term, *weights in zip(TERMS, fitted, METHOD.joining.log_odds, strict=True):
        row(term, *(f"{weight:.2f}" for weight in weights))

    def left_out(name: str, without: Sequence[str] = ()) -> float:
        others = {other: draws for other, draws in sets.items() if other != name}
        return whole[name].ari(fit(others, without).tolist())

    table("ARI", *sets)
    row("Views alone", *(draw.ari(None) for draw in whole.values()))
    row("Fitted on all sets", *(draw.ari(fitted.tolist()) for draw in whole.values()))
    row("Fitted on the other sets", *map(left_out, sets))
    for title, without in ABLATIONS.items():
        row(title, *(left_out(name, without) for name in sets))


if __name__ == "__main__":
    main()
