"""Plates of no one country, with all that hides their text, to pre-train a reader on."""

import string
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from vericam_assets.sources.images import Pixels
from vericam_assets.synthetic.lettering import TYPEFACES, Mask, Typeface, typeface

# Raise this when the pictures change.
VERSION = 1
HEIGHT, WIDTH = 48, 160
_CHARACTERS = string.ascii_uppercase + string.digits
_LENGTHS = {1: 0.005, 2: 0.01, 3: 0.02, 4: 0.05, 5: 0.1, 6: 0.33, 7: 0.38, 8: 0.08, 9: 0.025}
_LUMA = np.array([0.3, 0.59, 0.11], np.float32)
_PIECES = 2048


def random_text(rng: np.random.Generator, pattern: str) -> str:
    """`A` in the pattern stands for any letter, and `0` for any digit."""
    pools = {"A": string.ascii_uppercase, "0": string.digits}
    return "".join(pools[kind][int(rng.random() * len(pools[kind]))] for kind in pattern)


def set_line(text: str, face: Typeface, spacing: int) -> Mask:
    """A space is as wide as half a character."""
    height, width = face["0"].shape
    gap, space = (np.zeros((height, columns), np.float32) for columns in (spacing, width // 2))
    return np.hstack([part for each in text for part in (gap, face.get(each, space))][1:])


def stamp(canvas: Pixels, mask: Mask, box: tuple[float, ...], colour: NDArray) -> None:
    """Paint through `mask`, fitted to a box of left, top, width and height as shares."""
    rows, columns = canvas.shape[:2]
    left, top = max(0, int(box[0] * columns)), max(0, int(box[1] * rows))
    area = canvas[top : top + max(1, round(box[3] * rows)), left : left + round(box[2] * columns)]
    if area.size:
        cover = cv2.resize(mask, area.shape[1::-1], interpolation=cv2.INTER_LINEAR)
        paint = cv2.add(np.zeros_like(area), tuple(colour.tolist()))
        area[:] = cv2.blendLinear(paint, area, cover, 1 - cover)


def draw_plate(rng: np.random.Generator) -> tuple[Pixels, str]:
    """A plate as it left the factory, and its text."""
    length = int(rng.choice(list(_LENGTHS), p=list(_LENGTHS.values())))
    kinds = (np.cumsum(rng.random(length) < 0.35) + rng.integers(2)) % 2
    text = random_text(rng, "".join("A0"[kind] for kind in kinds))
    paper, ink = _colours(rng)
    plate = _background(rng, paper, ink)

    cuts = rng.integers(1, length, rng.choice([0, 1, 1, 1, 2])) if length > 1 else np.array([], int)
    spaced = "".join(" " * rng.integers(1, 4) * (at in cuts) + c for at, c in enumerate(text))
    spacing = int(rng.integers(1, 7))
    line = set_line(spaced, typeface(int(rng.integers(TYPEFACES))), spacing)
    side = rng.choice([0, 0, 0, 0, 0, 0, -1, -1, -1, 1]) * rng.uniform(0.07, 0.24)
    room = 0.97 - abs(side)
    width = min(room * rng.uniform(0.88, 1), line.shape[1] / WIDTH * rng.uniform(0.85, 1.25))
    height = rng.uniform(0.4, 0.6) if rng.random() < 0.7 else rng.uniform(0.6, 0.85)
    left = 0.015 + max(-side, 0) + (room - width) * rng.uniform(0.3, 0.7)
    top = (1 - height) * rng.uniform(0.35, 0.7)

    if side:
        edge = 0.01 if side < 0 else 1 - side
        _ornament(plate, (edge, top - 0.1, abs(side) - 0.015, height + 0.2), ink, rng)
    _small_print(plate, top, top + height, ink, rng)
    x, unit = left, width / line.shape[1]
    for word in spaced.replace(" ", "/ /").replace("//", "").split("/"):
        span = unit * len(word) * (spacing + (9 if " " in word else 18))
        if " " in word:
            _separator(plate, (x, top, span - unit * spacing, height), ink, rng)
        x += span
    if rng.random() < 0.35:
        shift = rng.uniform(-1, 1, 2) * (0.008, 0.03)
        relief = np.full(3, rng.choice([30, 235]))
        stamp(plate, 0.6 * line, (left + shift[0], top + shift[1], width, height), relief)
    stamp(plate, line, (left, top, width, height), ink)
    if rng.random() < 0.6:
        inset, rim = int(rng.integers(3)), ink if rng.random() < 0.6 else _any_colour(rng) / 2
        corners = (inset, inset), (WIDTH - 1 - inset, HEIGHT - 1 - inset)
        cv2.rectangle(plate, *corners, rim.tolist(), int(rng.integers(1, 3)))
    return plate, text


def _any_colour(rng: np.random.Generator) -> NDArray:
    return rng.uniform(0, 255, 3)


def _colours(rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    while True:
        paper = rng.uniform(190, 250) + rng.uniform(-15, 15, 3)
        if rng.random() < 0.35:
            paper = _any_colour(rng)
        ink = _any_colour(rng) * rng.choice([0.2, 0.6, 1])
        if paper @ _LUMA < 110:
            ink = 255 - ink
        if abs((paper - ink) @ _LUMA) > 60:
            return paper.clip(0, 255), ink


def _background(rng: np.random.Generator, paper: NDArray, ink: NDArray) -> Pixels:
    coarse = paper + rng.choice([3, 12, 30]) * rng.standard_normal((*rng.integers(1, 6, 2), 3))
    plate = cv2.resize(coarse.clip(0, 255).astype(np.uint8), (WIDTH, HEIGHT))
    for _ in range(rng.choice([0, 0, 1, 2, 3])):
        box = (*rng.uniform(0, (0.8, 0.6)), *rng.uniform((0.1, 0.3), (0.45, 1)))
        stamp(plate, rng.uniform(0.15, 0.5) * _emblem(rng), box, _any_colour(rng))
    return plate.astype(np.uint8, copy=False)


def _small_print(
    plate: Pixels, top: float, bottom: float, ink: NDArray, rng: np.random.Generator
) -> None:
    """A state's name, a slogan, stickers and bolts, above and below the number."""
    for start, room in ((0.0, top), (bottom, 1 - bottom)):
        colour = ink if rng.random() < 0.6 else _any_colour(rng)
        if rng.random() < 0.25:
            band = (0, start + (0.03 if start else 0), 1, room - 0.03)
            stamp(plate, np.ones((2, 2), np.float32), band, colour)
            colour = 255 - colour
        if room > 0.12 and rng.random() < 0.8:
            width, height = rng.uniform(0.25, 0.85), min(room * rng.uniform(0.45, 0.85), 0.24)
            box = (0.5 - width / 2, start + (room - height) / 2, width, height)
            stamp(plate, _words(int(rng.integers(_PIECES))), box, colour)
        for left in (0.02, 0.85):
            if rng.random() < 0.3:
                _ornament(plate, (left, start + 0.03, 0.13, room - 0.05), ink, rng)
        for left in (0.19, 0.78) if rng.random() < 0.3 else ():
            stamp(plate, _emblem_number(0), (left, start + room / 3, 0.03, 0.08), ink / 2)


def _separator(
    plate: Pixels, box: tuple[float, ...], ink: NDArray, rng: np.random.Generator
) -> None:
    left, top, width, height = box
    if (kind := rng.random()) < 0.35:
        dash = (left + 0.15 * width, top + 0.43 * height, 0.7 * width, 0.16 * height)
        stamp(plate, np.ones((2, 2), np.float32), dash, ink)
    elif kind < 0.75:
        share = rng.uniform(0.3, 0.9)
        middle = (left, top + height * (1 - share) / 2, width, height * share)
        stamp(plate, _emblem(rng), middle, ink if rng.random() < 0.5 else _any_colour(rng))


def _ornament(
    plate: Pixels, box: tuple[float, ...], ink: NDArray, rng: np.random.Generator
) -> None:
    """A sticker, a country's band, a logo, or small letters on top of each other."""
    left, top, width, height = box
    if (kind := rng.random()) < 0.45:
        stamp(plate, np.ones((2, 2), np.float32), box, _any_colour(rng))
    if 0.25 < kind < 0.85:
        stamp(plate, _emblem(rng), box, ink if rng.random() < 0.4 else _any_colour(rng))
        stamp(plate, _emblem(rng), box, _any_colour(rng))
        return
    face = typeface(int(rng.integers(TYPEFACES)))
    for row in (0.15, 0.53):
        letter = face[_CHARACTERS[rng.integers(len(_CHARACTERS))]]
        stamp(plate, letter, (left + width / 4, top + row * height, width / 2, 0.3 * height), ink)


def _emblem(rng: np.random.Generator) -> Mask:
    return _emblem_number(int(rng.integers(_PIECES)))


@cache
def _emblem_number(number: int) -> Mask:
    """Every eighth is a disc, and the others are blots."""
    rng = np.random.default_rng([12, number])
    centre = np.hypot(*np.mgrid[-1:1:32j, -1:1:32j])
    coarse = rng.standard_normal((rng.integers(3, 12),) * 2) * (number % 8 > 0) * 0.5
    field = cv2.resize(coarse, (32, 32), interpolation=cv2.INTER_CUBIC) + 0.9 - centre
    return (6 * field).clip(0, 1).astype(np.float32)


@cache
def _words(number: int) -> Mask:
    rng = np.random.default_rng([13, number])
    text = "".join(rng.choice(list(string.ascii_letters + " " * 7), rng.integers(4, 18)))
    line = set_line(text.upper(), typeface(number % TYPEFACES), 4)
    small = cv2.resize(line, (96, 12), interpolation=cv2.INTER_AREA)
    return small.astype(np.float32)
