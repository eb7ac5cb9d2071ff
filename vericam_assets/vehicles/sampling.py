"""Training examples: composites and the user's own differences, cropped at random and relit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from vericam_assets.datasets.images import Pixels
from vericam_assets.vehicles.alignment import project
from vericam_assets.vehicles.compositing import Canvas, Composite
from vericam_assets.vehicles.frames import Frames, greyed
from vericam_assets.vehicles.marks import Random

# The side of a crop at the frame's own scale, and of a whole overlap.
CROP, WHOLE = 128, 224
_SWAPPED, _REPAINTED, _REPLACED = 0.06, 0.06, 0.05
_MARKS = 8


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
        """Pairs of frames as bytes, their overlaps, and their masks."""
        rng = np.random.default_rng([self._seed, 1, step])
        samples = [self._sample(rng, different=rng.random() < 0.6) for _ in range(size)]
        return tuple(torch.from_numpy(np.stack(part)) for part in zip(*samples, strict=True))

    def _sample(self, rng: Random, *, different: bool) -> tuple[NDArray, ...]:
        own, other = rng.integers(len(self._vehicles), size=2).tolist()
        example = self._vehicles[own][int(rng.integers(len(self._vehicles[own])))]()
        canvas, side = example.canvas, int(rng.integers(2))
        composite = Composite(canvas, "train", rng)
        focus = composite.spot()
        if example.masks:
            composite.masks = list(example.masks)
            side = max((side, 1 - side), key=lambda each: composite.masks[each].any())
            marked = np.argwhere(composite.masks[side])
            focus = np.tile(marked[rng.integers(len(marked))][::-1], (2, 1))
        else:
            composite.add_distractions()
            # A crop costs the same with one mark or many, and teaches far more with many.
            around = composite.spots_around(focus, 0 if self._whole else _MARKS)
            kind = rng.random() if different else 1
            if kind < _SWAPPED and other != own:
                composite.swap_in(self._vehicles[other][0]().canvas, side)
            elif kind < _SWAPPED + _REPAINTED:
                composite.repaint(side)
            else:
                for spot in [focus, *around] if different else around[: rng.integers(4)]:
                    twin = not different or (spot is not focus and rng.random() < 0.25)
                    on = int(rng.integers(2))
                    composite.add_mark(spot, on, faint=rng.random() < 0.55, twin=twin)
                    if not twin and rng.random() < _REPLACED:
                        composite.add_mark(spot, 1 - on, faint=False)
        alignment = canvas.alignment
        centre = project(alignment.to_frame[side], focus[side, None])[0]
        if not (different or example.masks) and rng.random() < 0.8:
            centre = rng.uniform(0.2, 0.8, 2) * alignment.size
        view, size = self._view(centre, np.array(alignment.size), rng)
        frames = Frames(composite.photos, alignment, view, size)
        channels = rng.permutation(3) if rng.random() < 0.3 else np.arange(3)
        pair = np.stack(
            [_relit(frame[..., channels], rng) for frame in frames.pair[rng.permutation(2)]]
        )
        return greyed(pair, frames.overlap), frames.overlap, frames.mask(composite.masks)

    def _view(
        self, centre: NDArray, frame: NDArray, rng: Random
    ) -> tuple[NDArray, tuple[int, int]]:
        if self._whole:
            side, kept = WHOLE, rng.uniform(0.85, 1, 2) * frame
            centre = kept / 2 + rng.random(2) * (frame - kept)
            linear = np.diag(side / kept)
        else:
            side, centre = CROP, centre + rng.uniform(-0.2, 0.2, 2) * CROP
            linear = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 6), rng.uniform(0.8, 1.25))[
                :, :2
            ]
        linear = np.diag([rng.choice([-1, 1]), 1]) @ linear
        shift = side / 2 - linear @ centre
        return np.vstack([np.column_stack([linear, shift]), [0, 0, 1]]), (side, side)


def _relit(frame: Pixels, rng: Random) -> Pixels:
    """Another exposure and white balance, with shadows, glare, blur and compression."""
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
    for _ in range(rng.choice([0, 0, 0, 0, 1, 2])):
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
