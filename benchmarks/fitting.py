"""Fit the formulas of parameters.py, on draws of a dataset's training and validation cameras.

DATASET is labelled by camera, and has a protocol.json whose test cameras are left out.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score

from benchmarks.discovery import Dataset, drawn_splits
from benchmarks.measuring import row, table
from vericam_assets.clustering.graph import nearest
from vericam_assets.clustering.groups import group_means, renumber
from vericam_assets.clustering.leiden import cluster_vectors
from vericam_assets.core.home import file_memos
from vericam_assets.discovery import views
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.discovery.collection import catalogue_of
from vericam_assets.ledger.update import find_cameras
from vericam_assets.parameters import METHOD
from vericam_assets.sources.catalogue import read_labels
from vericam_assets.sources.protocols import read_protocol
from vericam_assets.sources.source import Folder
from vericam_assets.splitting.leakage import likeness

SHARES = (1 / 8, 1 / 4, 1 / 2, 1)
RESOLUTIONS = np.arange(0.04, 0.36, 0.02)
Examples = tuple[NDArray, NDArray]


def link_examples(found: DiscoveryResult, images: pl.DataFrame) -> Examples:
    """Each link's evidence, and whether its two views are mostly one camera's."""
    owners = images.group_by("view").agg(pl.col("truth").mode().min()).sort("view")["truth"]
    links = found.links
    evidence = views.joining_evidence(links["margin"], links["inliers"].fill_null(0).to_numpy())
    return evidence, (owners[links["first"]] == owners[links["second"]]).to_numpy()


def leak_examples(
    found: DiscoveryResult, images: pl.DataFrame, data: Dataset
) -> Iterator[Examples]:
    """Each held-out piece's likeness to train, and whether its camera is there."""
    for given in (split for share in (0, 0.5, 1) for split in drawn_splits(data, share)):
        parts = [images.join(given.filter(split=name), on="image") for name in ("test", "train")]
        means = (
            group_means(found.layouts, renumber(p["view"]), p["row"].to_numpy()) for p in parts
        )
        alike = likeness(nearest(next(means), next(means), 1)[1][:, 0], found.resolution)
        leaks = parts[0]["truth"].is_in(parts[1]["truth"].implode()).to_numpy()
        pieces = renumber(parts[0]["view"])
        mostly = np.bincount(pieces, leaks) > np.bincount(pieces) / 2
        yield np.column_stack([alike, np.ones(len(alike))]), mostly


def best_resolution(found: DiscoveryResult, images: pl.DataFrame) -> float:
    """The one whose views give the best cameras, when joined by their looks."""

    def ari(resolution: float) -> float:
        labels = cluster_vectors(found.layouts, resolution)
        links = views.link_views(found.vectors, labels, resolution)
        cameras = views.cameras_of(labels, views.match_views(links, [[]] * (labels.max() + 1)))
        return float(adjusted_rand_score(images["truth"], cameras[images["row"]]))

    return float(max(RESOLUTIONS, key=ari))


def log_odds(examples: list[Examples]) -> NDArray:
    evidence, truth = map(np.concatenate, zip(*examples, strict=True))
    fitted = LogisticRegression(C=100, fit_intercept=False, max_iter=1000).fit(evidence, truth)
    return np.asarray(fitted.coef_[0])


@click.command(help=__doc__)
@click.argument("dataset", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--draws", default=3, help="For each size of collection.")
def main(dataset: Path, draws: int) -> None:
    source, labels = Folder(root := dataset.resolve()), read_labels(root)
    members = read_protocol(root / "protocol.json").members
    cameras = sorted({camera for (camera, _), split in members.items() if split != "test"})
    links, leaks, sizes, best = list[Examples](), list[Examples](), [], []
    for share, seed in ((s, seed) for s in SHARES for seed in range(draws if s < 1 else 1)):
        chosen = set(np.random.default_rng(seed).permutation(cameras)[: int(share * len(cameras))])
        data = Dataset(root, {name: its for name, its in labels.items() if its.camera in chosen})
        catalogue = catalogue_of(source, sorted(data.labels), file_memos() / "fitting")
        found = find_cameras(source, catalogue, None, "auto")
        images = found.images.with_columns(
            truth=pl.Series(labels[i].camera for i in found.images["image"])
        )
        links.append(link_examples(found, images))
        leaks += leak_examples(found, images, data)
        sizes.append(images["view"].n_unique())
        best.append(best_resolution(found, images))
    table("Formula", "Fitted now", "In parameters.py")

    def show(name: str, *both: Iterable[float]) -> None:
        row(f"`{name}`", *(", ".join(f"{value:.2f}" for value in each) for each in both))

    show("joining.log_odds", log_odds(links), METHOD.joining.log_odds)
    line = np.polyfit(np.log10(sizes), best, 1)
    show("built_in.resolution_line", line, METHOD.built_in.resolution_line)
    show("leak.log_odds", log_odds(leaks), METHOD.leak.log_odds)


if __name__ == "__main__":
    main()
