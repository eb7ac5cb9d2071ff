"""Fit a grid network's head in closed form.

1. Linear discriminant analysis over all patches finds the channels that differ between cameras and
   hold still within one, through light, weather and traffic.
2. Of every channel at every spatial frequency, those that vary most between cameras are kept.
3. Each part of the descriptor is whitened, which quiets what changes within a camera and stops a
   few traits that many streets share from ruling the cosine. Its main axes are kept.

Each step is one pass over the cameras, so the patches never have to fit in memory.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from tqdm import tqdm

from vericam_assets.embedding.batch_embedder import BatchEmbedder
from vericam_assets.embedding.grid_head import Features, GridHead, Part
from vericam_assets.embedding.settings import DiscriminantFit
from vericam_assets.nn.checkpoints import Curves
from vericam_assets.parameters import METHOD
from vericam_assets.sources.frames import Frame

_FIT = METHOD.discriminant


@torch.no_grad()
def fit_head(
    head: GridHead, batch_embedder: BatchEmbedder, train: Sequence[Frame], fit: DiscriminantFit
) -> Curves:
    """Fill the head's buffers. Returns each channel's share of variance between cameras."""
    cameras: dict[str | None, list[Frame]] = defaultdict(list)
    for frame in train:
        if len(cameras[frame.camera]) < fit.images_per_camera:
            cameras[frame.camera].append(frame)
    frames = [frame for members in cameras.values() for frame in members]

    def each_camera(title: str) -> Iterator[Features]:
        for members in tqdm(cameras.values(), title, unit="camera", leave=False, disable=None):
            yield Features(
                *(tensor.to(head.patch_mean) for tensor in batch_embedder.features(members))
            )

    _fit_means(head, batch_embedder.each_features(frames, "Reading features"))
    shares = _fit_channels(head, (patches for patches, _ in each_camera("Fitting channels")))
    _select_coefficients(head, (patches for patches, _ in each_camera("Choosing frequencies")))
    scatters = [_Scatter(part) for part in head.parts]
    for features in each_camera("Whitening"):
        for scatter, rows in zip(scatters, head.inputs(features), strict=True):
            scatter.add(rows)
    for scatter, between, share in zip(scatters, _FIT.between, _FIT.shrinkage, strict=True):
        scatter.fit(between, share * fit.shrinkage)
    return {"between_camera_share": shares.tolist()}


def _fit_means(head: GridHead, features: Iterator[Features]) -> None:
    head.patch_mean.zero_()
    seen = []
    for patches, signatures in features:
        head.patch_mean += patches.to(head.patch_mean).sum(0)
        seen.append(signatures)
    every = torch.cat(seen)
    head.patch_mean /= len(every)
    head.signature_mean.copy_(every.mean(0))
    head.signature_spread.copy_(every.std(0, correction=0).clamp_min(_FIT.smallest_spread))


def _scatter(rows: Tensor) -> Tensor:
    flat = rows.flatten(0, -2)
    return (flat.T @ flat).double()


def _inverse_root(scatter: Tensor, shrinkage: float) -> Tensor:
    """A whitening matrix, with every variance raised by `shrinkage` times their mean."""
    variances, axes = torch.linalg.eigh(scatter)
    variances = variances.clamp_min(0) / variances.mean().clamp_min(1e-12)
    whitening: Tensor = axes / (variances + shrinkage).sqrt()
    return whitening


def _fit_channels(head: GridHead, cameras: Iterator[Tensor]) -> Tensor:
    within = between = head.patch_mean.new_zeros((), dtype=torch.float64)
    for patches in cameras:
        mean = patches.mean(0)
        within = within + _scatter(patches - mean)
        between = between + len(patches) * _scatter(mean - head.patch_mean)
    whitening = _inverse_root(within, _FIT.channel_shrinkage)
    _, axes = torch.linalg.eigh(whitening.T @ between @ whitening)
    projection = (whitening @ axes).flip(1)[:, : head.projection.shape[1]]
    head.projection.copy_(projection)
    apart, overall = ((projection * (s @ projection)).sum(0) for s in (between, between + within))
    return apart / overall.clamp_min(1e-12)


def _select_coefficients(head: GridHead, cameras: Iterator[Tensor]) -> None:
    images = count = 0
    total = squared_means = within = head.patch_mean.new_zeros((), dtype=torch.float64)
    for patches in cameras:
        spectrum = head.spectrum(patches)
        mean = spectrum.mean(0)
        images, count = images + len(patches), count + 1
        total = total + len(patches) * mean.double()
        squared_means = squared_means + len(patches) * mean.double() ** 2
        within = within + ((spectrum - mean) ** 2).sum(0).double()
    # Noise alone spreads the cameras' means; the last term takes that part away.
    between = squared_means - total**2 / images - count * within / max(images - count, 1)
    head.selection.copy_(between.topk(len(head.selection)).indices)


class _Scatter:
    """How one part's inputs vary within cameras and between them."""

    def __init__(self, part: Part) -> None:
        self._part = part
        self._within = part.centre.new_zeros(len(part.centre), len(part.centre))
        self._means: list[Tensor] = []
        self._sizes: list[int] = []

    def add(self, camera: Tensor) -> None:
        mean = camera.mean(0)
        # In place: a new matrix for each camera fragments the heap into gigabytes.
        self._within.addmm_((camera - mean).T, camera - mean)
        self._means.append(mean)
        self._sizes.append(len(camera))

    def fit(self, between_weight: float, shrinkage: float) -> None:
        part, means = self._part, torch.stack(self._means)
        sizes = means.new_tensor(self._sizes)
        part.centre.copy_(sizes @ means / sizes.sum())
        within = self._within.double()
        between = _scatter((means - part.centre) * sizes.sqrt()[:, None])
        whitening = _inverse_root(within + between_weight * between, shrinkage)
        _, axes = torch.linalg.eigh(whitening.T @ (within + between) @ whitening)
        # A part with fewer inputs than dimensions keeps zeros in the rest.
        kept = min(part.whitening.shape)
        part.whitening[:, :kept] = whitening @ axes.flip(1)[:, :kept]
