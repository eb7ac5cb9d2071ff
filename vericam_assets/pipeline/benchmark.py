"""The VeriCam benchmark, from a dataset labelled by camera to the paper's tables."""

import logging
from dataclasses import asdict, replace
from pathlib import Path

import dagster as dg
import polars as pl

from vericam_assets.datasets.catalogue import count_reasons, filter_catalogue
from vericam_assets.datasets.frame_tables import frames_of
from vericam_assets.datasets.home_cache import array_cache
from vericam_assets.datasets.protocols import CROSS_DEVICE
from vericam_assets.embedding.checkpoints import load_checkpoint, read_card, save_checkpoint
from vericam_assets.embedding.devices import choose_device
from vericam_assets.embedding.inference import Feeder
from vericam_assets.embedding.training import adopt, train
from vericam_assets.errors import VeriCamError
from vericam_assets.evaluation import methods, verification
from vericam_assets.evaluation.calibration import calibrate
from vericam_assets.evaluation.contest import validation_ari
from vericam_assets.evaluation.two_stage import TwoStage
from vericam_assets.files import content_digest, read_bytes
from vericam_assets.home import home
from vericam_assets.pipeline.resources import Compute
from vericam_assets.pipeline.stage import CHECKPOINT, Stage, benchmark_asset
from vericam_assets.pipeline.storage import Metrics, Result
from vericam_assets.reports import plots
from vericam_assets.splitting.benchmark import partition_sizes, protocol_split, seeded_split
from vericam_assets.tracking.registry import CAMERA_PACKAGING, register
from vericam_assets.tracking.store import Store

log = logging.getLogger(__name__)
Context = dg.AssetExecutionContext


@benchmark_asset("1", per_scenario=False)
def image_catalogue(context: Context) -> dg.Output[Result]:
    """Every image with its camera, its content digest, and any reason why it cannot be read."""
    stage = Stage(context)
    catalogue = stage.experiment.read_catalogue()

    def build(folder: Path) -> Metrics:
        catalogue.write_parquet(folder / "image_catalogue.parquet")
        return {"images": catalogue.height, "unreadable": catalogue["problem"].count()}

    return stage.keep(build, content=catalogue.rows())


@benchmark_asset("1", per_scenario=False)
def filtered_metadata(context: Context, image_catalogue: Result) -> dg.Output[Result]:
    """The readable, distinct images of cameras that have enough, and why the rest were dropped."""
    stage = Stage(context, image_catalogue)
    min_images = stage.experiment.min_images

    def build(folder: Path) -> Metrics:
        kept, dropped = filter_catalogue(image_catalogue.table("image_catalogue"), min_images)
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


@benchmark_asset("1")
def splits(
    context: Context, image_catalogue: Result, filtered_metadata: Result
) -> dg.Output[Result]:
    """Train, val and test: by camera in cross-device, and within each camera in intra-device."""
    stage = Stage(context, image_catalogue, filtered_metadata)
    experiment, scenario = stage.experiment, stage.scenario
    images = filtered_metadata.table("filtered_metadata")
    if protocol := experiment.read_protocols().get(scenario):
        assignment = protocol.assign(image_catalogue.table("image_catalogue"))
        table = protocol_split(images, scenario, assignment)
    else:
        table = seeded_split(images, scenario, experiment.seed, experiment.ledger(scenario))

    def build(folder: Path) -> Metrics:
        table.write_parquet(folder / "splits.parquet")
        return partition_sizes(table) | {"outside_protocol": images.height - table.height}

    settings = {"protocol": protocol.path.name} if protocol else {"seed": experiment.seed}
    return stage.keep(build, settings, content=(table.rows(), images.height))


@benchmark_asset("1")
def checkpoint(context: Context, compute: Compute, splits: Result) -> dg.Output[Result]:
    """A network trained to tell whether two images come from one camera, in safetensors."""
    stage = Stage(context, splits)
    job = stage.experiment.training_job(stage.scenario, splits.table("splits"))
    imported = stage.experiment.imported_checkpoints().get(stage.scenario)

    def build(folder: Path) -> Metrics:
        if imported:
            card = adopt(job, imported, folder / CHECKPOINT)
        else:
            card = train(job, folder / CHECKPOINT, home() / "resume", array_cache(), compute.device)
        plots.training_curves(card.curves, folder / "training.png")
        return {"steps": card.steps, "train_images": len(job.train)}

    # The recipe covers the training and validation images, so new test images train nothing.
    origin = content_digest(read_bytes(imported)) if imported else "trained here"
    frozen = job.preset.network.kind == "grid" and not imported
    return stage.keep(build, job.recipe, content=origin, by_precision=frozen)


@benchmark_asset("1")
def embeddings(
    context: Context, compute: Compute, splits: Result, checkpoint: Result
) -> dg.Output[Result]:
    """One unit vector for each image of the split."""
    stage = Stage(context, splits, checkpoint)

    def build(folder: Path) -> Metrics:
        table = splits.table("splits")
        log.info("Embedding %s images.", f"{table.height:,}")
        embedder, _ = load_checkpoint(checkpoint.file(CHECKPOINT))
        feeder = Feeder(embedder.to(choose_device(compute.device)), array_cache())
        vectors = feeder.embed(frames_of(stage.experiment.root, table), "Embedding")
        table.with_columns(embedding=pl.Series(vectors)).write_parquet(
            folder / "embeddings.parquet"
        )
        return {"dimensions": vectors.shape[1]}

    return stage.keep(build)


@benchmark_asset("1")
def calibrated_model(context: Context, checkpoint: Result, embeddings: Result) -> dg.Output[Result]:
    """The checkpoint with its thresholds, chosen on the validation partition.

    The cross-device model goes into the MLflow registry.
    """
    stage = Stage(context, checkpoint, embeddings)
    experiment, wanted = stage.experiment, stage.experiment.read_preset()

    def build(folder: Path) -> Metrics:
        embedder, card = load_checkpoint(checkpoint.file(CHECKPOINT))
        preset, sweep = calibrate(wanted, embeddings.table("embeddings"), experiment.seed)
        save_checkpoint(folder / CHECKPOINT, embedder, replace(card, preset=preset))
        if not sweep.is_empty():
            sweep.write_parquet(folder / "calibration.parquet")
            plots.calibration(sweep, asdict(preset.thresholds), folder / "calibration.png")
        return {f"threshold.{name}": value for name, value in asdict(preset.thresholds).items()}

    settings = {"thresholds": asdict(wanted.thresholds), "clustering": asdict(wanted.clustering)}
    output = stage.keep(build, settings | {"seed": experiment.seed})
    if stage.scenario != CROSS_DEVICE:
        return output
    model, name = output.value, experiment.model_name
    seen = embeddings.table("embeddings").filter(pl.col("split") != "test").sort("content")

    def describe() -> dict[str, str]:
        sizes = {key: n for key, n in partition_sizes(seen).items() if not key.startswith("test")}
        ari = validation_ari(experiment.root, seen, read_card(model.file(CHECKPOINT)).preset)
        tags = {"dataset": experiment.dataset, "experiment": experiment.key}
        return {
            k: str(v)
            for k, v in (tags | model.metrics | sizes | {"val_ari": round(ari, 1)}).items()
        }

    files = model.file(CHECKPOINT), seen.select("content", "camera", "split")
    version = register(
        Store.current(), name, CAMERA_PACKAGING, *files, model.version, model.mlflow_run, describe
    )
    log.info("The model is registered as models:/%s/%d.", name, version)
    return output.with_metadata({**output.metadata, "model_uri": f"models:/{name}/{version}"})


@benchmark_asset("1")
def verification_pairs(context: Context, splits: Result) -> dg.Output[Result]:
    """Up to 50,000 distinct pairs of test images, half of them from one camera."""
    stage = Stage(context, splits)
    seed = stage.experiment.seed

    def build(folder: Path) -> Metrics:
        pairs = verification.draw_pairs(splits.table("splits").filter(split="test"), seed)
        pairs.write_parquet(folder / "verification_pairs.parquet")
        return {"pairs": pairs.height, "genuine": pairs.filter("genuine").height}

    return stage.keep(build, {"seed": seed, "max_pairs": verification.MAX_PAIRS})


@benchmark_asset("1")
def verification_metrics(
    context: Context, verification_pairs: Result, embeddings: Result, calibrated_model: Result
) -> dg.Output[Result]:
    """Accuracy, precision, recall, F1 and ROC AUC on the test pairs: the paper's Table III."""
    stage = Stage(context, verification_pairs, embeddings, calibrated_model)
    threshold = calibrated_model.metrics["threshold.pair"]

    def build(folder: Path) -> Metrics:
        pairs = verification_pairs.table("verification_pairs")
        scored = verification.score_pairs(pairs, embeddings.table("embeddings"))
        scored.write_parquet(folder / "scored_pairs.parquet")
        plots.verification(scored, threshold, folder / "verification.png")
        return verification.verification_scores(scored, threshold)

    return stage.keep(build, {"threshold": threshold})


@benchmark_asset("1")
def affinity_graph(
    context: Context, embeddings: Result, calibrated_model: Result
) -> dg.Output[Result]:
    """Edges from each image to its nearest neighbours, with and without the training images."""
    stage = Stage(context, embeddings, calibrated_model)
    preset = read_card(calibrated_model.file(CHECKPOINT)).preset
    settings, seed = preset.clustering, stage.experiment.seed

    def build(folder: Path) -> Metrics:
        edges = methods.build_edges(methods.Trial.of(embeddings.table("embeddings"), seed), preset)
        edges.write_parquet(folder / "affinity_graph.parquet")
        return {"edges": len(edges.filter(prior=False)), "prior_edges": len(edges.filter("prior"))}

    return stage.keep(build, {"neighbours": settings.neighbours, "edge_floor": settings.edge_floor})


@benchmark_asset("2")
def clusters(
    context: Context,
    compute: Compute,
    embeddings: Result,
    calibrated_model: Result,
    affinity_graph: Result,
) -> dg.Output[Result]:
    """The test images' groups by the paper's four methods, and by the preset's own."""
    stage = Stage(context, embeddings, calibrated_model, affinity_graph)
    preset = read_card(calibrated_model.file(CHECKPOINT)).preset

    def build(folder: Path) -> Metrics:
        trial = methods.Trial.of(embeddings.table("embeddings"), stage.experiment.seed)
        edges = affinity_graph.table("affinity_graph")
        two_stage = TwoStage(stage.experiment.root, stage.scenario, compute.device)
        groups = methods.assign_groups(trial, edges, preset, two_stage)
        groups.write_parquet(folder / "clusters.parquet")
        return {"groups": groups["group"].n_unique()}

    return stage.keep(build, asdict(preset.thresholds) | asdict(preset.clustering))


@benchmark_asset("1")
def cluster_metrics(context: Context, embeddings: Result, clusters: Result) -> dg.Output[Result]:
    """Each method's scores against the true cameras: the paper's Tables IV and V."""
    stage = Stage(context, embeddings, clusters)

    def build(folder: Path) -> Metrics:
        trial = methods.Trial.of(embeddings.table("embeddings"), stage.experiment.seed)
        scores = methods.score_methods(trial, clusters.table("clusters"))
        scores.write_parquet(folder / "cluster_metrics.parquet")
        return {f"{method}/{metric}": value for method, metric, value in scores.iter_rows()}

    return stage.keep(build, {"seed": stage.experiment.seed})
