"""The built-in model: public weights, and a transform that is fitted to the collection.

The plain head groups a bounded sample. Where that finds enough views, they serve as labels for the
discriminant head of the `default` preset, which learns what light and traffic do to this
collection. With only a few, that fit would mistake their differences for noise, so the plain head
stays.
"""

import functools
import logging
import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from vericam_assets.clustering.graph import Labels, Vectors, affinity_graph
from vericam_assets.clustering.groups import group_means
from vericam_assets.clustering.leiden import leiden
from vericam_assets.core.cache import ArrayCache
from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.scratch import stack_rows
from vericam_assets.embedding.batch_embedder import BatchEmbedder
from vericam_assets.embedding.checkpoints import load_checkpoint
from vericam_assets.embedding.discriminant import fit_head
from vericam_assets.embedding.grid_head import Features, GridHead
from vericam_assets.embedding.networks import Embedder, GridEmbedder, create_embedder
from vericam_assets.embedding.plain_head import PlainHead, neutral_images
from vericam_assets.embedding.presets import load_preset
from vericam_assets.nn.checkpoints import read_metadata, tensor_bytes
from vericam_assets.nn.devices import choose_device
from vericam_assets.parameters import METHOD
from vericam_assets.sources.frames import Frame

_FIT = METHOD.built_in
log = logging.getLogger(__name__)

ADAPTED = "built-in, adapted to the collection"


@dataclass(frozen=True)
class Model:
    embedder: Embedder
    # Images are one view's above this mean similarity, in their first `layout_dimensions`.
    resolution: float
    layout_dimensions: int
    description: str


def trained_model(checkpoint: Path) -> Model:
    """A model from `vericam run`, with the transform and thresholds that it was stored with."""
    embedder, card = load_checkpoint(checkpoint)
    if isinstance(resolution := card.preset.thresholds.resolution, str):
        raise VeriCamError(
            f"{checkpoint} has no thresholds yet. Give it to `vericam run --checkpoint` first."
        )
    description = f"{card.preset.network.backbone}, trained with labels"
    return Model(embedder, tightened(resolution), card.preset.layout_dimensions, description)


def tightened(resolution: float) -> float:
    """Views are tighter than Leiden's best groups: joining mends a split, but never a merge."""
    return resolution + _FIT.tightening * min(resolution, 1 - resolution)


def _backbone() -> GridEmbedder:
    embedder = create_embedder(load_preset("default"))
    assert isinstance(embedder, GridEmbedder)
    return embedder


@torch.no_grad()
def fit_built_in(frames: Sequence[Frame], cache: ArrayCache, device: str) -> Model:
    """`frames` are in order of content, which makes their first few a random sample."""
    embedder = _backbone().to(choose_device(device))
    network, sample = embedder.network, frames[: _FIT.sample]
    batch_embedder = BatchEmbedder(embedder, cache)
    log.info("Looking at %s images.", f"{len(sample):,}")
    plain = PlainHead(embedder, _FIT.sample_dimensions).to(embedder.device)
    neutral = batch_embedder.patches_of(
        "neutral", lambda: neutral_images(network.height, network.width)
    )
    vectors = _plain_vectors(plain, neutral, batch_embedder.each_features(sample, "Looking"))

    grouped = functools.cache(
        functools.partial(leiden, vectors, affinity_graph(vectors, METHOD.search.neighbours))
    )
    level = _clear_of_chance(vectors, grouped)
    groups = grouped(level)
    sizes = np.bincount(groups)
    if (sizes > 1).sum() < _FIT.enough_to_fit:
        plain.selection = plain.selection[: network.dimensions]
        embedder.head = plain
        # Fewer dimensions add noise, and the more groups there are, the higher it reaches.
        noise = _FIT.plain_margins[1] + math.sqrt(4 * math.log(len(sizes)) / network.dimensions)
        return Model(
            embedder, max(level + _FIT.plain_margins[0], noise), network.dimensions, "built-in"
        )

    log.info("Adapting to %s likely views.", f"{len(sizes):,}")
    labelled = [replace(f, camera=str(g)) for f, g in zip(sample, groups, strict=True)]
    assert isinstance(embedder.head, GridHead)
    preset = load_preset("default")
    fit = replace(preset.discriminant, images_per_camera=_FIT.fitted_per_view)
    fit_head(embedder.head, batch_embedder, labelled, fit)
    # Whitening pushes the fitted cameras apart, the more so the fewer there are.
    views = len(sizes) + (_unseen_views(sizes) if len(sample) == _FIT.sample else 0)
    slope, intercept = _FIT.resolution_line
    resolution = float(np.clip(slope * math.log10(views) + intercept, *_FIT.resolution_limits))
    return Model(embedder, resolution, preset.layout_dimensions, ADAPTED)


def _unseen_views(sizes: Labels) -> float:
    """The views that a sample missed, from those that it met once and twice: the Chao1 estimate."""
    once, twice = int((sizes == 1).sum()), int((sizes == 2).sum())
    return once * (once - 1) / (2 * (twice + 1))


def _plain_vectors(plain: PlainHead, neutral: torch.Tensor, batches: Iterator[Features]) -> Vectors:
    """Fit the plain head on the first batches, and apply it to all."""
    first: list[Features] = []
    while sum(len(patches) for patches, _ in first) < METHOD.plain_head.overlay_sample and (
        more := next(batches, None)
    ):
        first.append(more)
    plain.fit(
        neutral, torch.cat([patches for patches, _ in first])[: METHOD.plain_head.overlay_sample]
    )
    return torch.cat([plain(features).cpu() for features in chain(first, batches)]).numpy()


def _clear_of_chance(vectors: Vectors, grouped: Callable[[float], Labels]) -> float:
    """The sample's resolution, raised where its cameras are more alike than is usual."""
    groups = grouped(usual := _FIT.sample_resolution[0])
    if groups.max() + 1 < _FIT.enough_to_compare:
        return usual
    # Tighter groups keep look-alikes apart, and among enough of them, few pairs share a camera.
    sizes = np.bincount(tight := grouped(_FIT.sure))
    # The stray frames of one restless camera do not make enough.
    sizeable = (sizes > np.median(sizes[tight]) / 2).sum()
    if sizeable >= _FIT.enough_to_fit or groups.max() + 1 >= _FIT.many:
        low, middle = np.quantile(_between(vectors, tight), [0.16, 0.5])
        level = middle + 5 * (middle - low) if middle < usual else 0
    else:
        # A few groups give their middle, but not their spread.
        middle = np.median(_between(vectors, groups))
        level = 4 * middle if middle > _FIT.unusually_alike else 0
    return float(np.clip(level, *_FIT.sample_resolution))


def _between(vectors: Vectors, groups: Labels) -> Vectors:
    """The mean similarity of each pair of groups, for a bounded number of them."""
    means = group_means(vectors, groups)[:512]
    similarities: Vectors = (means @ means.T)[np.triu_indices(len(means), 1)]
    return similarities


def to_bytes(model: Model) -> bytes:
    """The built-in model's head alone, as safetensors; its backbone is public."""
    record = {
        "plain": isinstance(model.embedder.head, PlainHead),
        "resolution": model.resolution,
        "layout_dimensions": model.layout_dimensions,
        "description": model.description,
    }
    return tensor_bytes(model.embedder.head.state_dict(), record)


def from_bytes(stored: bytes) -> Model:
    # safetensors reads a header's metadata only from a file.
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "transform.safetensors")).write_bytes(stored)
        record, embedder = read_metadata(file), _backbone()
    if record["plain"]:
        embedder.head = PlainHead(embedder, embedder.network.dimensions)
    embedder.head.load_state_dict(safetensors.torch.load(stored))
    return Model(embedder, record["resolution"], record["layout_dimensions"], record["description"])


def embeddings(
    model: Model, frames: Sequence[Frame], cache: ArrayCache, device: str
) -> Iterator[Vectors]:
    """A batch at a time."""
    return BatchEmbedder(model.embedder.to(choose_device(device)), cache).embeddings(
        frames, "Embedding"
    )


def embed(model: Model, frames: Sequence[Frame], cache: ArrayCache, device: str) -> Vectors:
    return stack_rows(embeddings(model, frames, cache, device))
