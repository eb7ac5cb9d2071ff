"""A generated dataset for the plate study: queues of cars, with a bias planted in their plates.

A look is two colours, a tilt and a pattern of streaks across the number. A reader that has
seen a look can learn to ignore its streaks. With the bias, each camera has its own look. Without
it, the same looks are dealt to the plates at random, and nothing else changes.
"""

import json
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw
from tqdm import tqdm

from vericam_assets.core.files import new_folder
from vericam_assets.synthetic import NOTICE, generated_once
from vericam_assets.synthetic.lettering import Mask, typeface
from vericam_assets.synthetic.plates import HEIGHT, WIDTH, random_text, set_line, stamp
from vericam_assets.synthetic.scenes import LIGHT, Street
from vericam_assets.synthetic.traffic import draw_vehicle

# Raise this when the pictures change.
_VERSION = 1
_QUEUE = 4
# One for all, as a bold one would make its camera hard whether it is seen or not.
_FACE = 0
_FORMAT = "AAA0A00"
# From illegible to perfect: the share of plates, their width in pixels, and their streaks' cover.
_SHARES, _WIDTHS, _COVER = (0.1, 0.25, 0.3, 0.35), (44, 56, 72, 92), (1.0, 1.0, 0.8, 0.15)
_REGULARS, _REGULARS_SHARE = 40, 0.03
_UNKNOWN_SHARE = 0.3


@dataclass(frozen=True)
class _Look:
    paper: np.ndarray
    ink: np.ndarray
    tilt: float
    streaks: Mask

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "_Look":
        streaks = np.zeros((HEIGHT, WIDTH), np.uint8)
        for x in np.linspace(14, WIDTH - 14, 16):
            middle = np.array([x + rng.uniform(-6, 6), rng.uniform(12, HEIGHT - 12)])
            angle = rng.choice([0, np.pi / 2]) + rng.normal(0, 0.3)
            half = rng.uniform(6, 10) * np.array([np.cos(angle), np.sin(angle)])
            ends = np.array([middle - half, middle + half]).round().astype(np.int32)
            cv2.polylines(streaks, [ends], False, (255,), 4, cv2.LINE_AA)
        paper, ink = rng.uniform(170, 255, 3), rng.uniform(0, 70, 3)
        cover = (streaks / 255).astype(np.float32)
        return cls(paper, ink, rng.uniform(-2, 2), cover)

    def plate(self, text: str, legibility: int, rng: np.random.Generator) -> Image.Image:
        pixels = np.full((HEIGHT, WIDTH, 3), self.paper, np.uint8)
        line = set_line(text, typeface(_FACE), 4)
        stamp(pixels, line, (rng.uniform(0.04, 0.06), 0.17, 0.9, 0.66), self.ink)
        stamp(pixels, _COVER[legibility] * self.streaks, (0, 0, 1, 1), self.ink)
        width = round(_WIDTHS[legibility] * rng.uniform(0.92, 1.08))
        tilted = Image.fromarray(pixels).rotate(self.tilt, Image.Resampling.BILINEAR)
        return tilted.resize((width, round(width / 3)), Image.Resampling.LANCZOS)


def gates_dataset(parent: Path, *, biased: bool) -> Path:
    """The dataset's folder under `parent`, generated on first use."""
    name = "plates-demo" if biased else "plates-demo-unbiased"
    return generated_once(parent, _VERSION, name, lambda root: generate_gates(root, biased=biased))


def generate_gates(
    root: Path, cameras: int = 75, frames: int = 24, *, biased: bool, seed: int = 0
) -> None:
    shared = np.random.default_rng([seed, 1])
    looks = [_Look.draw(shared) for _ in range(cameras)]
    regulars = [random_text(shared, _FORMAT) for _ in range(_REGULARS)]
    annotations = {}
    with new_folder(root) as draft:
        (draft / "images").mkdir()
        for camera in tqdm(range(cameras), "Drawing", leave=False, disable=None):
            rng = np.random.default_rng([seed, 2, camera])
            street = Street(rng)
            for _ in range(frames):
                time = str(rng.choice(list(LIGHT)))
                picture, _ = street.photograph(time, False, rng)
                dealt = rng.integers(cameras, size=_QUEUE)
                queue = [looks[camera if biased else other] for other in dealt]
                plates = _add_queue(picture, queue, regulars, rng)
                name = f"{uuid.UUID(bytes=rng.bytes(16), version=4)}.jpg"
                picture.save(draft / "images" / name, quality=85)
                annotations[name] = {"cam": camera, "time": time, "anns": plates}
        (draft / "annotations_v2.json").write_text(json.dumps(annotations, sort_keys=True))
        (draft / NOTICE).write_text("VeriCam drew these images. No camera took them.\n")


def _add_queue(
    picture: Image.Image, looks: list[_Look], regulars: list[str], rng: np.random.Generator
) -> list[dict[str, Any]]:
    """Cars along the lower edge, and their plates' annotations."""
    plates, lane = [], picture.width / len(looks)
    for place, look in enumerate(looks):
        text = random_text(rng, _FORMAT)
        if rng.random() < _REGULARS_SHARE:
            text = regulars[rng.integers(len(regulars))]
        legibility = int(rng.choice(len(_SHARES), p=_SHARES))
        plate = look.plate(text, legibility, rng)
        x, y, width = (place + 0.5) * lane, picture.height - rng.uniform(0, 12), 1.15 * plate.width
        draw_vehicle(ImageDraw.Draw(picture), (x, y), width, rng)
        left, top = round(x - plate.width / 2), round(y - 0.19 * width - plate.height / 2)
        picture.paste(plate, (left, top))
        right, bottom = left + plate.width, top + plate.height
        unknown = not legibility and rng.random() < _UNKNOWN_SHARE
        corners = [left, top, right, top, right, bottom, left, bottom]
        plates.append({"leg": legibility, "ocr": "UNKNOWN" if unknown else text, "xy": corners})
    return plates
