"""A vehicle seen from the front, with a Brazilian-style plate."""

import string
from functools import cache
from typing import Any

import numpy as np
from PIL import ImageDraw, ImageFont

Point = tuple[float, float]
# Plate widths in pixels from which the text counts as poor, good and perfect.
_LEGIBLE_FROM = (22, 34, 46)


def colour(rng: np.random.Generator, around: tuple[int, int, int], spread: int) -> tuple[int, ...]:
    return tuple(np.clip(around + rng.integers(-spread, spread + 1, 3), 0, 255).tolist())


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def draw_vehicle(
    draw: ImageDraw.ImageDraw, foot: Point, width: float, rng: np.random.Generator
) -> tuple[dict[str, Any], list[Point]]:
    """Draw a vehicle that stands on `foot`. Returns its plate's annotation and its headlights."""

    def box(left: float, top: float, right: float, bottom: float) -> tuple[float, ...]:
        x, y = foot
        return x + left * width, y - top * width, x + right * width, y - bottom * width

    paint, roof = colour(rng, (135, 135, 135), 115), rng.uniform(0.7, 1.05)
    for wheel in (-0.46, 0.3):
        draw.rectangle(box(wheel, 0.15, wheel + 0.16, 0), (20, 20, 20))
    draw.rounded_rectangle(box(-0.4, roof, 0.4, 0.3), width / 12, paint)
    draw.rectangle(box(-0.33, roof - 0.07, 0.33, 0.5), (45, 60, 75))
    draw.rounded_rectangle(box(-0.5, 0.47, 0.5, 0.07), width / 14, paint)
    headlights = [(foot[0] + side * width, foot[1] - 0.35 * width) for side in (-0.36, 0.36)]
    for point in headlights:
        draw.circle(point, width / 16, (250, 245, 215))

    letters, digits = string.ascii_uppercase, string.digits
    alphabets = (letters, letters, letters, digits, letters, digits, digits)
    text = "".join(alphabet[rng.integers(len(alphabet))] for alphabet in alphabets)
    left, top, right, bottom = (round(edge) for edge in box(-0.23, 0.26, 0.23, 0.11))
    draw.rectangle((left, top, right, bottom), (240, 240, 240))
    centre, font = ((left + right) / 2, (top + bottom) / 2), _font(max(3, round(width / 10.5)))
    draw.text(centre, text, "black", font, anchor="mm")
    legibility = int(np.searchsorted(_LEGIBLE_FROM, right - left, side="right"))
    corners = [left, top, right, top, right, bottom, left, bottom]
    return {"leg": legibility, "ocr": text if legibility else "UNKNOWN", "xy": corners}, headlights
