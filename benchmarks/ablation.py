"""What each part of the method adds, on a dataset labelled by camera.

Prints the tables of docs/recognition.md.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

from vericam_assets import discover
from vericam_assets.benchmark import verification
from vericam_assets.benchmark.calibration import calibrate
from vericam_assets.benchmark.embedding_tables import partition, vectors_of
from vericam_assets.benchmark.splits import seeded_split
from vericam_assets.clustering.graph import Labels, Vectors, unit_rows
from vericam_assets.clustering.leiden import cluster_vectors
from vericam_assets.core.home import file_memos
from vericam_assets.core.home_cache import array_cache
from vericam_assets.discovery import views as second_stage
from vericam_assets.discovery.collection import catalogue_of, distinct_images
from vericam_assets.embedding.batch_embedder import BatchEmbedder
from vericam_assets.embedding.checkpoints import load_checkpoint, save_checkpoint
from vericam_assets.embedding.presets import load_preset
from vericam_assets.embedding.settings import Preset
from vericam_assets.embedding.training import TrainingJob, train
from vericam_assets.ledger.update import find_cameras
from vericam_assets.nn.checkpoints import Named
from vericam_assets.nn.devices import choose_device
from vericam_assets.sources.catalogue import build_catalogue, filter_catalogue
from vericam_assets.sources.frame_tables import frames_of
from vericam_assets.sources.protocols import CROSS_DEVICE
from vericam_assets.sources.source import Folder
from vericam_assets.splitting.fair import SplitPlan, fair_split

SEEDS = range(5)
PARTS = ("Joined by layout", "+ appearance", "+ signature")
WHOLE = "+ local features (as shipped)"
Rows = Iterator[tuple[str, float | None, float | None]]


def with_parts(vectors: Vectors, preset: Preset, count: int) -> Vectors:
    lengths = preset.discriminant.lengths(preset.network.dimensions)
    return unit_rows(vectors[:, : sum(lengths[:count])])


def links_by_looks(vectors: Vectors, views: Labels, resolution: float) -> pl.DataFrame:
    links = second_stage.link_views(vectors, views, resolution).with_columns(inliers=0)
    probability = second_stage.probability_of_one_camera(
        links["margin"], links["inliers"].to_numpy()
    )
    return links.with_columns(probability=probability)


def trained(
    root: Path, images: pl.DataFrame, preset: Preset, seed: int, model: Path
) -> tuple[pl.DataFrame, Preset]:
    """The embeddings and thresholds of `vericam run --scenario cross-device --seed SEED`."""
    table, source = (
        seeded_split(images, CROSS_DEVICE, seed, model.with_name("ledger")),
        Folder(root),
    )
    parts = (frames_of(source, table.filter(split=split)) for split in ("train", "val"))
    job = TrainingJob.plan(preset, CROSS_DEVICE, seed, None, *parts)
    train(job, model, model.parent, array_cache(), "auto")
    (embedder, card), held = load_checkpoint(model), table.filter(pl.col("split") != "train")
    batch_embedder = BatchEmbedder(embedder.to(choose_device("auto")), array_cache())
    held = held.with_columns(embedding=pl.Series(batch_embedder.embed(frames_of(source, held))))
    preset, _ = calibrate(preset, held, seed)
    save_checkpoint(model, load_checkpoint(model)[0], replace(card, preset=preset))
    return held, preset


def pair_f1(table: pl.DataFrame, preset: Preset, parts: int, seed: int) -> float:
    table = table.with_columns(embedding=pl.Series(with_parts(vectors_of(table), preset, parts)))
    val, test = (
        verification.score_pairs(verification.draw_pairs(images, seed), images)
        for images in (table.filter(split=split) for split in ("val", "test"))
    )
    return verification.verification_scores(test, verification.best_pair_threshold(val))["f1"]


def run_rows(root: Path, images: pl.DataFrame, preset: Preset, seed: int) -> Rows:
    with tempfile.TemporaryDirectory() as scratch:
        table, preset = trained(root, images, preset, seed, model := Path(scratch, "model"))
        test, source = partition(table, "test", seed), Folder(root)
        catalogue = catalogue_of(source, sorted(test["image"]), file_memos() / "ablation")
        found = find_cameras(source, catalogue, Named(model.name, model), "auto")
    row_of, views = dict(found.images["image", "row"].rows()), found.found["view"].to_numpy()

    def ari(groups: Labels) -> float:
        """An image that discovery skips is a group of its own."""
        labels = [groups[row_of[i]] if i in row_of else -n for n, i in enumerate(test["image"], 1)]
        return 100 * float(adjusted_rand_score(test["camera"].to_numpy(), labels))

    yield (
        "Leiden on the layout",
        None,
        ari(cluster_vectors(found.layouts, float(preset.thresholds.resolution))),
    )
    yield "Views", None, ari(views)
    for count, name in enumerate(PARTS, 1):
        links = links_by_looks(with_parts(found.vectors, preset, count), views, found.resolution)
        yield name, pair_f1(table, preset, count, seed), ari(second_stage.cameras_of(views, links))
    whole = second_stage.cameras_of(views, found.links)
    yield WHOLE, pair_f1(table, preset, len(PARTS), seed), ari(whole)


def discovery_rows(root: Path, images: pl.DataFrame) -> Rows:
    discovery, truth = discover(root), dict(images["image", "camera"].rows())
    views, preset = discovery.found["view"].to_numpy(), load_preset("default")
    variants = {"Views": discovery.links.clear()}
    for count, name in enumerate(PARTS, 1):
        vectors = with_parts(discovery.vectors, preset, count)
        variants[name] = links_by_looks(vectors, views, discovery.resolution)
    true_cameras = [truth[image] for image in distinct_images(discovery.catalogue)["image"]]
    for name, links in (variants | {WHOLE: discovery.links}).items():
        cameras = second_stage.cameras_of(views, links)
        found = discovery.found.with_columns(camera=cameras.astype(str))
        variant = replace(discovery, found=found, links=links)
        for seed in SEEDS:
            split = fair_split(variant, SplitPlan.parse(None, None), seed, {})
            seen = {truth[image] for image in split.part("train")["image"]}
            leak = np.mean([truth[image] in seen for image in split.part("test")["image"]])
            yield name, 100 * adjusted_rand_score(true_cameras, cameras), 100 * float(leak)


def print_table(titles: tuple[str, str, str], rows: Rows) -> None:
    """Rows of one name become their mean and standard deviation."""
    figures = defaultdict(list)
    for name, *values in rows:
        figures[name].append(values)

    def cell(values: tuple[float | None, ...]) -> str:
        if not (known := [value for value in values if value is not None]):
            return ""
        spread = f" ± {np.std(known, ddof=1):.1f}" if len(set(known)) > 1 else ""
        return f"{np.mean(known):.1f}{spread}"

    print(f"\n| {' | '.join(titles)} |\n|---|---:|---:|")
    for name, runs in figures.items():
        print(f"| {name} | {' | '.join(map(cell, zip(*runs, strict=True)))} |", flush=True)


@click.command(help=__doc__)
@click.argument("dataset", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--preset", help="Only the first table, for this grid preset.")
def main(dataset: Path, preset: str | None) -> None:
    root, settings = dataset.resolve(), load_preset(preset or "default")
    images, _ = filter_catalogue(build_catalogue(root, file_memos()), 2)
    rows = (row for seed in SEEDS for row in run_rows(root, images, settings, seed))
    print_table(("`run`, five camera splits", "Pair F1", "ARI"), rows)
    if not preset:
        titles = ("`discover` and `split`, all cameras", "ARI", "Leak into test")
        print_table(titles, discovery_rows(root, images))


if __name__ == "__main__":
    main()
