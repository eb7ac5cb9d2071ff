"""The VeriCam benchmark, from a dataset labelled by camera to the paper's tables."""

import logging
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import polars as pl

from vericam_assets.benchmark import methods, verification
from vericam_assets.benchmark.calibration import calibrate
from vericam_assets.benchmark.splits import (
    TooSmallError,
    partition_sizes,
    protocol_split,
    seeded_split,
)
from vericam_assets.benchmark.two_stage import ari_of, two_stage
from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import content_digest, read_bytes
from vericam_assets.core.home import home
from vericam_assets.core.home_cache import array_cache
from vericam_assets.embedding.batch_embedder import BatchEmbedder
from vericam_assets.embedding.checkpoints import load_checkpoint, read_card, save_checkpoint
from vericam_assets.embedding.training import adopt, train
from vericam_assets.nn.checkpoint_files import CHECKPOINT
from vericam_assets.nn.devices import choose_device
from vericam_assets.reports import plots
from vericam_assets.sources.catalogue import count_reasons, filter_catalogue
from vericam_assets.sources.frame_tables import frames_of
from vericam_assets.sources.protocols import CROSS_DEVICE
from vericam_assets.sources.source import Folder
from vericam_assets.tracking.registry import register
from vericam_assets.tracking.store import Store
from vericam_assets.workflow.results import Metrics, Result
from vericam_assets.workflow.steps import Group, Stage, step

log = logging.getLogger(__name__)
BENCHMARK = Group("benchmark", "source_dataset", "experiment")


@step(BENCHMARK)
def image_catalogue(stage: Stage) -> Result:
    """Every image with its camera, its content digest, and any reason why it cannot be read."""
    catalogue = stage.experiment.read_catalogue()

    def build(folder: Path) -> Metrics:
        catalogue.write_parquet(folder / "image_catalogue.parquet")
        return {"images": catalogue.height, "unreadable": catalogue["problem"].count()}

    return stage.keep(build, content=catalogue.rows())


@step(BENCHMARK)
def filtered_metadata(stage: Stage, image_catalogue: Result) -> Result:
    """The readable, distinct images of cameras that have enough, and why the rest were dropped."""
    min_images = stage.experiment.min_images

    def build(folder: Path) -> Metrics:
        kept, dropped = filter_catalogue(image_catalogue.table(), min_images)
        if kept.is_empty():
            reasons = "; ".join(f"{why}: {n:,}" for why, n in count_reasons(dropped).items())
            raise VeriCamError(
                f"No image in {stage.experiment.dataset} is usable ({reasons}). Check the labels "
                "and --min-images."
            )
        kept.write_parquet(folder / "filtered_metadata.parquet")
        dropped.write_parquet(folder / "dropped.parquet")
        plots.camera_sizes(kept, folder / "camera_sizes.png")
        return {
            "images": kept.height,
            "cameras": kept["camera"].n_unique(),
            "dropped": len(dropped),
        }

    return stage.keep(build, {"min_images": min_images})


@step(BENCHMARK, per="scenario")
def splits(stage: Stage, image_catalogue: Result, filtered_metadata: Result) -> Result:
    """Train, val and test: by camera in cross-device, and within each camera in intra-device."""
    experiment, scenario = stage.experiment, stage.scenario
    images = filtered_metadata.table()
    if protocol := experiment.read_protocols().get(scenario):
        assignment = protocol.assign(image_catalogue.table())
        table = protocol_split(images, scenario, assignment)
    else:
        try:
            table = seeded_split(images, scenario, experiment.seed, experiment.ledger(scenario))
        except TooSmallError as error:
            # The other scenario may still be reported.
            return stage.skip(str(error).removesuffix("."))

    def build(folder: Path) -> Metrics:
        table.write_parquet(folder / "splits.parquet")
        return partition_sizes(table) | {"outside_protocol": images.height - table.height}

    settings = {"protocol": protocol.path.name} if protocol else {"seed": experiment.seed}
    return stage.keep(build, settings, content=(table.rows(), images.height))


@step(BENCHMARK, per="scenario", network=True)
def checkpoint(stage: Stage, splits: Result) -> Result:
    """A network trained to tell whether two images come from one camera, in safetensors."""
    job = stage.experiment.training_job(stage.scenario, splits.table())
    imported = stage.experiment.imported_checkpoints().get(stage.scenario)

    def build(folder: Path) -> Metrics:
        if imported:
            card = adopt(job, imported, folder / CHECKPOINT)
        else:
            card = train(job, folder / CHECKPOINT, home() / "resume", array_cache(), stage.device)
        plots.training_curves(card.curves, folder / "training.png")
        return {"steps": card.steps, "train_images": len(job.train)}

    # The recipe covers the training and validation images, so new test images train nothing.
    origin = content_digest(read_bytes(imported)) if imported else "trained here"
    frozen = job.preset.network.kind == "grid" and not imported
    return stage.keep(build, job.recipe, content=origin, alone=not frozen)


@step(BENCHMARK, per="scenario", network=True)
def embeddings(stage: Stage, splits: Result, checkpoint: Result) -> Result:
    """One unit vector for each image of the split."""

    def build(folder: Path) -> Metrics:
        table = splits.table()
        log.info("Embedding %s images.", f"{table.height:,}")
        embedder, _ = load_checkpoint(checkpoint.file(CHECKPOINT))
        batch_embedder = BatchEmbedder(embedder.to(choose_device(stage.device)), array_cache())
        vectors = batch_embedder.embed(frames_of(Folder(stage.experiment.root), table), "Embedding")
        table.with_columns(embedding=pl.Series(vectors)).write_parquet(
            folder / "embeddings.parquet"
        )
        return {"dimensions": vectors.shape[1]}

    return stage.keep(build)


@step(BENCHMARK, per="scenario")
def calibrated_model(stage: Stage, checkpoint: Result, embeddings: Result) -> Result:
    """The checkpoint with its thresholds, chosen on the validation partition.

    The cross-device model goes into the MLflow registry.
    """
    experiment, wanted = stage.experiment, stage.experiment.read_preset()

    def build(folder: Path) -> Metrics:
        embedder, card = load_checkpoint(checkpoint.file(CHECKPOINT))
        preset, sweep = calibrate(wanted, embeddings.table(), experiment.seed)
        save_checkpoint(folder / CHECKPOINT, embedder, replace(card, preset=preset))
        if not sweep.is_empty():
            sweep.write_parquet(folder / "calibration.parquet")
            plots.calibration(sweep, asdict(preset.thresholds), folder / "calibration.png")
        return {f"threshold.{name}": value for name, value in asdict(preset.thresholds).items()}

    settings = {"thresholds": asdict(wanted.thresholds), "clustering": asdict(wanted.clustering)}
    model = stage.keep(build, settings | {"seed": experiment.seed})
    if stage.scenario != CROSS_DEVICE:
        return model
    seen = embeddings.table().filter(pl.col("split") != "test").sort("content")

    def describe() -> dict[str, object]:
        sizes = {key: n for key, n in partition_sizes(seen).items() if not key.startswith("test")}
        val = seen.filter(split="val")
        ari = ari_of(Folder(experiment.root), model.file(CHECKPOINT), stage.device, val)
        tags = {"dataset": experiment.dataset, "experiment": experiment.key}
        return {**tags, **model.metrics, **sizes, "val_ari": round(ari, 1)}

    files = model.file(CHECKPOINT), seen.select("content", "camera", "split")
    lineage = model.version, model.mlflow_run
    version = register(Store.current(), experiment.model_name, *files, *lineage, describe)
    log.info("The model is registered as %s.", version.uri)
    stage.notes["model_uri"] = version.uri
    return model


@step(BENCHMARK, per="scenario")
def verification_pairs(stage: Stage, splits: Result) -> Result:
    """Up to 50,000 distinct pairs of test images, half of them from one camera."""
    seed = stage.experiment.seed

    def build(folder: Path) -> Metrics:
        pairs = verification.draw_pairs(splits.table().filter(split="test"), seed)
        pairs.write_parquet(folder / "verification_pairs.parquet")
        return {"pairs": pairs.height, "genuine": pairs.filter("genuine").height}

    return stage.keep(build, {"seed": seed, "max_pairs": verification.MAX_PAIRS})


@step(BENCHMARK, per="scenario")
def verification_metrics(
    stage: Stage, verification_pairs: Result, embeddings: Result, calibrated_model: Result
) -> Result:
    """Accuracy, precision, recall, F1 and ROC AUC on the test pairs: the paper's Table III."""
    threshold = calibrated_model.metrics["threshold.pair"]

    def build(folder: Path) -> Metrics:
        pairs = verification_pairs.table()
        scored = verification.score_pairs(pairs, embeddings.table())
        scored.write_parquet(folder / "scored_pairs.parquet")
        plots.verification(scored, threshold, folder / "verification.png")
        return verification.verification_scores(scored, threshold)

    return stage.keep(build, {"threshold": threshold})


@step(BENCHMARK, per="scenario")
def affinity_graph(stage: Stage, embeddings: Result, calibrated_model: Result) -> Result:
    """Edges from each image to its nearest neighbours, with and without the training images."""
    preset = read_card(calibrated_model.file(CHECKPOINT)).preset
    settings, seed = preset.clustering, stage.experiment.seed

    def build(folder: Path) -> Metrics:
        edges = methods.build_edges(methods.Trial.of(embeddings.table(), seed), preset)
        edges.write_parquet(folder / "affinity_graph.parquet")
        return {"edges": len(edges.filter(prior=False)), "prior_edges": len(edges.filter("prior"))}

    return stage.keep(build, {"neighbours": settings.neighbours, "edge_floor": settings.edge_floor})


@step(replace(BENCHMARK, by_method=True), "3", per="scenario", network=True)
def clusters(
    stage: Stage,
    embeddings: Result,
    calibrated_model: Result,
    affinity_graph: Result,
) -> Result:
    """The test images' groups by the paper's four methods, and by the preset's own."""
    preset = read_card(calibrated_model.file(CHECKPOINT)).preset

    def build(folder: Path) -> Metrics:
        trial = methods.Trial.of(embeddings.table(), stage.experiment.seed)
        source, model = Folder(stage.experiment.root), calibrated_model.file(CHECKPOINT)
        ours = partial(two_stage, source, model, stage.device)
        groups = methods.assign_groups(trial, affinity_graph.table(), preset, ours)
        groups.write_parquet(folder / "clusters.parquet")
        return {"groups": groups["group"].n_unique()}

    return stage.keep(build, asdict(preset.thresholds) | asdict(preset.clustering))


@step(BENCHMARK, per="scenario")
def cluster_metrics(stage: Stage, embeddings: Result, clusters: Result) -> Result:
    """Each method's scores against the true cameras: the paper's Tables IV and V."""

    def build(folder: Path) -> Metrics:
        trial = methods.Trial.of(embeddings.table(), stage.experiment.seed)
        scores = methods.score_methods(trial, clusters.table())
        scores.write_parquet(folder / "cluster_metrics.parquet")
        return {f"{method}/{metric}": value for method, metric, value in scores.iter_rows()}

    return stage.keep(build, {"seed": stage.experiment.seed})
