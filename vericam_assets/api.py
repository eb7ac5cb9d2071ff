"""`discover`, `split` and `audit` as functions. They need no Dagster instance."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vericam_assets.datasets.home_cache import array_cache
from vericam_assets.discovery.cameras import Survey
from vericam_assets.discovery.collection import read_collection
from vericam_assets.discovery.surveying import survey_collection
from vericam_assets.errors import VeriCamError
from vericam_assets.home import file_memos
from vericam_assets.ledger import extension
from vericam_assets.ledger.book import Ledger
from vericam_assets.ledger.folders import earlier_split, read_earlier
from vericam_assets.ledger.models import Named
from vericam_assets.ledger.splits import current_split, inherit_settings
from vericam_assets.ledger.update import open_ledger
from vericam_assets.outputs import names
from vericam_assets.outputs.folder import drafting
from vericam_assets.reports.gallery import write_discovery
from vericam_assets.reports.leaks import write_audit, write_split
from vericam_assets.reports.publishing import publish_results, wanted_names
from vericam_assets.reports.results import write_ledger, write_results
from vericam_assets.splitting.audit import Audit, audit_split
from vericam_assets.splitting.fair import FairSplit, fair_split
from vericam_assets.splitting.inputs import read_given_split, read_split_labels
from vericam_assets.tracking.registry import resolve_model

PathLike = str | os.PathLike[str]


def discover(
    images: PathLike,
    *,
    model: PathLike | None = None,
    extend: PathLike | None = None,
    out: PathLike | None = None,
    device: str = "auto",
) -> Survey:
    """Find the cameras in a folder. The result's `cameras` and `skipped` are polars tables."""
    named, earlier = _named(model), _path(extend) if extend else None
    with drafting(out, wanted_names(earlier), [images, model]) as (output, folder):
        if extend:
            ledger = _extended(images, named, extend, device)
            survey = ledger.survey()
            if output:
                write_results(ledger, folder, output.folder)
        else:
            survey, stored = _survey(images, named, device)
            if output:
                write_discovery(survey, folder)
                write_ledger(open_ledger(survey, named, stored), folder)
        if output:
            publish_results(output, folder, Path(images).expanduser(), extend=earlier)
    return survey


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
    root, earlier = _path(images), _path(extend) if extend else None
    settings = inherit_settings(earlier_split(earlier), written, folds, seed)
    wanted = wanted_names(
        earlier, settings, export := [export] if isinstance(export, str) else export
    )
    if export and out is None:
        raise VeriCamError("Exports need a folder: give `out`.")
    with drafting(out, wanted, [images, labels, model]) as (output, folder):
        given = read_split_labels(root, _path(labels) if labels else None, balance)
        named = _named(model)
        if extend:
            ledger = _extended(images, named, extend, device, split=settings, labels=given or None)
            result = current_split(ledger)
            if output:
                write_results(ledger, folder, output.folder, gallery=False)
        else:
            survey, stored = _survey(images, named, device)
            result = fair_split(survey, settings.plan, settings.seed, given)
            if output:
                write_split(survey, result, folder)
                ledger = extension.open_split_ledger(survey, named, stored, result, settings, given)
                write_ledger(ledger, folder)
        if output:
            publish_results(
                output, folder, Path(images).expanduser(), extend=earlier, export=export
            )
    return result


def audit(
    images: PathLike,
    splits: PathLike | None = None,
    *,
    model: PathLike | None = None,
    out: PathLike | None = None,
    device: str = "auto",
) -> Audit:
    """Estimate a split's leak. The result has `leaked_fraction` and `leaked_fraction_upper`."""
    given = read_given_split(_path(images), _path(splits) if splits else None)
    with drafting(out, names.AUDIT, [images, splits, model], adds=True) as (output, folder):
        survey, _ = _survey(images, _named(model), device)
        result = audit_split(survey, given, from_folders=not splits)
        if output:
            write_audit(survey, result, folder)
            output.publish(folder)
    return result


def _path(path: PathLike) -> Path:
    return Path(path).expanduser().resolve()


def _named(model: PathLike | None) -> Named | None:
    return resolve_model(str(model)) if model else None


def _survey(images: PathLike, named: Named | None, device: str) -> tuple[Survey, bytes]:
    """The survey, and the built-in model's transform if it was used."""
    root = _path(images)
    catalogue = read_collection(root, file_memos())
    checkpoint = named.checkpoint if named else None
    return survey_collection(root, catalogue, checkpoint, array_cache(), device)


def _extended(
    images: PathLike, named: Named | None, folder: PathLike, device: str, **options: Any
) -> Ledger:
    earlier, root = read_earlier(_path(folder)), _path(images)
    catalogue = read_collection(root, file_memos())
    return extension.extend(earlier, root, catalogue, named, device, **options)
