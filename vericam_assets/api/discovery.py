"""`discover`, `split` and `audit` as functions."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from vericam_assets.api.arguments import Images, PathLike, Table, has_split, location_of, table_file
from vericam_assets.core.files import LEDGER
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.ledger.book import Ledger
from vericam_assets.ledger.lasting_split import current_split
from vericam_assets.ledger.ledger_file import load_ledger
from vericam_assets.sources.dataset import one_look, open_dataset
from vericam_assets.sources.locations import lasting_location
from vericam_assets.sources.paired import AGAINST
from vericam_assets.splitting.audit import Audit, audit_split
from vericam_assets.splitting.inputs import read_given_split
from vericam_assets.splitting.result import FairSplit
from vericam_assets.workflow.commands import run_command, run_here
from vericam_assets.workflow.discovery import optional_path


def discover(
    images: Images,
    *,
    model: PathLike | None = None,
    extend: PathLike | None = None,
    out: PathLike | None = None,
    device: str = "auto",
) -> DiscoveryResult:
    """Find the cameras in a dataset. The result's `cameras` and `skipped` are polars tables."""
    return _run("discover", images, model, {}, out, device, extend).result()


def split(
    images: Images,
    *,
    ratios: str | Sequence[float] | None = None,
    folds: int | None = None,
    seed: int | None = None,
    labels: Table | None = None,
    balance: str | None = None,
    keep_together: str | None = None,
    wait: bool | None = None,
    export: Sequence[str] = (),
    copy: bool = False,
    model: PathLike | None = None,
    extend: PathLike | None = None,
    out: PathLike | None = None,
    device: str = "auto",
) -> FairSplit:
    """Split a dataset by camera. The result has `table`, `skipped`, `leaks` and `notes`."""
    written = ratios if isinstance(ratios, str | None) else "/".join(map(str, ratios))
    options = {
        "ratios": written,
        "folds": folds,
        "seed": seed,
        "labels": table_file(labels),
        "balance": balance,
        "keep_together": keep_together,
        "wait": wait,
    }
    return current_split(_run("split", images, model, options, out, device, extend, export, copy))


@one_look()
def audit(
    images: Images,
    splits: Table | None = None,
    *,
    against: Images | None = None,
    export: Sequence[str] = (),
    copy: bool = False,
    model: PathLike | None = None,
    out: PathLike | None = None,
    device: str = "auto",
) -> Audit:
    """Estimate a split's leak, or that of all the images `against` a train set.

    The result has `leaked_fraction`, `leaked_fraction_upper`, and a row for each of its `images`.
    """
    own = splits is None and against is None and has_split(images)
    table, location = table_file(images if own else splits), location_of(images)
    location += "" if against is None else AGAINST + location_of(against)
    ledger = _run(
        "audit", location, model, {"splits": table or ""}, out, device, None, export, copy
    )
    given = read_given_split(open_dataset(lasting_location(location)), optional_path(table))
    return audit_split(ledger.result(), given, from_folders=not table)


def _text(path: PathLike | None) -> str | None:
    return os.fspath(path) if path else None


def _run(
    job: str,
    images: Images,
    model: PathLike | None,
    options: dict[str, Any],
    out: PathLike | None,
    device: str,
    extend: PathLike | None = None,
    export: Sequence[str] = (),
    copy: bool = False,
) -> Ledger:
    """The latest ledger that the job made."""
    given = job, location_of(images), _text(model), options
    folder, earlier = None if out is None else Path(out).expanduser(), optional_path(_text(extend))
    kinds = [export] if isinstance(export, str) else export
    done = run_command(partial(run_here, device), *given, folder, earlier, kinds, copy)
    *_, ledger = (each.file(LEDGER) for each in done if each.file(LEDGER).exists())
    return load_ledger(ledger)
