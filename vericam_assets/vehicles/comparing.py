"""Two photos in, and a verdict with its evidence out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from vericam_assets.vehicles.alignment import Alignment, align
from vericam_assets.vehicles.checkpoints import VerifierCard
from vericam_assets.vehicles.common_frame import Frames
from vericam_assets.vehicles.networks.base import Verifier
from vericam_assets.vehicles.photos import Photo
from vericam_assets.vehicles.verdicts import CANNOT_ALIGN, DIFFERENT, judge, regions_in

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Region:
    # Left, top, width and height in each upright original.
    a: Box
    b: Box
    strength: float


@dataclass(frozen=True)
class Comparison:
    verdict: str
    # The probability of `different`. Without an alignment there is a `reason` instead.
    score: float | None
    reason: str | None
    regions: list[Region]
    # The share of each photo that was compared.
    compared: tuple[float, ...]
    model: str
    trained_on: str
    photos: Sequence[Photo] = field(repr=False)
    # For each photo, at its working size. It is negative where nothing was compared.
    maps: Sequence[NDArray] = field(repr=False)


def compare_photos(
    photos: Sequence[Photo],
    network: Verifier,
    card: VerifierCard,
    model: str,
    found: Alignment | str | None = None,
) -> Comparison:
    pixels = [photo.pixels for photo in photos]
    if isinstance(found := found or align(*pixels), str):
        return Comparison(CANNOT_ALIGN, None, found, [], (0, 0), model, card.trained_on, photos, [])
    verdict, score, saliency = judge(network, card, frames := Frames(pixels, found))
    # A verdict of `different` always shows its strongest evidence, however weak.
    chosen = regions_in(saliency > min(0.5, saliency.max() / 2), 1) if verdict == DIFFERENT else []
    regions = []
    for area in chosen:
        a, b = (_box(frames.points_in_photo(side, area), photos[side]) for side in (0, 1))
        regions.append(Region(a, b, round(float(saliency[area].max()), 3)))
    maps = [frames.in_photo(side, saliency) for side in (0, 1)]
    return Comparison(
        verdict,
        round(score, 4),
        None,
        sorted(regions, key=lambda region: -region.strength),
        tuple(round(float((each >= 0).mean()), 3) for each in maps),
        model,
        card.trained_on,
        photos,
        maps,
    )


def _box(points: NDArray, photo: Photo) -> Box:
    edges = np.floor(points.min(0) * photo.scale), np.ceil((points.max(0) + 1) * photo.scale)
    (left, top), (right, bottom) = np.clip(edges, 0, photo.size).astype(int).tolist()
    return left, top, right - left, bottom - top
