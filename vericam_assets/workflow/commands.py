"""`discover`, `split`, `audit` and corrections, for the commands and the Python functions alike."""

import logging
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import is_url
from vericam_assets.ledger.book import Ledger, now
from vericam_assets.ledger.folders import (
    REVISIONS,
    earlier_split,
    journal_of,
    read_earlier,
    results_folder,
)
from vericam_assets.ledger.lasting_split import RESPLIT
from vericam_assets.nn.choices import check_device
from vericam_assets.outputs import names
from vericam_assets.outputs.folder import Output, claim
from vericam_assets.outputs.record import facts_of
from vericam_assets.reports.lasting import write_results
from vericam_assets.sources.dataset import Dataset, PairedDataset, one_look, open_dataset
from vericam_assets.sources.locations import lasting_location
from vericam_assets.sources.paired import sides_of
from vericam_assets.splitting.audit import plan_of
from vericam_assets.splitting.exports import export_names, export_split, own_formats
from vericam_assets.splitting.exports.job import spelling_of
from vericam_assets.splitting.inputs import NONE, read_given_split
from vericam_assets.workflow.collections import Collection
from vericam_assets.workflow.discovery import JOBS, SplitOptions, optional_path
from vericam_assets.workflow.results import Result
from vericam_assets.workflow.steps import Stage

log = logging.getLogger(__name__)

_NOTHING_TO_COPY = "There is no export to copy the images into. Name one with --export."
# Runs one of JOBS with these options, and returns each step's result.
Runner = Callable[[str, Collection, Mapping[str, Any]], list[Result]]


def run_here(
    device: str, job: str, collection: Collection, options: Mapping[str, Any]
) -> list[Result]:
    """A runner without Dagster. It shares its stored results with the assets."""
    check_device(device)
    done: dict[str, Result] = {}
    for step in JOBS[job]:
        inputs = {name: done[name] for name in step.inputs}
        done[step.name] = Stage(step, collection.key, device).run(options, inputs)
    return list(done.values())


@one_look()
def run_command(
    runner: Runner,
    job: str,
    images: str,
    model: str | None,
    options: Mapping[str, Any],
    out: Path | None,
    extend: Path | None = None,
    export: Sequence[str] = (),
    copy: bool = False,
) -> list[Result]:
    """Every mistake that can show before the images are embedded shows then."""
    collection, earlier = Collection(images, model).register(), earlier_split(extend)
    if ({*export} - {NONE} or copy) and out is None:
        raise VeriCamError("Exports need a folder: give `out`.")
    dataset, wanted, exports = collection.opened(), names.DISCOVER, []
    by_folder = False
    if job == "audit":
        if isinstance(dataset, PairedDataset) and options["splits"]:
            raise VeriCamError("Give --splits or --against, not both.")
        if "protocol" in export:
            raise VeriCamError("A protocol lists whole cameras, so only `split` can export one.")
        plan = plan_of(read_given_split(dataset, optional_path(options["splits"])))
        dataset = dataset.pool if isinstance(dataset, PairedDataset) else dataset
        wanted, exports = names.AUDIT, export_names(export, plan)
        if {"yolo", "coco", "voc"} & {*export}:
            dataset.classes()
    elif job == "split":
        settings = (asked := SplitOptions(**options)).settings(earlier)
        export = [*export, *(own_formats(dataset) if out and NONE not in export else ())]
        if {"yolo", "coco", "voc"} & {*export} or not asked.balance:
            by_folder = bool(dataset.classes()["folder"].count()) and not asked.balance
        wanted, exports = names.SPLIT, export_names(export, settings.plan)
        options = {**options, "seed": settings.seed}
        asked.read_labels(dataset)
    if "masks" in export and not dataset.masks:
        raise VeriCamError(f"{dataset} has no masks to export.")
    if extend:
        wanted = names.extension(split=job == "split", carried_split=bool(earlier))
        folders = {"extend": str(results_folder(extend)), "out": out and str(out.resolve())}
        job, options = "extend", {**options, **folders, "split": job == "split"}
    if out is None:
        return runner(job, collection, options)
    sources = sides_of(images) or [images]
    inputs = [*sources, model, options.get("labels"), options.get("splits")]
    with claim(out, [*wanted, *exports], inputs, adds=job == "audit") as output:
        if job == "audit" and exports and "splits.csv" in output.ours:
            raise VeriCamError(
                f"{out} holds a split, and exports of its own. Choose another --out."
            )
        *_, last = done = runner(job, collection, options)
        if job == "audit":
            _publish_audit(output, last.folder, dataset, _spelling(sources[0]), export, copy)
        else:
            _publish(output, last.folder, images, extend, export, copy, by_folder)
    return done


def correct_results(out: Path, correction: Callable[[Ledger], Ledger]) -> Ledger:
    """Apply a correction to the output of `discover` or `split`, and write that again."""
    if results_folder(out).parent.name == REVISIONS:
        raise VeriCamError(f"{out} belongs to a watch that is not active here. Watch it again.")
    with claim(out, ()) as output, tempfile.TemporaryDirectory() as scratch:
        ledger = correction(read_earlier(out).revised(now()))
        gallery = not ledger.split or names.SPLIT_PAGE in output.ours
        output.require_free(names.extension(split=not gallery, carried_split=bool(ledger.split)))
        write_results(ledger, Path(scratch), output.folder, gallery=gallery)
        anew = RESPLIT in ledger.events.filter(revision=ledger.revision)["event"]
        _publish(output, Path(scratch), output.record.images or str(ledger.source), out, anew=anew)
        journal_of(output.folder).forget(ledger)
    return ledger


def _publish_audit(
    output: Output, source: Path, dataset: Dataset, spelt: str, export: Sequence[str], copy: bool
) -> None:
    def add(draft: Path) -> None:
        table = pl.read_parquet(source / names.CLEANED, glob=False)
        if table.is_empty() or ("split" in table.columns and {*table["split"]} == {"train"}):
            log.warning("Every held-out image leaks, so nothing is exported. Try `vericam split`.")
        else:
            export_split(dataset, table, kinds, draft, copy=copy, spelt=spelt)

    if not (kinds := sorted({*export} - {NONE})) and copy:
        log.warning(_NOTHING_TO_COPY)
    output.publish(source, add=add if kinds else None)


def _publish(
    output: Output,
    source: Path,
    images: str,
    extend: Path | None,
    export: Sequence[str] = (),
    copy: bool = False,
    by_folder: bool = False,
    anew: bool = False,
) -> None:
    """The folder's exports are written again if its split is carried on, or comes out the same.

    Classes that came `by_folder` go back into folders.
    """
    going_on = bool(extend and results_folder(extend) == output.folder)
    if not (split := facts_of(source).get("split")):
        # An extension without a split does not belong beside one, whatever its cameras.
        output.publish(source, going_on=going_on, ends_split=bool(extend))
        return
    kinds = {
        kind
        for name, entry in output.ours.items()
        if (kind := names.export_kind(name)) and (going_on or entry.about.get("split") == split)
    }
    earlier, spelt = output.record.images, _spelling(images)
    if not export and earlier and Path(earlier).resolve() == Path(spelt).resolve():
        spelt = earlier
    # An export that could be moved stays so.
    copy = copy or (bool(kinds) and output.record.copied)
    table = pl.read_parquet(source / "splits.parquet", glob=False)
    if table["split" if "split" in table.columns else "fold"].n_unique() < 3:
        kinds.discard("protocol")
    if NONE in export:
        kinds = set()
    elif by_folder and "class" in table.columns:
        kinds.add(names.IMAGEFOLDER)
    if not (kinds := (kinds | {*export}) - {NONE}) and copy:
        log.warning(_NOTHING_TO_COPY)

    def add(draft: Path) -> None:
        if kinds:
            dataset = open_dataset(lasting_location(spelt))
            export_split(dataset, table, sorted(kinds), draft, copy=copy, spelt=spelt)

    output.publish(source, add=add, images=spelt, copied=copy, going_on=going_on, anew=anew)


def _spelling(images: str) -> str:
    return (
        lasting_location(images) if is_url(images) else str(spelling_of(Path(images).expanduser()))
    )
