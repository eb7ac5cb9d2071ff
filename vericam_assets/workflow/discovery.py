"""From a folder of images without labels to its cameras, a fair split and a leakage audit."""

from dataclasses import asdict, astuple, replace
from pathlib import Path

import polars as pl
from pydantic import BaseModel, Field

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import LEDGER, absolute, digest, file_digest
from vericam_assets.discovery.cameras import layouts_of
from vericam_assets.discovery.collection import distinct_images
from vericam_assets.discovery.likeness import SHORT_LENGTH
from vericam_assets.discovery.vector_files import write_embeddings
from vericam_assets.ledger.book import Ledger, SplitSettings
from vericam_assets.ledger.extension import extend
from vericam_assets.ledger.folders import earlier_split, journal_of, read_earlier, results_folder
from vericam_assets.ledger.graph_table import graph_table
from vericam_assets.ledger.grouping import views_of, weigh_links
from vericam_assets.ledger.lasting_split import adopt_split, inherit_settings
from vericam_assets.ledger.ledger_file import load_ledger, save_ledger
from vericam_assets.ledger.update import (
    close_revision,
    find_views,
    name_cameras,
    open_revision,
    update_ledger,
)
from vericam_assets.nn.model_kinds import BUILT_IN
from vericam_assets.reports.lasting import write_results
from vericam_assets.reports.leaks import leak_metrics, write_audit
from vericam_assets.sources.dataset import CLASSES, Dataset
from vericam_assets.sources.frame_tables import frames_of
from vericam_assets.sources.labels import Label
from vericam_assets.sources.tables import table_digest
from vericam_assets.splitting import fair
from vericam_assets.splitting.audit import audit_split
from vericam_assets.splitting.inputs import NONE, own_classes, read_given_split, read_split_labels
from vericam_assets.workflow.results import Metrics, Result
from vericam_assets.workflow.steps import Group, Stage, step

DISCOVERY = Group("discovery", "source_images", "collection", by_method=True)
# A ledger whose images are in views, and not yet in cameras.
_VIEWS = "views.zip"


@step(DISCOVERY, "3")
def collection_catalogue(stage: Stage) -> Result:
    """Every image with its content digest, and the reason for any that is set aside."""
    catalogue = stage.collection.read_catalogue()

    def build(folder: Path) -> Metrics:
        catalogue.write_parquet(folder / "collection_catalogue.parquet")
        return {"images": catalogue.height, "skipped": catalogue["problem"].count()}

    return stage.keep(build, content=table_digest(catalogue))


@step(DISCOVERY, "6", network=True)
def collection_transform(stage: Stage, collection_catalogue: Result) -> Result:
    """Frames grouped into views by their edges, and the network's embeddings of a few of each."""
    source, named = stage.collection.opened().source, stage.collection.named_model()

    def build(folder: Path) -> Metrics:
        opened = open_revision(Ledger(source), source, collection_catalogue.table(), None)
        ledger, embedded = find_views(opened, named, stage.device)
        save_ledger(ledger, folder / _VIEWS)
        return {"views": ledger.exemplars["view"].n_unique(), "keyframes": embedded}

    model = {"model": named.name if named else BUILT_IN, "model_version": named and named.digest}
    return stage.keep(build, model | {"folder": stage.collection.dataset})


def _views_in(collection_transform: Result) -> Ledger:
    if not (file := collection_transform.file(_VIEWS)).exists():
        raise VeriCamError("collection_transform is from an earlier VeriCam. Materialise it again.")
    return load_ledger(file)


@step(DISCOVERY, "3")
def collection_embeddings(stage: Stage, collection_catalogue: Result) -> Result:
    """One unit vector for each distinct image: the short form of its edge signature."""

    def build(folder: Path) -> Metrics:
        images = distinct_images(collection_catalogue.table())
        layouts = layouts_of(frames_of(stage.collection.opened().source, images))
        write_embeddings(folder / "collection_embeddings.parquet", images["content"], layouts)
        return {"dimensions": SHORT_LENGTH}

    return stage.keep(build)


@step(DISCOVERY, "2")
def collection_graph(stage: Stage, collection_transform: Result) -> Result:
    """Each image linked to its view, and each view to those that may be the same camera."""

    def build(folder: Path) -> Metrics:
        ledger = _views_in(collection_transform)
        links = weigh_links(ledger, views_of(ledger))
        links.write_parquet(folder / "links.parquet")
        (graph := graph_table(ledger, links)).write_parquet(folder / "collection_graph.parquet")
        return {"edges": graph.height}

    return stage.keep(build)


@step(DISCOVERY, "5")
def cameras(stage: Stage, collection_transform: Result, collection_graph: Result) -> Result:
    """Views joined into cameras by their edges and their appearance."""

    def build(folder: Path) -> Metrics:
        from vericam_assets.reports import plots

        viewed = replace(_views_in(collection_transform), links=collection_graph.table("links"))
        empty, embedded = Ledger(viewed.source), int(collection_transform.metrics["keyframes"])
        ledger = close_revision(empty, name_cameras(empty, viewed), embedded)
        save_ledger(ledger, folder / LEDGER)
        (found := ledger.result().found.drop("row", "pinned")).write_parquet(
            folder / "cameras.parquet"
        )
        plots.camera_sizes(found, folder / "camera_sizes.png")
        return {"cameras": found["camera"].n_unique(), "views": found["view"].n_unique()}

    return stage.keep(build)


@step(DISCOVERY, "5")
def camera_gallery(stage: Stage, cameras: Result) -> Result:
    """cameras.csv, skipped.csv, and a page that shows each camera."""
    return stage.keep(
        lambda folder: write_results(load_ledger(cameras.file(LEDGER)), folder, first=True)
    )


class SplitOptions(BaseModel):
    ratios: str | None = Field(None, description="train/val/test; by default 60/20/20.")
    folds: int | None = Field(None, description="Make this many folds instead.")
    seed: int | None = Field(None, ge=0, description="The same seed gives the same split.")
    labels: str | None = Field(None, description="A table of image and camera, for some or all.")
    balance: str | None = Field(
        None, description="A class column of the labels, `folder` or `none`."
    )
    keep_together: str | None = Field(None, description="A column of the labels, such as a site.")
    wait: bool | None = Field(None, description="In later updates, let doubtful new cameras wait.")

    def settings(self, earlier: SplitSettings | None = None) -> SplitSettings:
        return inherit_settings(earlier, self.ratios, self.folds, self.seed, self.wait)

    def read_labels(self, dataset: Dataset) -> dict[str, Label]:
        file = optional_path(self.labels)
        return read_split_labels(dataset, file, self.balance, self.keep_together)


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
    return options, options.read_labels(stage.collection.opened())


@step(DISCOVERY, "5")
def fair_split(stage: Stage, options: SplitOptions, cameras: Result) -> Result:
    """A split that keeps cameras whole, with the leak that probably remains."""
    options, labels = _chosen_split(stage, options)
    settings, classes = options.settings(), own_classes(stage.collection.opened(), options.balance)
    stage.notes["ratios"] = "/".join(
        f"{100 * share:.3g}" for share in settings.plan.shares.values()
    )

    def build(folder: Path) -> Metrics:
        ledger = load_ledger(cameras.file(LEDGER)).with_labels(labels)
        if ledger.labels["camera"].count():
            # Labels pin their images, and so are part of the update.
            given = Ledger(ledger.source, links=ledger.links), ledger.source, ledger.files
            named = stage.collection.named_model()
            ledger = update_ledger(*given, named, time=None, device=stage.device, labels=labels)
        ledger = replace(ledger, classes=classes)
        images = fair.place_afresh(ledger.result(), settings.plan, settings.seed, labels)
        placed = adopt_split(ledger, settings, images.select("image", settings.plan.column))
        return write_results(placed, folder, first=True, gallery=False)

    noted = {"seed": settings.seed, "labels": options.labels and absolute(options.labels)}
    versions = {"labels_version": _labels_version(labels), "classes_version": table_digest(classes)}
    return stage.keep(build, options.model_dump() | noted | versions)


class AuditOptions(BaseModel):
    splits: str | None = Field(
        None,
        description="A table of image and split, or '' for the folders. By default, as last time.",
    )


@step(replace(DISCOVERY, name="audit"), "5")
def leakage_audit(stage: Stage, options: AuditOptions, cameras: Result) -> Result:
    """The share of an existing split's test images whose camera is also in train."""
    noted = (stage.earlier and stage.earlier.settings) or {}
    table = optional_path(noted.get("splits") if options.splits is None else options.splits)
    given = read_given_split(stage.collection.opened(), table)

    def build(folder: Path) -> Metrics:
        found = load_ledger(cameras.file(LEDGER)).result()
        write_audit(found, audit := audit_split(found, given, from_folders=not table), folder)
        return leak_metrics(audit.leaks)

    return stage.keep(build, {"splits": str(table or ""), "split_version": table_digest(given)})


class ExtendOptions(SplitOptions):
    extend: str = Field(description="The results of an earlier discover, split or watch.")
    split: bool = Field(False, description="Write what `split` does, with the options here.")
    out: str | None = Field(None, description="Where the results will go, for the pages' advice.")


@step(replace(DISCOVERY, name="extension"), "4", network=True)
def extended_results(stage: Stage, options: ExtendOptions, collection_catalogue: Result) -> Result:
    """Earlier results with the new images filed, under the same camera IDs and splits."""
    dataset, named = stage.collection.opened(), stage.collection.named_model()
    earlier = results_folder(Path(absolute(options.extend)))
    relabelled = options.labels or options.balance not in (None, NONE)
    labels = options.read_labels(dataset) if relabelled else None
    splitting = options.split or earlier_split(earlier)
    classes = own_classes(dataset, options.balance) if splitting else pl.DataFrame(schema=CLASSES)

    def build(folder: Path) -> Metrics:
        before, catalogue = read_earlier(earlier), collection_catalogue.table()
        split = options.settings(before.split) if options.split else None
        ledger = extend(
            before,
            dataset.source,
            catalogue,
            named,
            stage.device,
            split=split,
            labels=labels,
            classes=classes,
        )
        embedded = ledger.updates["embedded"][len(before.updates) :].sum()
        figures = write_results(ledger, folder, optional_path(options.out), gallery=not split)
        return figures | {"embedded": float(embedded)}

    waiting = [correction.id for correction in journal_of(earlier).read()]
    files = [earlier / name for name in (LEDGER, "splits.parquet") if (earlier / name).exists()]
    versions = {
        "folder": stage.collection.dataset,
        "classes_version": table_digest(classes),
        "earlier_version": digest([file_digest(file) for file in files], waiting),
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
