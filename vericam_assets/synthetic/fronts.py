"""Generated vehicles, each photographed twice from nearby, with all that real pairs put in the way:
parallax, reflections, another parking place, other light, and people in the cab.
"""

import csv
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

from vericam_assets.core.files import new_folder
from vericam_assets.synthetic import NOTICE, generated_once
from vericam_assets.synthetic.lettering import TYPEFACES, typeface
from vericam_assets.synthetic.plates import random_text, set_line, stamp

# Raise this when the pictures change.
_VERSION = 1
_WIDTH, _HEIGHT, _PHOTO = 640, 760, (400, 540)
_MIDDLE = _WIDTH // 2
Random = np.random.Generator


def fronts_dataset(parent: Path) -> Path:
    """The dataset's folder under `parent`, generated on first use."""
    return generated_once(parent, _VERSION, "generated-vehicles", generate_fronts)


def generate_fronts(root: Path, vehicles: int = 120, seed: int = 0) -> None:
    """Every fourth vehicle also has a look-alike with a sticker."""
    rows = [("a", "b", "label", "boxes_b")]
    with new_folder(root) as draft:
        for number in tqdm(range(vehicles), "Drawing", leave=False, disable=None):
            rng, folder = np.random.default_rng([seed, 3, number]), f"vehicle-{number:03}"
            front, place = _Front(rng), _place(rng)
            photos = [front.photograph(place, rng)]
            photos.append(front.photograph(place if rng.random() < 0.5 else _place(rng), rng))
            rows.append((f"{folder}/0.jpg", f"{folder}/1.jpg", "same", ""))
            if number % 4 == 0:
                photos.append(front.photograph(place, rng))
                rows.append(
                    (f"{folder}/0.jpg", f"{folder}/2.jpg", "different", _sticker(photos[2], rng))
                )
            (draft / folder).mkdir()
            for name, photo in enumerate(photos):
                Image.fromarray(photo).save(draft / folder / f"{name}.jpg", quality=88)
        with (draft / "pairs.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        (draft / NOTICE).write_text("VeriCam drew these images. No camera took them.\n")


def _sticker(photo: NDArray, rng: Random) -> str:
    left, top, width, height = rng.integers((140, 150, 24, 16), (230, 210, 44, 30)).tolist()
    area = photo[top : top + height, left : left + width]
    area[:] = rng.permutation([240, 200, 30] if area.mean() < 120 else [150, 20, 30])
    stamp(
        area,
        set_line(random_text(rng, "A0"), typeface(1), 3),
        (0.15, 0.2, 0.7, 0.6),
        255 - area[0, 0],
    )
    return f"{left} {top} {width} {height}"


def _clouds(rng: Random, coarsest: int, roughness: float = 0.6) -> NDArray:
    """Noise at many scales, with a deviation of 1."""
    field: NDArray = rng.standard_normal((coarsest, coarsest), np.float32)
    for octave in range(1, int(np.log2(_WIDTH / 2 / coarsest)) + 1):
        finer = cv2.pyrUp(field)
        field = finer + roughness**octave * rng.standard_normal(finer.shape, np.float32)
    return cv2.resize(field / field.std(), (_WIDTH, _HEIGHT), interpolation=cv2.INTER_CUBIC)


def _place(rng: Random) -> tuple[NDArray, NDArray]:
    """The ground with what stands behind, and the light that shiny paint mirrors, from 0 to 1."""
    grain = rng.uniform(3, 16) * _clouds(rng, 160, 1) + rng.uniform(2, 14) * _clouds(rng, 5)
    ground = rng.uniform(60, 170) + rng.uniform(-8, 8, 3).astype(np.float32) + grain[..., None]
    leaves = (
        rng.uniform((30, 50, 20), (130, 160, 110)) * np.exp(0.5 * _clouds(rng, 10, 0.9))[..., None]
    )
    horizon = int(rng.uniform(60, 260))
    ground[:horizon] = leaves[:horizon]
    for _ in range(rng.choice([0, 15, 60])):
        corners = rng.uniform(0, (_WIDTH, horizon + 120)) + rng.normal(
            0, rng.uniform(5, 40), (4, 2)
        )
        cv2.fillPoly(ground, [corners.astype(np.int32)], _any_colour(rng).tolist())
    for _ in range(rng.integers(3)):
        ends = rng.integers((0, 300), (_WIDTH, _HEIGHT), (2, 2)).tolist()
        cv2.line(ground, ends[0], ends[1], (215, 215, 205), int(rng.integers(5, 24)))
    for _ in range(rng.choice([0, 4, 25])):
        litter = (
            rng.uniform(0, (_WIDTH, _HEIGHT)).tolist(),
            rng.uniform(3, 16, 2).tolist(),
            rng.uniform(0, 180),
        )
        cv2.ellipse(
            ground,
            litter,
            (rng.uniform(0.2, 1.1) * rng.uniform((200, 140, 40), (230, 220, 200))).tolist(),
            -1,
        )
    sky = (
        rng.uniform(1, 8) * (_clouds(rng, 5, rng.uniform(0.4, 0.9)) - rng.uniform(-0.3, 0.9))
    ).clip(0, 1)
    tint = 1 - rng.uniform(0, 0.35) * _clouds(rng, 5)[..., None] * rng.uniform(-1, 1, 3)
    mirrored = (rng.uniform(0.1, 0.75) * sky + rng.uniform(0, 0.15))[..., None] * tint
    return ground, mirrored.clip(0, 1).astype(np.float32)


def _any_colour(rng: Random) -> NDArray:
    return (rng.uniform(0, 255) + rng.normal(0, rng.choice([5, 50]), 3)).clip(0, 255)


class _Front:
    def __init__(self, rng: Random) -> None:
        # Red, green, blue, how shiny, how near, and whether the vehicle is there at all.
        self._layers = np.zeros((6, _HEIGHT, _WIDTH), np.uint8)
        paint = rng.choice([25, 40, 130, 225, 235]) + rng.uniform(-8, 8, 3)
        paint = rng.uniform(15, 190, 3) if rng.random() < 0.3 else paint
        half, lamp = rng.uniform(190, 290), rng.uniform(35, 75)
        grille, bottom = rng.uniform(0.4, 0.62) * half, rng.uniform(450, 490)
        top, low, black = (
            rng.uniform(265, 300),
            rng.uniform(345, 380),
            np.full(3, rng.uniform(8, 35)),
        )
        self._part([(0, 20), (0.62 * half, 25), (0.9 * half, 170), (0, 170)], paint, 230, 20)
        self._part([(0, 40), (0.58 * half, 42), (0.8 * half, 160), (0, 165)], black + 15, 255, 25)
        self._part(
            [(0, 168), (0.9 * half, 165), (half, 300), (0.96 * half, bottom), (0, bottom + 15)],
            paint,
            230,
            110,
        )
        self._part(
            [(0, low), (half, low - 25), (0.96 * half, bottom), (0, bottom + 15)],
            0.9 * paint,
            120,
            190,
        )
        self._part(
            [(0, low + 45), (grille, low + 40), (1.3 * grille, bottom - 12), (0, bottom - 5)],
            black,
            20,
            170,
        )
        self._part(
            [
                (0, top),
                (grille * rng.uniform(0.9, 1.1), top - 6),
                (grille * rng.uniform(0.7, 1.1), low),
                (0, low + 6),
            ],
            black,
            20,
            170,
        )
        chrome, thick, pitch = (
            np.full(3, rng.uniform(110, 240)),
            rng.uniform(1.5, 7),
            rng.uniform(12, 26),
        )
        for y in np.arange(top + 4, low - 8, pitch):
            self._part(
                [
                    (0, y + 3),
                    (0.9 * grille, y - 3),
                    (0.88 * grille, y - 3 + thick),
                    (0, y + 3 + thick),
                ],
                chrome,
                200,
                185,
            )
        for x in np.arange(12, 0.85 * grille, rng.uniform(9, 50)):
            self._part(
                [(x, top), (x + 2, top), (x + 2, low), (x, low)],
                chrome * rng.uniform(0.3, 0.8),
                100,
                180,
            )
        for corner, size in (
            ((grille + 12, top - 22), (half - grille - 20, lamp)),
            ((0.72 * half, low + 35), (38, 28)),
        ):
            outline = corner + size * (
                np.array([(0, 0.2), (1, 0), (1, 0.8), (0.1, 1)]) + rng.uniform(-0.1, 0.1, (4, 2))
            )
            self._part(outline, black + rng.uniform(0, 90), 150, 140)
            for _ in range(rng.integers(4, 14)):
                facet = corner + size * (rng.uniform(0.2, 0.8, 2) + rng.uniform(-0.2, 0.2, (4, 2)))
                tint = (
                    (230, rng.uniform(20, 150), 20)
                    if rng.random() < 0.2
                    else np.full(3, rng.uniform(20, 255))
                )
                self._part(facet, tint, 220, 140)
        for radius, colour in ((24, chrome + 15), (18, black), (15, chrome + 15)):
            angles = np.linspace(-np.pi / 2, np.pi / 2, 12 if radius > 15 else 5)
            radii = radius * (rng.uniform(0.2, 1.1, 5) if radius == 15 else 1)
            self._part(
                np.array([1.2 * radii * np.cos(angles), top + 25 + radii * np.sin(angles)]).T,
                colour,
                150,
                200,
            )
        width, height = rng.uniform((55, 30), (80, 40))
        self._part(
            [(0, low + 22), (width, low + 22), (width, low + 22 + height), (0, low + 22 + height)],
            (235, 235, 230),
            0,
            205,
            0,
        )
        self._colour = np.ascontiguousarray(self._layers[:3].transpose(1, 2, 0))
        number = set_line(random_text(rng, "00A000"), typeface(int(rng.integers(TYPEFACES))), 4)
        box = (
            (_MIDDLE - 0.88 * width) / _WIDTH,
            (low + 27) / _HEIGHT,
            1.76 * width / _WIDTH,
            (height - 9) / _HEIGHT,
        )
        stamp(self._colour, number, box, black)
        self._distance = rng.uniform(0.7, 1.1)
        self._shading = 1 + 0.13 * _clouds(rng, 5, 0.4)[..., None]
        # Panels curve toward their edges, which draws reflections out into streaks along them.
        flat = (cv2.Canny(self._layers[4], 20, 40) == 0).astype(np.uint8)
        inward = cv2.GaussianBlur(cv2.distanceTransform(flat, cv2.DIST_L2, 3), (0, 0), 2)
        self._bend = rng.uniform(60, 220) * np.exp(-inward / rng.uniform(8, 25))

    def _part(
        self, outline: Any, colour: Any, shine: int, nearness: int, rounding: int = 2
    ) -> None:
        """An outline to the right of the middle, and its mirror image."""
        right = np.array(outline, float)
        halves = [right, right[::-1] * (-1, 1)]
        for points in (
            [np.vstack([halves[0], halves[1][1:-1]])] if abs(right[0, 0]) < 1e-6 else halves
        ):
            for _ in range(rounding):
                ahead = np.roll(points, -1, axis=0)
                points = np.stack(
                    [0.88 * points + 0.12 * ahead, 0.12 * points + 0.88 * ahead], 1
                ).reshape(-1, 2)
            corners = (points + np.array([_MIDDLE, 0])).round().astype(np.int32)
            for layer, value in zip(self._layers, (*colour, shine, nearness, 255), strict=True):
                cv2.fillPoly(layer, [corners], (float(value),), cv2.LINE_AA)

    def photograph(self, place: tuple[NDArray, NDArray], rng: Random) -> NDArray:
        ground, mirrored = (np.roll(each, rng.integers(-45, 45), axis=1) for each in place)
        rows, columns = np.mgrid[:_HEIGHT, :_WIDTH].astype(np.float32)
        rows += self._bend * rng.uniform(0.7, 1.3)
        mirrored = cv2.remap(mirrored, columns, rows, cv2.INTER_LINEAR)
        shine, nearness, there = self._layers[3:].astype(np.float32) / 255
        body = self._colour * self._shading
        if rng.random() < 0.4:
            x = int(_MIDDLE + rng.choice([-1, 1]) * rng.uniform(40, 90))
            cv2.ellipse(body, (x, 158), (42, 38), 0, 180, 360, rng.uniform(20, 90, 3).tolist(), -1)
            cv2.ellipse(
                body,
                (x, 100),
                (19, 25),
                0,
                0,
                360,
                (rng.uniform(50, 130) * np.array([1, 0.8, 0.65])).tolist(),
                -1,
            )
        glints = (3 * (_clouds(rng, 20, 0.8) - rng.uniform(2, 4))).clip(0, 1)
        body += shine[..., None] * np.maximum(mirrored, glints[..., None]) * (255 - body)
        shadow = 1 - rng.uniform(0.3, 0.8) * cv2.blur(
            np.roll(there, rng.integers(20, 110), axis=0), (int(rng.integers(5, 70)),) * 2
        )
        scene = cv2.blendLinear(body, ground * shadow[..., None], there, 1 - there)

        width, height = _PHOTO
        corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
        seen = (
            (corners - (width / 2, 0.42 * height)) * self._distance * rng.uniform(0.8, 1.25)
            + (_MIDDLE, 330)
            + rng.normal(0, 18, 2)
            + rng.normal(0, 14, (4, 2))
        )
        matrix = cv2.getPerspectiveTransform(corners, seen.astype(np.float32))
        grid = cv2.perspectiveTransform(np.mgrid[:width, :height].T.astype(np.float32), matrix)
        depth = cv2.remap(
            cv2.blur(nearness, (61, 61)), grid[..., 0], grid[..., 1], cv2.INTER_LINEAR
        )
        grid += (0.75 - depth[..., None]) * rng.normal(0, 14, 2).astype(np.float32)
        view = cv2.remap(
            scene, grid[..., 0], grid[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
        )
        light = (
            rng.uniform(0.3, 0.6) if rng.random() < 0.15 else rng.uniform(0.75, 1.2)
        ) * rng.normal(1, rng.choice([0.04, 0.04, 0.1]), 3)
        pixels = light * cv2.GaussianBlur(view, (0, 0), rng.uniform(0.3, 0.9)) + rng.normal(
            0, 2, (height, width, 1)
        )
        photo: NDArray = pixels.clip(0, 255).astype(np.uint8)
        return photo
