"""One whole step from an earlier ledger: the cameras, then the split."""

from collections.abc import Mapping
from dataclasses import astuple

import polars as pl

from vericam_assets.ledger import lasting_split
from vericam_assets.ledger.book import VERICAM, Ledger, SplitSettings, now
from vericam_assets.ledger.update import update_ledger
from vericam_assets.nn.checkpoint_files import Named
from vericam_assets.sources.labels import Label
from vericam_assets.sources.source import Source


def extend(
    earlier: Ledger,
    source: Source,
    catalogue: pl.DataFrame,
    named: Named | None,
    device: str,
    *,
    split: SplitSettings | None = None,
    labels: Mapping[str, Label] | None = None,
    classes: pl.DataFrame | None = None,
    mend: bool = False,
    refit: bool = False,
) -> Ledger:
    """The next revision, or `earlier` itself if nothing changed. A split, once made, goes on."""
    split = (
        lasting_split.inherit_settings(earlier.split, *astuple(split)) if split else earlier.split
    )
    time = now()
    ledger = update_ledger(
        earlier,
        source,
        catalogue,
        named,
        time=time,
        device=device,
        labels=labels,
        classes=classes,
        refit=refit,
    )
    if split is None:
        return ledger
    leaking = mend and not lasting_split.leaks(ledger).is_empty()
    unchanged, ledger = ledger is earlier, lasting_split.extend_split(ledger, split)
    if unchanged:
        if split == earlier.split and not leaking and ledger.images.equals(earlier.images):
            return earlier
        ledger = ledger.revised(time)
    if leaking:
        ledger = lasting_split.mend(ledger, lasting_split.leaks(ledger)["camera"], VERICAM)
    return ledger
