"""`discover`, `split` and `audit` as functions."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from vericam_assets.core.files import LEDGER
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.ledger.book import Ledger
from vericam_assets.ledger.lasting_split import current_split
from vericam_assets.ledger.ledger_file import load_ledger
from vericam_assets.splitting.audit import Audit, audit_split
from vericam_assets.splitting.fair import FairSplit
from vericam_assets.splitting.inputs import read_given_split
from vericam_assets.workflow.commands import run_command, run_here
from vericam_assets.workflow.discovery import optional_path

PathLike = str | os.PathLike[str]


def discover(
    images: PathLike,
    *,
    model: PathLike | None = None,
    extend: PathLike | None = None,
    out: PathLike | None = None,
    device: str = "auto",
) -> DiscoveryResult:
    """Find the cameras in a folder. The result's `cameras` and `skipped` are polars tables."""
    return _run("discover", images, model, {}, out, device, extend).result()


def split(
    images: PathLike,
    *,
    ratios: str | Sequence[float] | None = None,
    folds: int | None = None,
    seed: int | None = None,
    labels: PathLike | None = None,
    balance: str | None = None,
    export: Sequence[str] = (),
    model: PathLike | None = None,
    extend: PathLike | None = None,
    out: PathLike | None = None,
    device: str = "auto",
) -> FairSplit:
    """Split a folder by camera. The result has `table`, `skipped`, `leaks` and `notes`."""
    written = ratios if isinstance(ratios, str | None) else "/".join(map(str, ratios))
    options = {
        "ratios": written,
        "folds": folds,
        "seed": seed,
        "labels": _text(labels),
        "balance": balance,
    }
    kinds = [export] if isinstance(export, str) else export
    return current_split(_run("split", images, model, options, out, device, extend, kinds))


def audit(
    images: PathLike,
    splits: PathLike | None = None,
    *,
    model: PathLike | None = None,
    out: PathLike | None = None,
    device: str = "auto",
) -> Audit:
    """Estimate a split's leak. The result has `leaked_fraction` and `leaked_fraction_upper`."""
    ledger = _run("audit", images, model, {"splits": _text(splits) or ""}, out, device)
    given = read_given_split(ledger.root, optional_path(_text(splits)))
    return audit_split(ledger.result(), given, from_folders=not splits)


def _text(path: PathLike | None) -> str | None:
    return os.fspath(path) if path else None


def _run(
    job: str,
    images: PathLike,
    model: PathLike | None,
    options: dict[str, Any],
    out: PathLike | None,
    device: str,
    extend: PathLike | None = None,
    export: Sequence[str] = (),
) -> Ledger:
    """The latest ledger that the job made."""
    given = job, os.fspath(images), _text(model), options
    folder, earlier = None if out is None else Path(out).expanduser(), optional_path(_text(extend))
    done = run_command(partial(run_here, device), *given, folder, earlier, export)
    *_, ledger = (each.file(LEDGER) for each in done if each.file(LEDGER).exists())
    return load_ledger(ledger)
