"""Typefaces for generated plates: strokes as dies press them, and the fonts of matplotlib."""

import string
from functools import cache
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Mask = NDArray[np.float32]
Typeface = dict[str, Mask]

TYPEFACES = 160
_HEIGHT, _WIDTH, _FINE = 36, 18, 4
_FONTS = (
    "DejaVuSans",
    "DejaVuSans-Bold",
    "DejaVuSansMono",
    "DejaVuSansMono-Bold",
    "DejaVuSerif-Bold",
    "STIXGeneralBol",
    "cmss10",
    "cmtt10",
)
_RING = "40 80~ 88~ 08~ 00~ 40"
# Each character's usual forms. A point is its x and y on a grid from 0 to 8, `~` rounds a corner,
# and `|` lifts the pen.
_STROKES = {
    "A": ("08 40 88|16 76", "08 30 50 88|15 75", "08 40 88|16 76", "08 00~ 80~ 88|05 85"),
    "B": ("08 00 80~ 84~ 04|04 84~ 88~ 08", "00 80~ 84~ 24|24 84~ 88~ 08|20 28"),
    "C": ("82 80~ 00~ 08~ 88~ 86", "81 80~ 00~ 08~ 88~ 87", "80 00~ 08~ 88"),
    "D": ("08 00 80~ 88~ 08", "08 00 80~ 88~ 08", "00 80~ 88~ 08|20 28"),
    "E": ("80 00 08 88|04 64", "80 00 08 88|04 74"),
    "F": ("80 00 08|04 64",),
    "G": ("82 80~ 00~ 08~ 88~ 84 44", "70 00~ 08~ 88 84 54", "82 80~ 00~ 08~ 88~ 85 45"),
    "H": ("00 08|80 88|04 84",),
    "I": ("40 48", "20 60|40 48|28 68", "10 70|40 48|18 78"),
    "J": ("80 88~ 08~ 06", "30 80 88~ 08~ 06", "70 78~ 08"),
    "K": ("00 08|80 05|33 88", "00 08|80 24 88|04 24"),
    "L": ("00 08 88",),
    "M": ("08 00 45 80 88", "08 00 44 80 88", "08 00 47 80 88"),
    "N": ("08 00 88 80", "00 08|01 87|80 88"),
    "O": (_RING,),
    "P": ("08 00 80~ 84~ 04", "08 00 80~ 85~ 05"),
    "Q": (f"{_RING}|45 88", f"{_RING}|56 89", f"{_RING}|46 69"),
    "R": ("08 00 80~ 84~ 04|44 88", "08 00 80~ 84~ 04|34 84~ 88"),
    "S": ("82 80~ 00~ 03~ 85~ 88~ 08~ 06", "81 80~ 00~ 04~ 84~ 88~ 08~ 07"),
    "T": ("00 80|40 48",),
    "U": ("00 08~ 88~ 80",),
    "V": ("00 48 80", "00 38 58 80"),
    "W": ("00 28 42 68 80", "00 08 44 88 80", "00 18 43 78 80"),
    "X": ("00 88|80 08",),
    "Y": ("00 44 80|44 48", "00 45 80|45 48"),
    "Z": ("00 80 08 88", "00 80 81 07 08 88"),
    "0": (_RING,) * 7 + (f"{_RING}|71 17",),
    "1": ("40 48", "22 50 58", "21 40 48|18 78", "20 40 48|18 78", "31 50 58"),
    "2": ("02 00~ 80~ 83~ 07 08 88", "02 00~ 80~ 84~ 05~ 08 88", "01 00~ 80~ 83~ 08 88"),
    "3": (
        "02 00~ 80~ 84~ 34|34 84~ 88~ 08~ 06",
        "00 80 33 83~ 88~ 08~ 06",
        "01 00~ 80~ 84~ 34|34 84~ 88~ 08~ 07",
    ),
    "4": ("68 60 06 86", "40 06 86|63 68", "68 60 05 06 86", "10 05 85|61 68"),
    "5": ("80 00 04 03 83~ 88~ 08~ 06", "70 10 04 23~ 83~ 88~ 08~ 07", "80 00 03 83~ 88~ 08"),
    "6": ("81 80~ 00~ 08~ 88~ 84~ 04", "60 04~ 08~ 88~ 84~ 14", "60 00~ 08~ 88~ 83~ 03"),
    "7": ("00 80 28", "01 00 80 38", "00 80 81 44~ 38"),
    "8": ("44 84~ 80~ 00~ 04~ 44|44 84~ 88~ 08~ 04~ 44", "44 73~ 70~ 10~ 13~ 85~ 88~ 08~ 05~ 44"),
    "9": ("07 08~ 88~ 80~ 00~ 04~ 84", "28 84~ 80~ 00~ 04~ 74", "28 88~ 80~ 00~ 05~ 85"),
}


@cache
def typeface(number: int) -> Typeface:
    """Each capital and digit as a mask from 0 to 1. All have one height."""
    rng = np.random.default_rng([11, number])
    if number % 5 == 4:
        return _from_font(_FONTS[number // 5 % len(_FONTS)], int(rng.integers(3)))
    weight, radius = rng.uniform(2.8, 5.6), rng.uniform(3, 9)
    return {
        character: _pressed(forms[rng.integers(len(forms))], weight, radius)
        for character, forms in _STROKES.items()
    }


def _pressed(strokes: str, weight: float, radius: float) -> Mask:
    canvas = np.zeros((_FINE * _HEIGHT, _FINE * _WIDTH), np.uint8)
    unit = (np.array([_WIDTH, _HEIGHT]) - weight) / 8
    for stroke in strokes.split("|"):
        marks = stroke.split()
        points = weight / 2 + unit * np.array([[int(mark[0]), int(mark[1])] for mark in marks])
        path = [
            _corner(points[at - 1 : at + 2], radius) if mark.endswith("~") else points[at, None]
            for at, mark in enumerate(marks)
        ]
        line = (_FINE * np.concatenate(path)).round().astype(np.int32)
        cv2.polylines(canvas, [line], False, (255,), round(_FINE * weight))
    return _shrunk(canvas)


def _corner(points: NDArray, radius: float) -> NDArray:
    """A Bézier curve that cuts the middle point off."""
    sides = points[[0, 2]] - points[1]
    reach = np.minimum(radius / np.linalg.norm(sides, axis=1), 0.5)
    along = np.linspace(0, 1, 7)[:, None]
    return points[1] + (1 - along) ** 2 * reach[0] * sides[0] + along**2 * reach[1] * sides[1]


def _from_font(name: str, boldness: int) -> Typeface:
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf"), 96)
    masks = {}
    for character in string.ascii_uppercase + string.digits:
        ImageDraw.Draw(sheet := Image.new("L", (160, 160))).text(
            (20, 20), character, 255, font, stroke_width=boldness
        )
        ink = np.asarray(sheet)
        left, top, width, height = cv2.boundingRect(ink)
        margin = max(0, round(0.6 * height) - width) // 2
        ink = np.pad(ink[top : top + height, left : left + width], ((0, 0), (margin, margin)))
        masks[character] = _shrunk(ink)
    return masks


def _shrunk(ink: NDArray) -> Mask:
    small = cv2.resize(ink, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA)
    return (small / 255).astype(np.float32)
