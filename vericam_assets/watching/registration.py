"""Add a watch or change one, refusing now what would otherwise fail unattended."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from vericam_assets.core.errors import VeriCamError, command
from vericam_assets.core.files import LEDGER, absolute, is_url
from vericam_assets.core.locks import taking_turns
from vericam_assets.discovery.network import note_of
from vericam_assets.ledger.book import Ledger, SplitSettings
from vericam_assets.ledger.folders import CURRENT, read_earlier
from vericam_assets.ledger.lasting_split import inherit_settings
from vericam_assets.ledger.ledger_file import read_summary, save_ledger
from vericam_assets.nn.model_kinds import EMBEDDER, lasting_model
from vericam_assets.sources.dataset import Dataset, open_dataset
from vericam_assets.sources.labels import Label
from vericam_assets.sources.locations import lasting_location
from vericam_assets.splitting.exports import export_names
from vericam_assets.splitting.inputs import FOLDER, NONE, read_split_labels
from vericam_assets.tracking.models import resolve
from vericam_assets.watching.current import prepare, published
from vericam_assets.watching.watches import Watch, active_watches, watch_keys, watches_folder


def register(images: str, changes: Mapping[str, Any], extend: str | None = None) -> Watch:
    """`changes` are fields of Watch. Those left out keep their earlier values, or the defaults."""
    watch = Watch(lasting_location(images), absolute("out"))
    with taking_turns(watches_folder() / "watches.lock", "another `vericam watch`"):
        if watch.key in watch_keys():
            watch = Watch.load(watch.key)
        if changes.keys() & {"ratios", "folds"}:
            watch = replace(watch, ratios=None, folds=None)
        watch = replace(watch, **changes, active=True)
        watch = replace(watch, out=absolute(watch.out), model=_usable_model(watch.model))
        watch = _with_split_options(watch)
        inherited = _inherited(watch, extend)
        if inherited and inherited.split:
            carried = {"seed": inherited.split.seed, "wait": inherited.split.wait}
            watch = replace(
                watch, **{name: changes.get(name, its) for name, its in carried.items()}
            )
        _check_split(watch, inherited)
        _check_out(watch, inherited)
        prepare(watch)
        if inherited:
            save_ledger(inherited, watch.folder / LEDGER)
        watch.save()
    return watch


def watch_labels(watch: Watch, dataset: Dataset) -> dict[str, Label] | None:
    """None leaves those that the ledger has. A watch finds the cameras itself."""
    if not (watch.balance or watch.keep_together):
        return None
    file = Path(watch.labels) if watch.labels else None
    labels = read_split_labels(dataset, file, watch.balance, watch.keep_together)
    return {image: replace(label, camera=None) for image, label in labels.items()}


def _with_split_options(watch: Watch) -> Watch:
    export_names(watch.export, SplitSettings(watch.ratios, watch.folds).plan)
    by_column = watch.keep_together or watch.balance not in (None, FOLDER, NONE)
    watch = replace(
        watch,
        export=[] if NONE in watch.export else sorted({*watch.export}),
        labels=absolute(watch.labels) if watch.labels and by_column else None,
    )
    dataset = open_dataset(watch.images)
    # A folder may be empty as yet. A bucket must answer.
    if (by_column or is_url(watch.images)) and (dataset.files or (by_column and not watch.labels)):
        watch_labels(watch, dataset)
    return watch


def _usable_model(model: str | None) -> str | None:
    if model := lasting_model(model):
        note_of(resolve(model, EMBEDDER))
    return model


def _inherited(watch: Watch, extend: str | None) -> Ledger | None:
    if extend and (watch.folder / LEDGER).exists():
        raise VeriCamError(
            f"{watch.images} has been watched before, and goes on from its own ledger in "
            f"{watch.folder}. Leave out --extend."
        )
    return read_earlier(Path(extend)) if extend else None


def _check_split(watch: Watch, inherited: Ledger | None) -> None:
    earlier = inherited.split if inherited else None
    if (ledger := watch.folder / LEDGER).exists() and (stored := read_summary(ledger)["split"]):
        earlier = SplitSettings(**stored)
    inherit_settings(earlier, watch.ratios, watch.folds, watch.seed)


def _check_out(watch: Watch, inherited: Ledger | None) -> None:
    for other in active_watches():
        if other.out == watch.out and other.key != watch.key:
            raise VeriCamError(f"{watch.out} is the --out of {other.images}. Choose another.")
    ours = (
        (watch.folder / LEDGER).exists()
        and (shown := published(watch))
        and shown.watch == watch.key
    )
    if (Path(watch.out, CURRENT, LEDGER)).exists() and not (ours or inherited):
        going_on = "watch", watch.images, "--out", watch.out, "--extend", Path(watch.out, CURRENT)
        raise VeriCamError(
            f"{watch.out} holds the results of another watch. Choose another --out, or go on "
            f"under their IDs with: {command(*going_on)}"
        )
