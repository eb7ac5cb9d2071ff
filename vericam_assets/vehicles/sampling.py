"""Training examples: composites and the user's own differences, cropped at random and relit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from vericam_assets.sources.images import Pixels
from vericam_assets.vehicles.alignment import project
from vericam_assets.vehicles.common_frame import Frames, greyed
from vericam_assets.vehicles.compositing import LARGEST, Canvas, Composite
from vericam_assets.vehicles.marks import Random

# The side of a crop at the frame's own scale, and of a whole overlap.
CROP, WHOLE = 128, 224
# Shares of the different pairs, of their marks, and of the same pairs that are cropped elsewhere.
_SWAPPED, _REPAINTED, _REPLACED, _ASIDE = 0.05, 0.05, 0.05, 0.6
_DARKENED = 0.15
# The places in a crop, and the shares of them that get each thing.
_THINGS, _MARKED, _TWINNED, _STAINED, _PEOPLED = 9, 0.5, 0.14, 0.06, 0.06


@dataclass(frozen=True)
class Example:
    canvas: Canvas
    # Of a pair that really differs: a mask for each photo.
    masks: Sequence[NDArray] | None = None


# For each vehicle, what loads each of its pairs.
Vehicles = Sequence[Sequence[Callable[[], Example]]]


class Sampler:
    """Each vehicle comes equally often, however many pairs it has."""

    def __init__(self, vehicles: Vehicles, *, whole: bool, seed: int) -> None:
        self._vehicles, self._whole, self._seed = vehicles, whole, seed

    def batch(self, step: int, size: int) -> tuple[torch.Tensor, ...]:
        """Pairs of frames as bytes, their overlaps, and their masks, as `Verifier.loss` takes."""
        rng = np.random.default_rng([self._seed, 1, step])
        samples = [self._sample(rng, different=rng.random() < 0.6) for _ in range(size)]
        return tuple(torch.from_numpy(np.stack(part)) for part in zip(*samples, strict=True))

    def _sample(self, rng: Random, *, different: bool) -> tuple[NDArray, ...]:
        own, other = rng.integers(len(self._vehicles), size=2).tolist()
        example = self._vehicles[own][int(rng.integers(len(self._vehicles[own])))]()
        canvas, side = example.canvas, int(rng.integers(2))
        composite, alignment = Composite(canvas, "train", rng), canvas.alignment
        focus: NDArray | None = composite.spot()
        kind = rng.random() if different and not example.masks else 1
        if example.masks:
            composite.masks = list(example.masks)
            side = max((side, 1 - side), key=lambda each: composite.masks[each].any())
            marked = np.argwhere(composite.masks[side])
            focus = np.tile(marked[rng.integers(len(marked))][::-1], (2, 1))
        elif kind < _SWAPPED and other != own:
            composite.swap_in(self._vehicles[other][0]().canvas, side)
        elif kind < _SWAPPED + _REPAINTED:
            composite.repaint(side)
        else:
            focus = self._decorate(composite, rng, different=different)
        if focus is None:
            centre = rng.uniform(0.15, 0.85, 2) * alignment.size
        else:
            centre = project(alignment.to_frame[side], focus[side, None])[0]
        frames = Frames(
            composite.photos, alignment, *self._view(centre, np.array(alignment.size), rng)
        )
        channels = rng.permutation(3) if rng.random() < 0.2 else np.arange(3)
        order = rng.permutation(2)
        pair = np.stack([_relit(frame[..., channels], rng) for frame in frames.pair[order]])
        if rng.random() < _DARKENED:
            pair = (pair * rng.uniform(0.4, 0.8)).astype(np.uint8)
        masks = np.zeros((3, *frames.overlap.shape), bool)
        if kind < _SWAPPED + _REPAINTED:
            masks[2] = frames.mask(composite.masks)
        else:
            # A user's rectangle may as well show where something is missing.
            masks[:2] = (
                frames.mask(example.masks)
                if example.masks
                else frames.masks(composite.masks)[order]
            )
        return greyed(pair, frames.overlap), frames.overlap, masks

    def _decorate(self, composite: Composite, rng: Random, *, different: bool) -> NDArray | None:
        """Paste marks and distractions. Returns where to crop, or None for anywhere."""

        def side() -> int:
            return int(rng.integers(2))

        focus, aside = composite.spot(), 1 if different else rng.random()
        if self._whole:
            composite.add_distractions()
            composite.add_litter()
            if different:
                composite.add_mark(focus, side(), faint=rng.random() < 0.55)
            return focus
        if aside < _ASIDE:
            return composite.add_litter() if aside < _ASIDE / 2 else None
        # A crop costs the same with one thing in it or many, and teaches far more with many.
        for spot in [focus, *composite.spots_around(focus, _THINGS)]:
            # Each place is drawn alone, or marks nearby would be a clue that real pairs lack.
            thing, on = rng.random(), side()
            largest = LARGEST * rng.choice([0.55, 1, 1])
            if thing < _MARKED:
                composite.add_mark(spot, on, faint=rng.random() < 0.55, largest=largest)
                if rng.random() < _REPLACED:
                    composite.add_mark(spot, 1 - on, faint=False)
            elif thing < _MARKED + _TWINNED:
                composite.add_mark(spot, on, faint=rng.random() < 0.45, twin=True)
            elif thing < _MARKED + _TWINNED + _STAINED:
                composite.add_stain(spot, on)
            elif thing < _MARKED + _TWINNED + _STAINED + _PEOPLED:
                composite.add_person(on, spot)
        return focus

    def _view(
        self, centre: NDArray, frame: NDArray, rng: Random
    ) -> tuple[NDArray, tuple[int, int]]:
        if self._whole:
            side, kept = WHOLE, rng.uniform(0.85, 1, 2) * frame
            centre = kept / 2 + rng.random(2) * (frame - kept)
            linear = np.diag(side / kept)
        else:
            side, centre = CROP, centre + rng.uniform(-0.2, 0.2, 2) * CROP
            centre = centre.clip(0.35 * CROP, frame - 0.35 * CROP)
            linear = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 6), rng.uniform(0.8, 1.25))[
                :, :2
            ]
        linear = np.diag([rng.choice([-1, 1]), 1]) @ linear
        shift = side / 2 - linear @ centre
        return np.vstack([np.column_stack([linear, shift]), [0, 0, 1]]), (side, side)


def _dapples(size: tuple[int, ...], rng: Random) -> NDArray:
    """The ragged outline of trees, as a shadow or in a reflection, from 0 to 1."""
    stretch, roughness = rng.uniform(0.3, 1, 2), rng.uniform(0.45, 0.8)
    field: np.ndarray = np.zeros(size[::-1], np.float32)
    for octave in range(5):
        cells = rng.standard_normal(np.ceil(stretch * 4 * 2**octave).astype(int), np.float32)
        field += roughness**octave * cv2.resize(cells, size, interpolation=cv2.INTER_CUBIC)
    return ((field - rng.uniform(-0.3, 1.2)) * rng.uniform(2, 10)).clip(0, 1)


def _relit(frame: Pixels, rng: Random) -> Pixels:
    """Another exposure and white balance, with shadows, glare, blur and compression."""
    if rng.random() < 0.4:
        return frame
    size = frame.shape[1::-1]
    curves = (np.arange(256)[:, None] / 255) ** rng.uniform(0.75, 1.35) * rng.uniform(0.92, 1.08, 3)
    pixels: np.ndarray = cv2.LUT(
        np.ascontiguousarray(frame), (curves * rng.uniform(170, 290)).astype(np.float32)[None]
    )
    if rng.random() < 0.3:
        field = cv2.resize(
            rng.standard_normal(rng.integers(2, 6, 2)).astype(np.float32), size, interpolation=2
        )
        pixels *= 1 - rng.uniform(0.2, 0.5) * (field * rng.uniform(1, 10)).clip(0, 1)[..., None]
    if rng.random() < 0.35:
        sky = rng.uniform(0.8, 1, 3).astype(np.float32) * rng.choice([0, 200, 255])
        pixels += rng.uniform(0.15, 0.55) * _dapples(size, rng)[..., None] * (sky - pixels)
    for _ in range(rng.choice([0, 0, 0, 0, 0, 1, 2])):
        glare: np.ndarray = np.zeros(frame.shape[:2], np.float32)
        spot = (
            (rng.random(2) * size).tolist(),
            rng.uniform((3, 8), (25, 90)).tolist(),
            rng.uniform(0, 180),
        )
        glare = cv2.GaussianBlur(
            cv2.ellipse(glare, spot, (rng.uniform(0.5, 1.5),), -1), (0, 0), rng.uniform(4, 9)
        )
        pixels += glare.clip(0, 1)[..., None] * (255 - pixels)
    if rng.random() < 0.2:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 1.2))
    result = pixels.clip(0, 255).astype(np.uint8)
    if rng.random() < 0.5:
        _, data = cv2.imencode(
            ".jpg", result, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 96))]
        )
        return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))
    return result
