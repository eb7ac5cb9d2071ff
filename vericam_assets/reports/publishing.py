"""Publish the result of `discover` or `split`, with exports that agree with it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import polars as pl

from vericam_assets.ledger.book import SplitSettings
from vericam_assets.ledger.folders import earlier_split, results_folder
from vericam_assets.outputs import names
from vericam_assets.outputs.folder import Output
from vericam_assets.outputs.record import facts_of
from vericam_assets.splitting.exports import export_names, export_split, spelling_of


def wanted_names(
    extend: Path | None, split: SplitSettings | None = None, export: Sequence[str] = ()
) -> list[str]:
    """What `discover` writes or, given its settings, `split`."""
    exports = export_names(export, split.plan) if split else []
    if not extend:
        return [*names.SPLIT, *exports] if split else names.DISCOVER
    carried = bool(earlier_split(extend))
    return [*names.extension(split=bool(split), carried_split=carried), *exports]


def publish_results(
    output: Output, source: Path, images: Path, *, extend: Path | None, export: Sequence[str] = ()
) -> None:
    """The folder's exports are written again if its split is carried on, or comes out the same."""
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
    earlier = output.record.images
    if not export and earlier and Path(earlier).resolve() == images.resolve():
        images = Path(earlier)
    table = pl.read_parquet(source / "splits.parquet", glob=False)
    if table["split" if "split" in table.columns else "fold"].n_unique() < 3:
        kinds.discard("protocol")
    add = partial(export_split, images, table, sorted(kinds | {*export}))
    output.publish(source, add=add, images=str(spelling_of(images)), going_on=going_on)
