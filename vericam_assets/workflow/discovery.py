"""From a folder of images without labels to its cameras, a fair split and a leakage audit."""

import shutil
from dataclasses import asdict, astuple, replace
from pathlib import Path

from pydantic import BaseModel, Field

from vericam_assets.clustering.graph import Vectors
from vericam_assets.core.files import (
    LEDGER,
    absolute,
    digest,
    file_digest,
    read_record,
    write_record,
)
from vericam_assets.core.home_cache import array_cache
from vericam_assets.discovery import transform, vector_files
from vericam_assets.discovery.cameras import layout_graph
from vericam_assets.discovery.collection import distinct_images
from vericam_assets.discovery.views import layouts
from vericam_assets.ledger.book import Ledger, ModelNote, SplitSettings
from vericam_assets.ledger.extension import extend
from vericam_assets.ledger.folders import read_earlier, results_folder
from vericam_assets.ledger.lasting_split import adopt_split, inherit_settings
from vericam_assets.ledger.ledger_file import load_ledger, save_ledger
from vericam_assets.ledger.model_changes import choose_model, load_model
from vericam_assets.ledger.update import Embedded, update_ledger
from vericam_assets.nn.checkpoints import CHECKPOINT, Named
from vericam_assets.nn.model_kinds import BUILT_IN
from vericam_assets.parameters import METHOD
from vericam_assets.reports import plots
from vericam_assets.reports.lasting import write_results
from vericam_assets.reports.leaks import leak_metrics, write_audit
from vericam_assets.sources.frame_tables import frames_of
from vericam_assets.sources.labels import Label
from vericam_assets.sources.source import Folder
from vericam_assets.sources.tables import table_digest
from vericam_assets.splitting import fair
from vericam_assets.splitting.audit import audit_split
from vericam_assets.splitting.inputs import read_given_split, read_split_labels
from vericam_assets.workflow.results import Metrics, Result
from vericam_assets.workflow.steps import Group, Stage, step

DISCOVERY = Group("discovery", "source_images", "collection", by_method=True)
_TRANSFORM, _MODEL = "transform.safetensors", "model.json"
_VECTORS, _GRAPH = "collection_embeddings.parquet", "collection_graph.parquet"


@step(DISCOVERY)
def collection_catalogue(stage: Stage) -> Result:
    """Every image with its content digest, and the reason for any that is set aside."""
    catalogue = stage.collection.read_catalogue()

    def build(folder: Path) -> Metrics:
        catalogue.write_parquet(folder / "collection_catalogue.parquet")
        return {"images": catalogue.height, "skipped": catalogue["problem"].count()}

    return stage.keep(build, content=table_digest(catalogue))


@step(DISCOVERY, "4", network=True)
def collection_transform(stage: Stage, collection_catalogue: Result) -> Result:
    """The built-in model's transform, fitted on a bounded sample, or else the model asked for."""
    images = distinct_images(collection_catalogue.table()).head(METHOD.built_in.sample)
    named = stage.collection.named_model()

    def build(folder: Path) -> Metrics:
        sample = frames_of(Folder(stage.collection.root), images)
        _, note, stored = choose_model(named, sample, stage.device)
        if named:
            shutil.copyfile(named.checkpoint, folder / CHECKPOINT)
        (folder / _TRANSFORM).write_bytes(stored)
        write_record(folder / _MODEL, 1, {"model": asdict(note)})
        return {"resolution": note.resolution, "layout_dimensions": note.layout_dimensions}

    content = named.digest if named else images["content"].to_list()
    return stage.keep(build, {"model": named.name if named else BUILT_IN}, content=content)


@step(DISCOVERY, "2", network=True)
def collection_embeddings(
    stage: Stage, collection_catalogue: Result, collection_transform: Result
) -> Result:
    """One unit vector for each distinct image."""

    def build(folder: Path) -> Metrics:
        checkpoint, stored = map(collection_transform.file, (CHECKPOINT, _TRANSFORM))
        model = load_model(
            Named("", checkpoint) if checkpoint.exists() else None, stored.read_bytes()
        )
        images = distinct_images(collection_catalogue.table())
        frames = frames_of(Folder(stage.collection.root), images)
        vectors = transform.embeddings(model, frames, array_cache(), stage.device)
        width = vector_files.write_embeddings(folder / _VECTORS, images["content"], vectors)
        return {"dimensions": width}

    return stage.keep(build)


def vectors_in(collection_embeddings: Result) -> Vectors:
    return vector_files.read_embeddings(collection_embeddings.file(_VECTORS))


@step(DISCOVERY)
def collection_graph(
    stage: Stage, collection_transform: Result, collection_embeddings: Result
) -> Result:
    """Edges from each image to its nearest neighbours by layout."""

    def build(folder: Path) -> Metrics:
        width = int(collection_transform.metrics["layout_dimensions"])
        graph = layout_graph(layouts(vectors_in(collection_embeddings), width), stage.device)
        vector_files.write_graph(folder / _GRAPH, graph)
        return {"edges": len(graph.weight)}

    return stage.keep(build)


def _filed(stage: Stage, empty: Ledger, labels: dict[str, Label] | None = None) -> Ledger:
    """The first update of a ledger, from the stage's first four inputs."""
    catalogue, model, embeddings, edges = stage.inputs[:4]
    note, vectors = ModelNote(**read_record(model.file(_MODEL), 1)["model"]), vectors_in(embeddings)
    graph = vector_files.read_graph(edges.file(_GRAPH), len(vectors))
    ready = Embedded(note, model.file(_TRANSFORM).read_bytes(), vectors, graph)
    given = empty.source, catalogue.table(), None
    return update_ledger(empty, *given, time=None, device=stage.device, labels=labels, ready=ready)


@step(DISCOVERY, "4")
def cameras(
    stage: Stage,
    collection_catalogue: Result,
    collection_transform: Result,
    collection_embeddings: Result,
    collection_graph: Result,
) -> Result:
    """Views found by Leiden, joined into cameras by their likeness and their local features."""

    def build(folder: Path) -> Metrics:
        save_ledger(ledger := _filed(stage, Ledger(Folder(stage.collection.root))), folder / LEDGER)
        (found := ledger.result().found.drop("row")).write_parquet(folder / "cameras.parquet")
        plots.camera_sizes(found, folder / "camera_sizes.png")
        return {"cameras": found["camera"].n_unique(), "views": found["view"].n_unique()}

    return stage.keep(build, {"folder": stage.collection.dataset})


@step(DISCOVERY, "4")
def camera_gallery(stage: Stage, collection_embeddings: Result, cameras: Result) -> Result:
    """cameras.csv, skipped.csv, and a page that shows each camera."""

    def build(folder: Path) -> Metrics:
        ledger = load_ledger(cameras.file(LEDGER))
        return write_results(ledger, folder, vectors=vectors_in(collection_embeddings))

    return stage.keep(build)


class SplitOptions(BaseModel):
    ratios: str | None = Field(None, description="train/val/test; by default 60/20/20.")
    folds: int | None = Field(None, description="Make this many folds instead.")
    seed: int | None = Field(None, ge=0, description="The same seed gives the same split.")
    labels: str | None = Field(None, description="A table of image and camera, for some or all.")
    balance: str | None = Field(None, description="A class column of the labels, or `folder`.")

    def settings(self, earlier: SplitSettings | None = None) -> SplitSettings:
        return inherit_settings(earlier, self.ratios, self.folds, self.seed)

    def read_labels(self, root: Path) -> dict[str, Label]:
        return read_split_labels(root, optional_path(self.labels), self.balance)


def optional_path(file: str | None) -> Path | None:
    return Path(absolute(file)) if file else None


def _labels_version(labels: dict[str, Label] | None) -> str:
    return digest(sorted((image, *astuple(label)) for image, label in (labels or {}).items()))


def _chosen_split(stage: Stage, options: SplitOptions) -> tuple[SplitOptions, dict[str, Label]]:
    """With no option at all, as under "Materialize all", the split that was chosen stays chosen."""
    if not options.model_dump(exclude_none=True) and stage.earlier:
        if (noted := stage.earlier.settings) is None:
            ledger = load_ledger(stage.earlier.file(LEDGER))
            return SplitOptions(**asdict(ledger.split or SplitSettings())), ledger.given
        options = SplitOptions(**noted)
    return options, options.read_labels(stage.collection.root)


@step(DISCOVERY, "3")
def fair_split(
    stage: Stage,
    options: SplitOptions,
    collection_catalogue: Result,
    collection_transform: Result,
    collection_embeddings: Result,
    collection_graph: Result,
    cameras: Result,
) -> Result:
    """A split that keeps cameras whole, with the leak that probably remains."""
    options, labels = _chosen_split(stage, options)
    settings = options.settings()
    stage.notes["ratios"] = "/".join(
        f"{100 * share:.3g}" for share in settings.plan.shares.values()
    )

    def build(folder: Path) -> Metrics:
        ledger = load_ledger(cameras.file(LEDGER)).with_labels(labels)
        if ledger.labels["camera"].count():
            # Labels pin their images, and so are part of the update. No view is matched again.
            ledger = _filed(stage, Ledger(ledger.source, links=ledger.links), labels)
        vectors = vectors_in(collection_embeddings)
        split = fair.fair_split(ledger.result(vectors), settings.plan, settings.seed, labels)
        placed = adopt_split(ledger, settings, split.table)
        return write_results(placed, folder, vectors=vectors, gallery=False)

    noted = {"seed": settings.seed, "labels": options.labels and absolute(options.labels)}
    return stage.keep(
        build, options.model_dump() | noted | {"labels_version": _labels_version(labels)}
    )


class AuditOptions(BaseModel):
    splits: str | None = Field(
        None,
        description="A table of image and split, or '' for the folders. By default, as last time.",
    )


@step(replace(DISCOVERY, name="audit"), "2")
def leakage_audit(
    stage: Stage, options: AuditOptions, collection_embeddings: Result, cameras: Result
) -> Result:
    """The share of an existing split's test images whose camera is also in train."""
    noted = (stage.earlier and stage.earlier.settings) or {}
    table = optional_path(noted.get("splits") if options.splits is None else options.splits)
    given = read_given_split(stage.collection.root, table)

    def build(folder: Path) -> Metrics:
        found = load_ledger(cameras.file(LEDGER)).result(vectors_in(collection_embeddings))
        write_audit(found, audit := audit_split(found, given, from_folders=not table), folder)
        return leak_metrics(audit.leaks)

    return stage.keep(build, {"splits": str(table or ""), "split_version": table_digest(given)})


class ExtendOptions(SplitOptions):
    extend: str = Field(description="The results of an earlier discover, split or watch.")
    split: bool = Field(False, description="Write what `split` does, with the options here.")
    out: str | None = Field(None, description="Where the results will go, for the pages' advice.")


@step(replace(DISCOVERY, name="extension"), "2", network=True)
def extended_results(stage: Stage, options: ExtendOptions, collection_catalogue: Result) -> Result:
    """Earlier results with the new images filed, under the same camera IDs and splits."""
    root, named = stage.collection.root, stage.collection.named_model()
    earlier = results_folder(Path(absolute(options.extend)))
    labels = options.read_labels(root) if options.labels or options.balance else None

    def build(folder: Path) -> Metrics:
        before, catalogue = read_earlier(earlier), collection_catalogue.table()
        split = options.settings(before.split) if options.split else None
        ledger = extend(
            before, Folder(root), catalogue, named, stage.device, split=split, labels=labels
        )
        embedded = ledger.updates["embedded"][len(before.updates) :].sum()
        figures = write_results(ledger, folder, optional_path(options.out), gallery=not split)
        return figures | {"embedded": float(embedded)}

    files = [earlier / name for name in (LEDGER, "splits.parquet") if (earlier / name).exists()]
    versions = {
        "folder": str(root),
        "earlier_version": digest([file_digest(file) for file in files]),
        "model": named and [named.name, named.digest],
        "labels_version": _labels_version(labels),
    }
    return stage.keep(build, options.model_dump() | versions)


_FINDING = [
    collection_catalogue,
    collection_transform,
    collection_embeddings,
    collection_graph,
    cameras,
]
# Each command's steps, in order. Its options are for the last.
JOBS = {
    "discover": [*_FINDING, camera_gallery],
    "split": [*_FINDING, fair_split],
    "audit": [*_FINDING, leakage_audit],
    "extend": [collection_catalogue, extended_results],
}
