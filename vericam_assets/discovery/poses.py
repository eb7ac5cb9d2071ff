"""Move an edge signature as its frame was mirrored, turned or cropped, and compare it there.

A pose is a 3x3 matrix that takes each place in one frame to the same place in another. Places run
from 0 to 1 across and down, inside any bars.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vericam_assets.clustering.graph import Vectors
from vericam_assets.parameters import METHOD
from vericam_assets.sources.edges import SHAPE, TO_CELLS

Pose = NDArray[np.floating]

_COPIES = METHOD.copies
FROM_CELLS = np.linalg.inv(TO_CELLS)
_CORNERS = np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])
_GRID = SHAPE[1], SHAPE[0]
_TILES = _GRID[0] // 3, _GRID[1] // 3

MIRROR = np.array([[-1.0, 0, 1], [0, 1, 0], [0, 0, 1]])
_QUARTER = np.array([[0, 1.0, 0], [-1, 0, 1], [0, 0, 1]])
# Every way to mirror a frame and turn it by right angles.
FLIPS_AND_TURNS = [
    np.linalg.matrix_power(_QUARTER, turns) @ side
    for side in (np.eye(3), MIRROR)
    for turns in range(4)
][1:]


def area(pose: Pose) -> float:
    """Of the first frame, as a share of the second."""
    return abs(pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0])


def is_mirrored(pose: Pose) -> bool:
    return bool(pose[0, 0] * pose[1, 1] < pose[0, 1] * pose[1, 0])


def is_turned(pose: Pose) -> bool:
    """Mirrored, or rotated further than a camera that pans would be."""
    across, down = pose[1, 0] - pose[0, 1], pose[0, 0] + pose[1, 1]
    return is_mirrored(pose) or abs(np.degrees(np.arctan2(across, down))) > _COPIES.turned


def is_still(pose: Pose) -> bool:
    return bool(np.abs(pose @ _CORNERS - _CORNERS).max() < _COPIES.still)


def moved(signature: Vectors, pose: Pose) -> Vectors:
    """The signature as the second frame would have it, with 0 where the first shows nothing."""
    matrix = (TO_CELLS @ pose @ FROM_CELLS)[:2]
    cells: NDArray = signature.reshape(SHAPE)
    if (scale := area(pose) ** 0.5) < 0.85:
        cells = cv2.GaussianBlur(cells, (0, 0), 0.5 * (scale**-2 - 1) ** 0.5)
        cells = cells - cv2.GaussianBlur(cells, (0, 0), METHOD.edges.neighbourhood / scale)
    (a, b), (c, d) = matrix[:, :2]
    side = -1 if is_mirrored(pose) else 1
    # A signature holds each edge's angle doubled.
    angle = 2 * np.arctan2(c - side * b, a + side * d)
    cos, sin = np.cos(angle), np.sin(angle)
    turned = cv2.transform(cells, np.array([[cos, -side * sin], [sin, side * cos]]))
    return np.asarray(cv2.warpAffine(turned, matrix, _GRID), np.float32).ravel()


def refined(first: Vectors, second: Vectors, pose: Pose) -> Pose:
    """The nearby pose, stretched or not, in which the signatures agree best (Lucas and Kanade)."""
    if area(pose) > 1:
        return np.linalg.inv(refined(second, first, np.linalg.inv(pose)))
    theirs = cv2.GaussianBlur(second.reshape(SHAPE), (0, 0), 0.7)
    rows, columns = np.indices(SHAPE)[:2]
    down, across = np.gradient(theirs, axis=(0, 1))
    terms = across * columns, across * rows, across, down * columns, down * rows, down
    slopes = np.stack([theirs, *terms], axis=-1).reshape(-1, 7)
    for _ in range(_COPIES.steps):
        ours = moved(first, pose)
        used, ours = (
            slopes[ours != 0],
            cv2.GaussianBlur(ours.reshape(SHAPE), (0, 0), 0.7).ravel()[ours != 0],
        )
        gain, *step = np.linalg.lstsq(used.T @ used, used.T @ ours)[0]
        change = np.eye(3) + np.reshape([*step, 0, 0, 0], (3, 3)) / max(gain, 1e-20)
        if np.abs(change - np.eye(3))[:, :2].max() > 0.3:
            break
        pose = FROM_CELLS @ change @ TO_CELLS @ pose
    return pose


class Agreement(NamedTuple):
    """Of two signatures, in the part that they share."""

    # Beyond chance, and in most tiles, as an overlay would not give.
    strong: bool
    all_over: bool
    # As only two copies of one photograph are.
    identical: bool = False
    # With the whole of the second.
    cosine: float = 0

    @property
    def plain(self) -> bool:
        return self.strong and self.all_over


def agreement(first: Vectors, second: Vectors, pose: Pose) -> Agreement:
    if area(pose) > 1:
        first, second, pose = second, first, np.linalg.inv(pose)
    ours, theirs = moved(first, pose).reshape(SHAPE), second.reshape(SHAPE)
    shared = np.asarray(ours.any(axis=2))
    if shared.sum() < _COPIES.cells:
        return Agreement(False, False)
    products = [ours * theirs, ours * ours, theirs * theirs * shared[..., None]]
    both, own, other, cover = (
        cv2.resize(each, _TILES, interpolation=cv2.INTER_AREA)
        for each in (*(p[..., 0] + p[..., 1] for p in products), shared.astype(np.float32))
    )
    if len(alike := np.sort((both / np.sqrt(own * other + 1e-20))[cover > 0.5])) < 2:
        return Agreement(False, False)
    noise, weaker_half = _COPIES.noise / len(alike) ** 0.5, alike[: len(alike) // 2].mean()
    slight = shared.mean() < _COPIES.slight * area(pose)
    all_over = _COPIES.identical if slight else _COPIES.all_over + noise
    cosine = both.sum() / np.sqrt(own.sum() * other.sum() + 1e-30)
    return Agreement(
        strong=alike.mean() > _COPIES.strong + noise and cosine > _COPIES.cosine,
        all_over=weaker_half > all_over,
        identical=weaker_half > _COPIES.identical,
        cosine=float(cosine * np.linalg.norm(theirs[shared]) / (np.linalg.norm(theirs) + 1e-20)),
    )
