"""`discover`, `split`, `audit` and `cluster` as functions. They need no Dagster instance."""

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from vericam_assets.clustering.graph import Labels, unit_rows
from vericam_assets.clustering.leiden import cluster_vectors
from vericam_assets.datasets.catalogue import frames_of
from vericam_assets.datasets.home_cache import array_cache
from vericam_assets.discovery import transform
from vericam_assets.discovery.cameras import Survey, find_cameras
from vericam_assets.discovery.collection import distinct_images, read_collection
from vericam_assets.errors import VeriCamError
from vericam_assets.home import file_memos
from vericam_assets.reports.gallery import write_discovery
from vericam_assets.reports.leaks import write_audit, write_split
from vericam_assets.reports.output import publish, require_writable
from vericam_assets.splitting.audit import Audit, audit_split
from vericam_assets.splitting.exports import check_exports, export_split
from vericam_assets.splitting.fair import FairSplit, SplitPlan, fair_split
from vericam_assets.splitting.inputs import read_given_split, read_split_labels
from vericam_assets.tracking.registry import model_file

PathLike = str | os.PathLike[str]


def discover(
    images: PathLike,
    *,
    model: PathLike | None = None,
    out: PathLike | None = None,
    device: str = "auto",
) -> Survey:
    """Find the cameras in a folder. The result's `cameras` and `skipped` are polars tables."""
    survey = _survey(images, model, out, device)
    _write(out, lambda folder: write_discovery(survey, folder))
    return survey


def split(
    images: PathLike,
    *,
    ratios: str | Sequence[float] | None = None,
    folds: int | None = None,
    seed: int = 0,
    labels: PathLike | None = None,
    balance: str | None = None,
    export: Sequence[str] = (),
    model: PathLike | None = None,
    out: PathLike | None = None,
    device: str = "auto",
) -> FairSplit:
    """Split a folder by camera. The result has `table`, `skipped`, `leaks` and `notes`."""
    written = ratios if isinstance(ratios, str | None) else "/".join(map(str, ratios))
    plan, root = SplitPlan.parse(written, folds), _path(images)
    check_exports(export := [export] if isinstance(export, str) else export, plan)
    if export and out is None:
        raise VeriCamError("Exports need a folder: give `out`.")
    given = read_split_labels(root, _path(labels) if labels else None, balance)
    survey = _survey(images, model, out, device)
    result = fair_split(survey, plan, seed, given)
    _write(out, lambda folder: write_split(survey, result, folder))
    if out is not None:
        export_split(root, result.table, export, _path(out))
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
    survey = _survey(images, model, out, device)
    result = audit_split(survey, given)
    _write(out, lambda folder: write_audit(survey, result, folder))
    return result


def cluster(embeddings: ArrayLike, resolution: float = 0.8) -> Labels:
    """One label a row, by Leiden under the Constant Potts Model on cosine similarity.

    Groups form where the mean cosine exceeds `resolution`. The default is the paper's.
    """
    vectors = np.asarray(embeddings, dtype=np.float32)
    if vectors.ndim != 2:
        raise VeriCamError(f"Embeddings need one row an image, not the shape {vectors.shape}.")
    if len(broken := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
        raise VeriCamError(f"Row {broken[0]} of the embeddings is not finite.")
    if not 0 <= resolution <= 1:
        raise VeriCamError(f"The resolution is a cosine from 0 to 1, not {resolution}.")
    return cluster_vectors(unit_rows(vectors), resolution)


def _path(path: PathLike) -> Path:
    return Path(path).expanduser().resolve()


def _survey(images: PathLike, model: PathLike | None, out: PathLike | None, device: str) -> Survey:
    if out is not None:
        require_writable(_path(out))
    chosen = transform.trained_model(model_file(str(model))) if model else None
    root, cache = _path(images), array_cache()
    catalogue = read_collection(root, file_memos())
    frames = frames_of(root, distinct_images(catalogue))
    chosen = chosen or transform.fit_built_in(frames, cache, device)
    vectors = transform.embed(chosen, frames, cache, device)
    grouping = chosen.resolution, chosen.layout_dimensions
    found, links = find_cameras(root, catalogue, vectors, *grouping)
    return Survey(root, chosen.description, *grouping, catalogue, vectors, found, links)


def _write(out: PathLike | None, write: Callable[[Path], None]) -> None:
    if out is not None:
        with tempfile.TemporaryDirectory() as scratch:
            write(Path(scratch))
            publish(Path(scratch), _path(out))
