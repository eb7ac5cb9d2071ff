"""Fit a grid network's head in closed form.

1. Linear discriminant analysis over all patches finds the channels that differ between cameras and
   hold still within one, through light, weather and traffic.
2. Of every channel at every spatial frequency, those that vary most between cameras are kept.
3. Whitening stops a few traits that many streets share from ruling the cosine.

Each step is one pass over the cameras, so memory does not grow with the dataset.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from tqdm import tqdm

from vericam_assets.datasets.frames import Frame
from vericam_assets.embedding.checkpoints import Curves
from vericam_assets.embedding.inference import Feeder, batches
from vericam_assets.embedding.networks import GridHead
from vericam_assets.embedding.settings import DiscriminantFit

_CHANNEL_SHRINKAGE = 0.05
# Whitening by the scatter within cameras alone suits pairs, and by the total suits clusters.
_BETWEEN_WEIGHT = 0.3


@torch.no_grad()
def fit_head(
    head: GridHead, feeder: Feeder, train: Sequence[Frame], fit: DiscriminantFit
) -> Curves:
    """Fill the head's buffers. Returns each channel's share of variance between cameras."""
    cameras: dict[str | None, list[Frame]] = defaultdict(list)
    for frame in train:
        if len(cameras[frame.camera]) < fit.images_per_camera:
            cameras[frame.camera].append(frame)
    frames = [frame for members in cameras.values() for frame in members]

    def each_camera(title: str) -> Iterator[Tensor]:
        for members in tqdm(cameras.values(), title, unit="camera", leave=False, disable=None):
            yield feeder.patches(members).to(head.patch_mean)

    head.patch_mean.zero_()
    for batch in batches(frames, "Reading patches"):
        head.patch_mean += feeder.patches(batch).to(head.patch_mean).sum(0) / len(frames)
    shares = _fit_channels(head, each_camera("Fitting channels"))
    _select_coefficients(head, each_camera("Choosing frequencies"))
    _fit_whitening(head, each_camera("Whitening"), fit.shrinkage)
    return {"between_camera_share": shares.tolist()}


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
    whitening = _inverse_root(within, _CHANNEL_SHRINKAGE)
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
    head.centre.copy_(total[head.selection] / images)


def _fit_whitening(head: GridHead, cameras: Iterator[Tensor], shrinkage: float) -> None:
    scatter = head.patch_mean.new_zeros((), dtype=torch.float64)
    for patches in cameras:
        chosen = head.spectrum(patches)[:, head.selection] - head.centre
        mean = chosen.mean(0, keepdim=True)
        scatter = scatter + _scatter(chosen - mean) + _BETWEEN_WEIGHT * len(chosen) * _scatter(mean)
    head.whitening.copy_(_inverse_root(scatter, shrinkage))
