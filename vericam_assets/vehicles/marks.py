"""Stickers, signs and ornaments to paste. Training, validation and test have their own kinds."""

import string
from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from vericam_assets.synthetic.lettering import TYPEFACES, typeface
from vericam_assets.synthetic.plates import set_line

SIDE, _TEXTS = 64, 200
Random = np.random.Generator
# A mark's outline, and the part of that in a second colour. Both run from 0 to 1.
Shape = tuple[NDArray, NDArray]
_Y, _X = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
_RADIUS, _ANGLE = np.hypot(_X, _Y), np.arctan2(_Y, _X)
_ALL, _NONE = _RADIUS >= 0, _RADIUS < 0


def _noise(rng: Random, coarsest: int = 3, finest: int = 8) -> NDArray:
    cells = rng.standard_normal(rng.integers(coarsest, finest, 2))
    return cv2.resize(cells, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def _writing(rng: Random, height: int = SIDE) -> NDArray:
    return _written(int(rng.integers(_TEXTS)), height)


@cache
def _written(number: int, height: int) -> NDArray:
    rng = np.random.default_rng(number)
    text = "".join(rng.choice(list(string.ascii_uppercase + string.digits), rng.integers(1, 5)))
    line = cv2.resize(set_line(text, typeface(int(rng.integers(TYPEFACES))), 3), (height, height))
    return np.pad(line, (SIDE - height) // 2)


def _polygon(points: NDArray) -> NDArray:
    corners = ((points + 1) * (SIDE - 1) / 2).round().astype(np.int32)
    return cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), [corners], (1,))


def _around(angles: NDArray, radii: NDArray | float) -> NDArray:
    return _polygon((radii * np.array([np.cos(angles), np.sin(angles)])).T)


def _scribble(rng: Random) -> Shape:
    points = rng.integers(6, SIDE - 6, (rng.integers(3, 7), 2)).astype(np.int32)
    points[:2] = (6, rng.integers(6, 20)), (SIDE - 6, rng.integers(44, 58))
    canvas = np.zeros((SIDE, SIDE), np.uint8)
    return cv2.polylines(
        canvas, [rng.permutation(points)], False, (1,), int(rng.integers(7, 14))
    ), _NONE


def _splash(rng: Random) -> Shape:
    height = _RADIUS**2 + rng.uniform(0.3, 0.6) * _noise(rng, 4, 8)
    return height <= max(0.45, height.min()), _noise(rng, 3, 16) > rng.uniform(0, 3)


def _star(rng: Random) -> Shape:
    points = int(rng.integers(4, 7))
    return _around(np.arange(2 * points) * np.pi / points, np.tile([1, 0.5], points)), _NONE


_ARROW = np.array([(-1, -0.35), (0, -0.35), (0, -1), (1, 0), (0, 1), (0, 0.35), (-1, 0.35)])
KINDS: dict[str, dict[str, Callable[[Random], Shape]]] = {
    "train": {
        "disc": lambda rng: (_RADIUS < 1, rng.uniform(-0.3, 0.7) > _RADIUS),
        "seal": lambda rng: (_RADIUS < 1, _writing(rng, 40)),
        "ring": lambda rng: ((_RADIUS < 1) & (rng.uniform(0.4, 0.7) < _RADIUS), _NONE),
        "label": lambda rng: (_ALL, _writing(rng, 48)),
        "tape": lambda rng: (_ALL, np.abs(_Y) > rng.uniform(0.3, 1.6)),
        "picture": lambda rng: (_X**4 + _Y**4 < 1, _noise(rng, 3, 12) > 0.2),
        "lettering": lambda rng: (_writing(rng), _NONE),
        "blot": lambda rng: (_RADIUS + 0.25 * _noise(rng) < 0.85, _noise(rng) > rng.uniform(0, 2)),
        "polygon": lambda rng: (
            _around(
                np.linspace(0, 2 * np.pi, sides := rng.integers(3, 8), False) + rng.random(),
                rng.uniform(0.7, 1, sides),
            ),
            rng.uniform(0, 2) < _X,
        ),
        "scribble": _scribble,
        "splash": _splash,
    },
    "val": {
        "cross": lambda rng: (np.minimum(np.abs(_X), np.abs(_Y)) < rng.uniform(0.25, 0.4), _NONE),
        "arrow": lambda rng: (_polygon(_ARROW), _NONE),
        "flower": lambda rng: (0.75 + 0.25 * np.cos(5 * _ANGLE) > _RADIUS, _RADIUS < 0.3),
        "hazard": lambda rng: (_ALL, np.sin(rng.uniform(4, 7) * (_X + _Y)) > 0),
    },
    "test": {
        "star": _star,
        "heart": lambda rng: (
            (1.15 * _X) ** 2 + (0.3 - 1.25 * _Y - 0.8 * np.abs(_X) ** 0.7) ** 2 < 1,
            _NONE,
        ),
        "chequer": lambda rng: (
            _ALL,
            np.sin((cells := rng.uniform(3, 7)) * _X) * np.sin(cells * _Y) > 0,
        ),
        "barcode": lambda rng: (
            _ALL,
            (rng.random(16) < 0.5).repeat(SIDE // 16) & (np.abs(_Y) < 0.75),
        ),
        "crescent": lambda rng: ((_RADIUS < 1) & (np.hypot(_X - 0.6, _Y) > 0.75), _NONE),
    },
}


def draw_shape(split: str, rng: Random) -> tuple[str, NDArray[np.float32]]:
    """A kind's name, and its two masks as channels, cut to the outline."""
    name = list(KINDS[split])[rng.integers(len(KINDS[split]))]
    return name, _cut(KINDS[split][name](rng))


def draw_scrap(rng: Random) -> NDArray[np.float32]:
    return _cut(KINDS["train"]["blot"](rng))


def _cut(shape: Shape) -> NDArray[np.float32]:
    masks = np.stack(shape, axis=-1).astype(np.float32)
    left, top, width, height = cv2.boundingRect((masks[..., 0] > 0.5).view(np.uint8))
    return masks[top : top + height, left : left + width]
