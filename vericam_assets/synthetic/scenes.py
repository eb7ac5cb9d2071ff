"""Street scenes: a fixed view for each camera, under changing light, weather and traffic."""

from typing import Any

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from vericam_assets.synthetic.traffic import Point, colour, draw_vehicle

# The gain of red, green and blue at each time of day.
LIGHT = {
    "morning": (0.95, 0.97, 1.05),
    "afternoon": (1.05, 1.02, 0.95),
    "evening": (0.8, 0.6, 0.5),
    "night": (0.26, 0.25, 0.33),
}
_SIZES = ((640, 360), (640, 360), (640, 480), (704, 396), (400, 560))


class Street:
    """What one camera sees."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.width, self.height = _SIZES[rng.integers(len(_SIZES))]
        self._vanishing = (self.width * rng.uniform(0.2, 0.8), self.height * rng.uniform(0.15, 0.4))
        self._middle = self.width * rng.uniform(0.4, 0.6)
        self._half_width = self.width * rng.uniform(0.35, 0.6)
        self._lanes = int(rng.integers(2, 5))
        self._lamps: list[tuple[Point, float]] = []
        self._backdrop = Image.new(
            "RGB", (self.width, self.height), colour(rng, (165, 195, 230), 15)
        )
        draw = ImageDraw.Draw(self._backdrop)
        self._draw_skyline(draw, rng)
        self._draw_road(draw, rng)
        self._draw_roadside(draw, rng)

    def _at(self, across: float, near: float) -> Point:
        """`across` runs from -1 to 1 between the kerbs, `near` from the horizon (0) to the edge."""
        x, y = self._vanishing
        return x + (self._middle + across * self._half_width - x) * near, y + (
            self.height - y
        ) * near

    def _patch(self, left: float, right: float, far: float, near: float) -> list[Point]:
        return [
            self._at(left, far),
            self._at(right, far),
            self._at(right, near),
            self._at(left, near),
        ]

    def _draw_skyline(self, draw: ImageDraw.ImageDraw, rng: np.random.Generator) -> None:
        horizon, left = self._vanishing[1], 0.0
        draw.rectangle((0, horizon, self.width, self.height), colour(rng, (125, 130, 110), 25))
        while left < self.width:
            right, top = left + rng.uniform(30, 110), horizon * rng.uniform(-0.1, 0.85)
            draw.rectangle((left, top, right, horizon + 4), colour(rng, (145, 130, 120), 45))
            pitch = rng.uniform(9, 20)
            for x in np.arange(left + 4, right - pitch / 2, pitch):
                for y in np.arange(top + 5, horizon - pitch / 2, pitch):
                    draw.rectangle((x, y, x + pitch / 2, y + pitch / 2), (60, 70, 85))
            left = right + rng.uniform(0, 35)

    def _draw_road(self, draw: ImageDraw.ImageDraw, rng: np.random.Generator) -> None:
        draw.polygon(self._patch(-1.25, 1.25, 0, 1), colour(rng, (170, 168, 160), 10))
        draw.polygon(self._patch(-1, 1, 0, 1), colour(rng, (85, 85, 88), 8))
        dashes = np.linspace(rng.uniform(0.1, 0.2), 1, 2 * int(rng.integers(5, 10))) ** 2
        for across in np.linspace(-1, 1, self._lanes + 1)[1:-1]:
            for far, near in dashes.reshape(-1, 2):
                draw.polygon(
                    self._patch(across - 0.015, across + 0.015, far, near), (230, 228, 215)
                )
        if rng.random() < 0.6:
            far = rng.uniform(0.3, 0.8)
            for left in np.arange(-0.97, 0.9, 0.2):
                draw.polygon(self._patch(left, left + 0.1, far, far * 1.2), (235, 235, 230))

    def _draw_roadside(self, draw: ImageDraw.ImageDraw, rng: np.random.Generator) -> None:
        for near in np.sort(rng.uniform(0.08, 0.7, rng.integers(7, 14))):
            x, y = self._at(rng.choice([-1, 1]) * rng.uniform(1.1, 1.9), near)
            top, radius = y - near * rng.uniform(150, 260), near * rng.uniform(35, 60)
            draw.line((x, y, x, top), (70, 60, 55), max(1, round(7 * near)))
            box = (x - radius, top - radius, x + radius, top + radius)
            if (kind := rng.random()) < 0.45:
                draw.ellipse(box, colour(rng, (60, 115, 55), 25))
            elif kind < 0.65:
                draw.rectangle((*box[:3], top), colour(rng, (140, 140, 140), 110), "white")
            else:
                draw.line(
                    (x - radius / 2, top, x + radius / 2, top), "white", max(2, round(8 * near))
                )
                self._lamps.append(((x, top), radius / 2))

    def photograph(
        self, time: str, rain: bool, rng: np.random.Generator
    ) -> tuple[Image.Image, list[dict[str, Any]]]:
        """One frame, and the annotations of its plates."""
        sway = [int(step) for step in rng.integers(-2, 3, 2)]
        picture = ImageChops.offset(self._backdrop, *sway)
        draw = ImageDraw.Draw(picture)
        plates, lights = [], list(self._lamps)
        # One vehicle a lane, so that none hides another's plate for long.
        lanes = rng.permutation(self._lanes)[: rng.integers(1, self._lanes + 1)]
        for near, lane in zip(np.sort(rng.uniform(0.25, 0.95, len(lanes))), lanes, strict=True):
            foot = self._at((2 * lane + 1) / self._lanes - 1, near)
            width = near * min(1.5 * self._half_width / self._lanes, 0.35 * self.width)
            plate, headlights = draw_vehicle(draw, foot, width, rng)
            plates.append(plate)
            lights += [(point, width / 9) for point in headlights]
        gain = np.array(LIGHT[time], np.float32) * rng.uniform(0.85, 1.1)
        pixels = np.asarray(picture, np.float32) * gain
        if time == "night":
            pixels += self._glow(lights)
        if rain:
            pixels = 0.7 * pixels + 0.3 * pixels.mean()
        pixels += 4 * rng.standard_normal((self.height, self.width, 1), np.float32)
        picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        return picture.filter(ImageFilter.GaussianBlur(1.2 if rain else 0.4)), plates

    def _glow(self, lights: list[tuple[Point, float]]) -> np.ndarray:
        glow = Image.new("RGB", (self.width, self.height))
        for point, radius in lights:
            ImageDraw.Draw(glow).circle(point, radius, (255, 230, 170))
        return np.asarray(glow.filter(ImageFilter.GaussianBlur(7)), np.float32)
