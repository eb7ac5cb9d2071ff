"""From a folder of images without labels to its cameras, a fair split and a leakage audit."""

from dataclasses import astuple
from pathlib import Path

import dagster as dg
import polars as pl
from pydantic import Field

from vericam_assets.datasets.catalogue import frames_of
from vericam_assets.datasets.home_cache import array_cache
from vericam_assets.discovery import transform
from vericam_assets.discovery.cameras import Survey, find_cameras
from vericam_assets.discovery.collection import distinct_images
from vericam_assets.evaluation.embeddings import vectors_of
from vericam_assets.files import content_digest, digest, read_bytes
from vericam_assets.pipeline.records import absolute
from vericam_assets.pipeline.resources import Compute
from vericam_assets.pipeline.stage import CHECKPOINT, Stage, collection_asset
from vericam_assets.pipeline.storage import Metrics, Result
from vericam_assets.reports import plots
from vericam_assets.reports.gallery import write_discovery
from vericam_assets.reports.leaks import write_audit, write_split
from vericam_assets.splitting import fair
from vericam_assets.splitting.audit import audit_split
from vericam_assets.splitting.inputs import read_given_split, read_split_labels
from vericam_assets.splitting.leakage import Leak

Context = dg.AssetExecutionContext
_TRANSFORM = "transform.safetensors"


@collection_asset("1")
def collection_catalogue(context: Context) -> dg.Output[Result]:
    """Every image with its content digest, and the reason for any that is set aside."""
    stage = Stage(context)
    catalogue = stage.collection.read_catalogue()

    def build(folder: Path) -> Metrics:
        catalogue.write_parquet(folder / "collection_catalogue.parquet")
        return {"images": catalogue.height, "skipped": catalogue["problem"].count()}

    return stage.keep(build, content=catalogue.rows())


@collection_asset("1")
def collection_transform(
    context: Context, compute: Compute, collection_catalogue: Result
) -> dg.Output[Result]:
    """The built-in model's transform, fitted on a bounded sample, or else the model asked for."""
    stage = Stage(context, collection_catalogue)
    images = distinct_images(collection_catalogue.table("collection_catalogue"))
    frames = frames_of(stage.collection.root, images.head(transform.SAMPLE))
    checkpoint = stage.collection.checkpoint()
    given = read_bytes(checkpoint) if checkpoint else None

    def build(folder: Path) -> Metrics:
        if given and checkpoint:
            model = transform.trained_model(checkpoint)
            (folder / CHECKPOINT).write_bytes(given)
        else:
            model = transform.fit_built_in(frames, array_cache(), compute.device)
            transform.save_transform(model, folder / _TRANSFORM)
        (folder / "model.txt").write_text(model.description, encoding="utf-8")
        return {"resolution": model.resolution, "layout_dimensions": model.layout_dimensions}

    content = content_digest(given) if given else [frame.content for frame in frames]
    return stage.keep(build, {"model": stage.collection.model or "built-in"}, content=content)


@collection_asset("1")
def collection_embeddings(
    context: Context, compute: Compute, collection_catalogue: Result, collection_transform: Result
) -> dg.Output[Result]:
    """One unit vector for each distinct image."""
    stage = Stage(context, collection_catalogue, collection_transform)

    def build(folder: Path) -> Metrics:
        if (checkpoint := collection_transform.file(CHECKPOINT)).exists():
            model = transform.trained_model(checkpoint)
        else:
            model = transform.load_transform(collection_transform.file(_TRANSFORM))
        images = distinct_images(collection_catalogue.table("collection_catalogue"))
        frames = frames_of(stage.collection.root, images)
        vectors = transform.embed(model, frames, array_cache(), compute.device)
        table = images.select("content", embedding=pl.Series(vectors))
        table.write_parquet(folder / "collection_embeddings.parquet")
        return {"dimensions": vectors.shape[1]}

    return stage.keep(build)


@collection_asset("1")
def cameras(
    context: Context,
    collection_catalogue: Result,
    collection_transform: Result,
    collection_embeddings: Result,
) -> dg.Output[Result]:
    """Views found by Leiden, joined into cameras by their likeness and their local features."""
    stage = Stage(context, collection_catalogue, collection_transform, collection_embeddings)
    resolution, layout = _grouping(collection_transform)

    def build(folder: Path) -> Metrics:
        catalogue = collection_catalogue.table("collection_catalogue")
        vectors = vectors_of(collection_embeddings.table("collection_embeddings"))
        found, links = find_cameras(stage.collection.root, catalogue, vectors, resolution, layout)
        found.write_parquet(folder / "cameras.parquet")
        links.write_parquet(folder / "links.parquet")
        plots.camera_sizes(found, folder / "camera_sizes.png")
        return {"cameras": found["camera"].n_unique(), "views": found["view"].n_unique()}

    return stage.keep(build, {"resolution": resolution})


def _grouping(model: Result) -> tuple[float, int]:
    return model.metrics["resolution"], int(model.metrics["layout_dimensions"])


def _survey(
    stage: Stage, catalogue: Result, model: Result, vectors: Result, found: Result
) -> Survey:
    return Survey(
        stage.collection.root,
        model.file("model.txt").read_text(encoding="utf-8"),
        *_grouping(model),
        catalogue.table("collection_catalogue"),
        vectors_of(vectors.table("collection_embeddings")),
        found.table("cameras"),
        found.table("links"),
    )


@collection_asset("1")
def camera_gallery(
    context: Context,
    collection_catalogue: Result,
    collection_transform: Result,
    collection_embeddings: Result,
    cameras: Result,
) -> dg.Output[Result]:
    """cameras.csv, skipped.csv, and a page that shows each camera."""
    inputs = (collection_catalogue, collection_transform, collection_embeddings, cameras)
    stage = Stage(context, *inputs)

    def build(folder: Path) -> Metrics:
        write_discovery(survey := _survey(stage, *inputs), folder)
        skipped = survey.catalogue.height - survey.images.height
        return {
            "cameras": cameras.metrics["cameras"],
            "images": survey.images.height,
            "skipped": skipped,
        }

    return stage.keep(build, {"folder": stage.collection.root.name})


class SplitConfig(dg.Config):
    ratios: str | None = Field(None, description="train/val/test; by default 60/20/20.")
    folds: int | None = Field(None, description="Make this many folds instead.")
    seed: int = Field(0, ge=0, description="The same seed gives the same split.")
    labels: str | None = Field(None, description="A table of image and camera, for some or all.")
    balance: str | None = Field(None, description="A class column of the labels, or `folder`.")


@collection_asset("1")
def fair_split(
    context: Context,
    config: SplitConfig,
    collection_catalogue: Result,
    collection_transform: Result,
    collection_embeddings: Result,
    cameras: Result,
) -> dg.Output[Result]:
    """A split that keeps cameras whole, with the leak that probably remains."""
    inputs = (collection_catalogue, collection_transform, collection_embeddings, cameras)
    stage = Stage(context, *inputs)
    root, plan = stage.collection.root, fair.SplitPlan.parse(config.ratios, config.folds)
    labels = read_split_labels(root, _path(config.labels), config.balance)

    def build(folder: Path) -> Metrics:
        survey = _survey(stage, *inputs)
        split = fair.fair_split(survey, plan, config.seed, labels)
        write_split(survey, split, folder)
        return _leak_metrics({split.title(name): leak for name, leak in split.leaks.items()})

    given = digest(sorted((image, *astuple(label)) for image, label in labels.items()))
    return stage.keep(build, config.model_dump() | {"folder": root.name, "labels_version": given})


class AuditConfig(dg.Config):
    splits: str | None = Field(
        None, description="A table of image and split. Without it, train/val/test folders count."
    )


@collection_asset("1", group="audit")
def leakage_audit(
    context: Context,
    config: AuditConfig,
    collection_catalogue: Result,
    collection_transform: Result,
    collection_embeddings: Result,
    cameras: Result,
) -> dg.Output[Result]:
    """The share of an existing split's test images whose camera is also in train."""
    inputs = (collection_catalogue, collection_transform, collection_embeddings, cameras)
    stage = Stage(context, *inputs)
    root = stage.collection.root
    given = read_given_split(root, _path(config.splits))

    def build(folder: Path) -> Metrics:
        survey = _survey(stage, *inputs)
        write_audit(survey, audit := audit_split(survey, given), folder)
        return _leak_metrics(audit.leaks)

    return stage.keep(build, {"folder": root.name, "split_version": digest(given.rows())})


def _path(file: str | None) -> Path | None:
    return Path(absolute(file)) if file else None


def _leak_metrics(leaks: dict[str, Leak]) -> Metrics:
    estimates = {f"{name}/leak": leak.estimate for name, leak in leaks.items()}
    return estimates | {f"{name}/leak_upper": leak.upper for name, leak in leaks.items()}
