"""One whole step from an earlier ledger: the cameras, then the split."""

from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path

import polars as pl

from vericam_assets.datasets.labels import Label
from vericam_assets.discovery.cameras import Survey
from vericam_assets.ledger import splits
from vericam_assets.ledger.book import VERICAM, Ledger, SplitSettings, now
from vericam_assets.ledger.models import Named
from vericam_assets.ledger.update import open_ledger, update_ledger
from vericam_assets.splitting.fair import FairSplit


def extend(
    earlier: Ledger,
    root: Path,
    catalogue: pl.DataFrame,
    named: Named | None,
    device: str,
    *,
    split: SplitSettings | None = None,
    labels: Mapping[str, Label] | None = None,
    mend: bool = False,
    refit: bool = False,
) -> Ledger:
    """The next revision, or `earlier` itself if nothing changed. A split, once made, goes on."""
    split = splits.inherit_settings(earlier.split, *astuple(split)) if split else earlier.split
    time = now()
    ledger = update_ledger(
        earlier, root, catalogue, named, time=time, device=device, labels=labels, refit=refit
    )
    if split is None:
        return ledger
    leaking = mend and not splits.leaks(ledger).is_empty()
    if ledger is earlier:
        if split == earlier.split and not leaking and not ledger.images["partition"].has_nulls():
            return earlier
        ledger = ledger.revised(time)
    ledger = splits.extend_split(ledger, split)
    return splits.mend(ledger, splits.leaks(ledger)["camera"], VERICAM) if leaking else ledger


def open_split_ledger(
    survey: Survey,
    named: Named | None,
    stored: bytes,
    split: FairSplit,
    settings: SplitSettings,
    labels: Mapping[str, Label],
) -> Ledger:
    """The first revision, from a split that was made from scratch."""
    ledger = open_ledger(survey, named, stored, split.images).with_labels(labels)
    return splits.adopt_split(ledger, settings, split.table)
