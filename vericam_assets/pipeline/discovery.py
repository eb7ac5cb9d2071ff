"""From a folder of images without labels to its cameras, a fair split and a leakage audit."""

import shutil
from dataclasses import asdict, astuple
from pathlib import Path

import dagster as dg
from pydantic import Field

from vericam_assets.datasets.frame_tables import frames_of
from vericam_assets.datasets.home_cache import array_cache
from vericam_assets.datasets.labels import Label
from vericam_assets.datasets.tables import table_digest
from vericam_assets.discovery import tables, transform
from vericam_assets.discovery.cameras import Survey, find_cameras, layout_graph
from vericam_assets.discovery.collection import distinct_images
from vericam_assets.files import LEDGER, absolute, digest
from vericam_assets.ledger.book import BUILT_IN, SplitSettings
from vericam_assets.ledger.extension import open_split_ledger
from vericam_assets.ledger.models import Named, load_model
from vericam_assets.ledger.splits import inherit_settings
from vericam_assets.ledger.storage import load_ledger
from vericam_assets.ledger.update import open_ledger
from vericam_assets.pipeline.resources import Compute
from vericam_assets.pipeline.stage import CHECKPOINT, Stage, collection_asset
from vericam_assets.pipeline.storage import Metrics, Result
from vericam_assets.reports import plots
from vericam_assets.reports.gallery import write_discovery
from vericam_assets.reports.leaks import write_audit, write_split
from vericam_assets.reports.results import write_ledger
from vericam_assets.splitting import fair
from vericam_assets.splitting.audit import audit_split
from vericam_assets.splitting.inputs import read_given_split, read_split_labels
from vericam_assets.splitting.leakage import Leak

Context = dg.AssetExecutionContext
_TRANSFORM, _NAME = "transform.safetensors", "name.txt"
_VECTORS, _GRAPH = "collection_embeddings.parquet", "collection_graph.parquet"


@collection_asset("1")
def collection_catalogue(context: Context) -> dg.Output[Result]:
    """Every image with its content digest, and the reason for any that is set aside."""
    stage = Stage(context)
    catalogue = stage.collection.read_catalogue()

    def build(folder: Path) -> Metrics:
        catalogue.write_parquet(folder / "collection_catalogue.parquet")
        return {"images": catalogue.height, "skipped": catalogue["problem"].count()}

    return stage.keep(build, content=table_digest(catalogue))


@collection_asset("4")
def collection_transform(
    context: Context, compute: Compute, collection_catalogue: Result
) -> dg.Output[Result]:
    """The built-in model's transform, fitted on a bounded sample, or else the model asked for."""
    stage = Stage(context, collection_catalogue)
    images = distinct_images(collection_catalogue.table("collection_catalogue"))
    frames = frames_of(stage.collection.root, images.head(transform.SAMPLE))
    named = stage.collection.named_model()

    def build(folder: Path) -> Metrics:
        if named:
            model = transform.trained_model(named.checkpoint)
            shutil.copyfile(named.checkpoint, folder / CHECKPOINT)
            (folder / _NAME).write_text(named.name, encoding="utf-8")
        else:
            model = transform.fit_built_in(frames, array_cache(), compute.device)
            (folder / _TRANSFORM).write_bytes(transform.to_bytes(model))
        (folder / "model.txt").write_text(model.description, encoding="utf-8")
        return {"resolution": model.resolution, "layout_dimensions": model.layout_dimensions}

    content = named.digest if named else [frame.content for frame in frames]
    return stage.keep(build, {"model": named.name if named else BUILT_IN}, content=content)


def _stored_model(model: Result) -> tuple[Named | None, bytes]:
    if (checkpoint := model.file(CHECKPOINT)).exists():
        return Named(model.file(_NAME).read_text(encoding="utf-8"), checkpoint), b""
    return None, model.file(_TRANSFORM).read_bytes()


@collection_asset("2")
def collection_embeddings(
    context: Context, compute: Compute, collection_catalogue: Result, collection_transform: Result
) -> dg.Output[Result]:
    """One unit vector for each distinct image."""
    stage = Stage(context, collection_catalogue, collection_transform)

    def build(folder: Path) -> Metrics:
        model = load_model(*_stored_model(collection_transform))
        images = distinct_images(collection_catalogue.table("collection_catalogue"))
        frames = frames_of(stage.collection.root, images)
        vectors = transform.embeddings(model, frames, array_cache(), compute.device)
        return {
            "dimensions": tables.write_embeddings(folder / _VECTORS, images["content"], vectors)
        }

    return stage.keep(build)


@collection_asset("1")
def collection_graph(
    context: Context, compute: Compute, collection_transform: Result, collection_embeddings: Result
) -> dg.Output[Result]:
    """Edges from each image to its nearest neighbours by layout."""
    stage = Stage(context, collection_transform, collection_embeddings)

    def build(folder: Path) -> Metrics:
        vectors = tables.read_embeddings(collection_embeddings.file(_VECTORS))
        graph = layout_graph(vectors, _grouping(collection_transform)[1], compute.device)
        tables.write_graph(folder / _GRAPH, graph)
        return {"edges": len(graph.weight)}

    return stage.keep(build)


@collection_asset("3")
def cameras(
    context: Context,
    compute: Compute,
    collection_catalogue: Result,
    collection_transform: Result,
    collection_embeddings: Result,
    collection_graph: Result,
) -> dg.Output[Result]:
    """Views found by Leiden, joined into cameras by their likeness and their local features."""
    inputs = (collection_catalogue, collection_transform, collection_embeddings, collection_graph)
    stage = Stage(context, *inputs)
    resolution, layout = _grouping(collection_transform)

    def build(folder: Path) -> Metrics:
        catalogue = collection_catalogue.table("collection_catalogue")
        vectors = tables.read_embeddings(collection_embeddings.file(_VECTORS))
        graph = tables.read_graph(collection_graph.file(_GRAPH), len(vectors))
        found, links = find_cameras(
            stage.collection.root, catalogue, vectors, graph, resolution, layout, compute.device
        )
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
        tables.read_embeddings(vectors.file(_VECTORS)),
        found.table("cameras"),
        found.table("links"),
    )


@collection_asset("4")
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
        write_ledger(open_ledger(survey, *_stored_model(collection_transform)), folder)
        skipped = survey.catalogue.height - survey.images.height
        return {
            "cameras": cameras.metrics["cameras"],
            "images": survey.images.height,
            "skipped": skipped,
        }

    return stage.keep(build, {"folder": stage.collection.dataset})


class SplitConfig(dg.Config):
    ratios: str | None = Field(None, description="train/val/test; by default 60/20/20.")
    folds: int | None = Field(None, description="Make this many folds instead.")
    seed: int | None = Field(None, ge=0, description="The same seed gives the same split.")
    labels: str | None = Field(None, description="A table of image and camera, for some or all.")
    balance: str | None = Field(None, description="A class column of the labels, or `folder`.")

    def settings(self, earlier: SplitSettings | None = None) -> SplitSettings:
        return inherit_settings(earlier, self.ratios, self.folds, self.seed)


def _chosen_split(config: SplitConfig, stage: Stage) -> tuple[SplitConfig, dict[str, Label]]:
    """With no option at all, as under "Materialize all", the split that was chosen stays chosen."""
    if not config.model_dump(exclude_none=True) and stage.earlier:
        if (noted := stage.earlier.settings) is None:
            ledger = load_ledger(stage.earlier.file(LEDGER))
            return SplitConfig(**asdict(ledger.split or SplitSettings())), ledger.given
        config = SplitConfig(**{name: noted[name] for name in SplitConfig.model_fields})
    labels = read_split_labels(stage.collection.root, optional_path(config.labels), config.balance)
    return config, labels


@collection_asset("3")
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
    config, labels = _chosen_split(config, stage)
    root, settings = stage.collection.root, config.settings()

    def build(folder: Path) -> Metrics:
        survey = _survey(stage, *inputs)
        split = fair.fair_split(survey, settings.plan, settings.seed, labels)
        write_split(survey, split, folder)
        model = _stored_model(collection_transform)
        write_ledger(open_split_ledger(survey, *model, split, settings, labels), folder)
        return _leak_metrics({split.title(name): leak for name, leak in split.leaks.items()})

    given = digest(sorted((image, *astuple(label)) for image, label in labels.items()))
    table = config.labels and absolute(config.labels)
    versions = {"folder": str(root), "labels_version": given}
    return stage.keep(
        build, config.model_dump() | {"seed": settings.seed, "labels": table} | versions
    )


class AuditConfig(dg.Config):
    splits: str | None = Field(
        None,
        description="A table of image and split, or empty for the train, val and test folders. By "
        "default, the same as last time.",
    )


@collection_asset("2", group="audit")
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
    noted = (stage.earlier and stage.earlier.settings) or {}
    table = optional_path(noted.get("splits") if config.splits is None else config.splits)
    given = read_given_split(root, table)

    def build(folder: Path) -> Metrics:
        survey = _survey(stage, *inputs)
        write_audit(survey, audit := audit_split(survey, given, from_folders=not table), folder)
        return _leak_metrics(audit.leaks)

    sources = {"folder": str(root), "splits": str(table or "")}
    return stage.keep(build, sources | {"split_version": table_digest(given)})


def optional_path(file: str | None) -> Path | None:
    return Path(absolute(file)) if file else None


def _leak_metrics(leaks: dict[str, Leak]) -> Metrics:
    estimates = {f"{name}/leak": leak.estimate for name, leak in leaks.items()}
    return estimates | {f"{name}/leak_upper": leak.upper for name, leak in leaks.items()}
