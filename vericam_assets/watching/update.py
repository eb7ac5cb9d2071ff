"""Bring a watch up to date: the ledger first, then the results, then MLflow.

Each step is whole or absent, and the next update takes up whichever are missing.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from vericam_assets.core.errors import UnreachableError, VeriCamError, command
from vericam_assets.core.files import LEDGER
from vericam_assets.core.home import file_memos
from vericam_assets.discovery.collection import catalogue_of, require_scenes
from vericam_assets.ledger.book import Ledger, SplitSettings, now
from vericam_assets.ledger.drift_and_leaks import run_checks
from vericam_assets.ledger.extension import extend
from vericam_assets.ledger.folders import CURRENT, read_stored, watch_journal
from vericam_assets.ledger.journal import taken_up
from vericam_assets.ledger.ledger_file import load_ledger, save_ledger
from vericam_assets.nn.model_kinds import EMBEDDER
from vericam_assets.reports.lasting import write_results
from vericam_assets.sources.dataset import Dataset, open_dataset
from vericam_assets.sources.locations import locate
from vericam_assets.splitting.exports import export_names, export_split
from vericam_assets.splitting.inputs import own_classes
from vericam_assets.tracking.models import resolve
from vericam_assets.tracking.runs import RunLink, log_progress
from vericam_assets.tracking.store import Store
from vericam_assets.watching.attempts import UPDATE, Attempts
from vericam_assets.watching.current import (
    Published,
    exports_in,
    note_exports,
    published,
    replace_current,
    restate,
)
from vericam_assets.watching.listing import Listing, list_folder
from vericam_assets.watching.registration import watch_labels
from vericam_assets.watching.status import emptied, model_stamp
from vericam_assets.watching.watches import Watch

log = logging.getLogger(__name__)

_NO_INPUTS = {"recipe": "", "model_stamp": "", "fingerprint": "", "listed": 0.0}


@dataclass(frozen=True)
class Outcome:
    ledger: Ledger
    published: Published
    changed: bool
    run: RunLink


def update_watch(
    key: str, device: str, *, refit: bool = False, wait: bool = False
) -> Outcome | None:
    """None while the folder has had no image. With `wait`, fresh files get time to settle."""
    with Attempts(Watch.load(key), UPDATE).attempt():
        return _update(Watch.load(key), device, refit, wait)


def _update(watch: Watch, device: str, refit: bool, wait: bool) -> Outcome | None:
    earlier = _load(watch)
    if not (seen := _catalogue(watch, earlier, wait)):
        return None
    listing, dataset, catalogue = seen
    # An alias is looked up once, so the whole update has one model however the alias moves.
    model, stamp = model_stamp(watch)
    named = resolve(model, EMBEDDER) if model else None
    split = SplitSettings(watch.ratios, watch.folds, watch.seed, watch.wait)
    given = earlier, dataset.source, catalogue, named, device
    labels, classes = watch_labels(watch, dataset), _classes(watch, dataset)
    ledger = extend(
        *given, split=split, labels=labels, classes=classes, mend=watch.mend, refit=refit
    )
    if ledger is not earlier:
        save_ledger(ledger, watch.folder / LEDGER)
    inputs = {
        "recipe": watch.recipe,
        "model_stamp": stamp,
        "fingerprint": listing.fingerprint,
        "listed": listing.started,
        "reported": True,
    }
    shown = _publish(watch, ledger, inputs, dataset)
    return Outcome(ledger, shown, ledger is not earlier, _track(watch, ledger, shown))


def correct_watch(watch: Watch, correction: Callable[[Ledger], Ledger]) -> Ledger:
    with Attempts(watch, UPDATE).turn():
        if not (earlier := _load(watch)).revision:
            raise VeriCamError(
                f"{watch.images} has no cameras yet. Run: {command('update', watch.images)}"
            )
        shown = published(watch)
        save_ledger(ledger := correction(earlier.revised(now())), watch.folder / LEDGER)
        # No inputs match those that are not known, so the sensor will update.
        known = shown and shown.revision == earlier.revision
        inputs = {name: getattr(shown, name) for name in _NO_INPUTS} if known else _NO_INPUTS
        _publish(watch, ledger, inputs | {"reported": False})
    return ledger


def _load(watch: Watch) -> Ledger:
    file, shown = watch.folder / LEDGER, published(watch)
    ledger = load_ledger(file) if file.exists() else Ledger(locate(watch.images)[0])
    if shown and shown.watch == watch.key and shown.revision > ledger.revision:
        # The home was restored from a backup. Going on from there would give out IDs again.
        log.warning("The results in %s are ahead of the home, so they are taken up.", watch.out)
        save_ledger(ledger := read_stored(Path(watch.out, CURRENT)), file)
    waiting = watch_journal(Path(watch.out)).read() if ledger.revision else []
    if (corrected := taken_up(ledger, waiting)) is not ledger:
        save_ledger(corrected, file)
    return corrected


def _catalogue(
    watch: Watch, earlier: Ledger, wait: bool
) -> tuple[Listing, Dataset, pl.DataFrame] | None:
    listing, dataset, settled, unsettled = list_folder(watch)
    if wait and unsettled:
        log.info("Giving %s new files %g s to settle.", f"{len(unsettled):,}", watch.settle)
        time.sleep(watch.settle)
        listing, dataset, settled, unsettled = list_folder(watch)
    if earlier.revision and not (settled or unsettled):
        raise VeriCamError(emptied(watch))
    # A filed image that was only touched stays. One that is being overwritten waits.
    touched = list(set(earlier.files["image"]).intersection(unsettled))
    if not (settled or touched):
        return None
    catalogue = catalogue_of(dataset, sorted(settled + touched), file_memos())
    halfway = pl.col("image").is_in(touched) & pl.col("content").is_null()
    return listing, dataset, require_scenes(dataset, catalogue.filter(~halfway))


def _classes(watch: Watch, dataset: Dataset) -> pl.DataFrame | None:
    """A bad annotation must not keep new images from being filed, unless it is to be exported."""
    try:
        return own_classes(dataset, watch.balance)
    except VeriCamError as error:
        if watch.export or isinstance(error, UnreachableError):
            raise
        log.warning("The classes stay as they were: %s", error)
        return None


def _publish(
    watch: Watch, ledger: Ledger, inputs: dict[str, Any], dataset: Dataset | None = None
) -> Published:
    assert ledger.model
    out = Path(watch.out, CURRENT)
    record = Published(
        watch=watch.key,
        revision=ledger.revision,
        time=ledger.time,
        model=ledger.model.name,
        images=ledger.usable.height,
        cameras=ledger.usable["camera"].n_unique(),
        skipped=ledger.files["problem"].count(),
        failed_checks={c.name: c.message for c in run_checks(ledger, out) if not c.passed},
        **inputs,
    )
    shown = published(watch)
    if shown and replace(shown, **inputs) == record:
        # Exports also depend on the annotations and on the watch's options.
        same = (shown.recipe, shown.fingerprint) == (record.recipe, record.fingerprint)
        if same or not (watch.export or exports_in(out)):
            restate(watch, record)
            return record

    def write(folder: Path) -> None:
        write_results(ledger, folder, out)
        if watch.export and ledger.split:
            note_exports(folder, export_names(watch.export, ledger.split.plan))
            table = pl.read_parquet(folder / "splits.parquet", glob=False)
            export_split(
                dataset or open_dataset(watch.images), table, watch.export, folder, copy=watch.copy
            )

    replace_current(watch, record, write)
    watch_journal(Path(watch.out)).forget(ledger)
    return record


def _track(watch: Watch, ledger: Ledger, shown: Published) -> RunLink:
    assert ledger.model
    counts = ledger.updates.filter(revision=ledger.revision).drop("revision", "time").sum()
    metrics = {
        **counts.row(0, named=True),
        **{name: getattr(shown, name) for name in ("images", "cameras", "skipped")},
        "failed_checks": len(shown.failed_checks),
    }
    params = {"model": ledger.model.name, "digest": ledger.model.digest, "folder": watch.images}
    return log_progress(Store.current(), watch.key, params, ledger.revision, metrics)
