"""What a camera and a detector do to a plate."""

import cv2
import numpy as np

from vericam_assets.plates.settings import HEIGHT, WIDTH
from vericam_assets.sources.images import Pixels

_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
_NOISE = np.random.default_rng(0).standard_normal((8 * HEIGHT, 4 * WIDTH, 3), np.float32)


def augment(plate: Pixels, rng: np.random.Generator, harshness: float) -> Pixels:
    """A plate of any size at the reader's. Real ones have been through this once already."""
    size = np.array(plate.shape[1::-1], np.float32)
    tilt, slant = rng.normal(0, (0.05 * harshness, 0.012 * harshness))
    corners = _CORNERS + (2 * _CORNERS[:, ::-1] - 1) * (slant, tilt)
    corners += (2 * _CORNERS - 1) * rng.uniform((-0.01, -0.09), (0.04, 0.1), (2, 2))[[0, 0, 1, 1]]
    corners += rng.normal(0, (0.006, 0.02), (4, 2))
    matrix = cv2.getPerspectiveTransform(
        (corners * size).astype(np.float32), _CORNERS * np.array([WIDTH, HEIGHT], np.float32)
    )
    border = cv2.BORDER_REPLICATE if rng.random() < 0.6 else cv2.BORDER_CONSTANT
    outside = (float(rng.uniform(0, 200)),) * 3
    warped = cv2.warpPerspective(plate, matrix, (WIDTH, HEIGHT), None, 1, border, outside)

    pixels: np.ndarray = cv2.transform(warped.astype(np.float32), _colour_matrix(rng))
    if rng.random() < 0.4:
        shade = rng.uniform(0.55, 1.15, (*rng.integers(1, 5, 2), 1)).repeat(3, 2)
        pixels *= cv2.resize(shade.astype(np.float32), (WIDTH, HEIGHT))
    if rng.random() < 0.4 * harshness:
        across, down = rng.uniform((0.3, 0.3), (1.7, 1.2))
        pixels = cv2.GaussianBlur(pixels, (7, 5), across, sigmaY=down)
    if rng.random() < 0.5:
        top, left = rng.integers((7 * HEIGHT, 3 * WIDTH))
        noise = _NOISE[top : top + HEIGHT, left : left + WIDTH]
        pixels += np.float32(rng.uniform(0, 0.2 * harshness) * pixels[::4, ::4].std()) * noise
    result = pixels.clip(0, 255).astype(np.uint8)
    if rng.random() < 0.35 * harshness:
        small = round(rng.uniform(40, 100)), round(rng.uniform(14, 30))
        coarse = cv2.resize(result, small, interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC))
    return result


def _colour_matrix(rng: np.random.Generator) -> np.ndarray:
    """Saturation, white balance, contrast and haze, and sometimes other colours or a negative."""
    saturation, gain = rng.uniform(0, 1.3), rng.uniform(0.35, 1.1)
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    if rng.random() < 0.2:
        mix = mix[rng.permutation(3)]
    mix *= gain * rng.uniform(0.9, 1.1, (3, 1))
    haze = np.full((3, 1), rng.uniform(0, 255) * max(0, 1 - gain))
    return np.hstack([-mix, 255 - haze] if rng.random() < 0.05 else [mix, haze])
