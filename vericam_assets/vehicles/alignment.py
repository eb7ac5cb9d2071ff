"""Bring two photos into one frame, or say why that cannot be trusted.

SIFT and RANSAC give a first homography. Small patches are then matched near where it puts them,
which refines it and shows how much of the vehicle agrees. A plate agrees on any car that it is
screwed to, so it does not count.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vericam_assets.core.files import content_digest
from vericam_assets.sources.images import Pixels
from vericam_assets.vehicles.plate_finder import find_plate

# The frame's scale, against the closer photo's working size.
FRAME_SCALE = 0.8
FEWEST_MATCHES, FEWEST_ELSEWHERE = 10, 8
_RATIO, _RANSAC_PIXELS = 0.85, 5.0
_PATCH, _SEARCH, _ALIKE, _DISTINCT = 12, 20, 0.7, 0.03
_SMALL_PATCH, _PLATES_APART = (150, 90), 8
_MAX_ZOOM, _MAX_SQUASH, _LEAST_OVERLAP = 5.0, 2.5, 0.25

TOO_FEW = "too few matching features"
ABSURD = "the matches imply an absurd change of view"
LITTLE_OVERLAP = "the photos overlap too little"
ONE_PATCH = "the matches all sit in one small patch, such as the plate"


@dataclass(frozen=True)
class Alignment:
    # From each photo's working pixels to the frame, which is cropped to their overlap.
    to_frame: NDArray
    size: tuple[int, int]
    # Points that match, in each photo: 2 x points x 2.
    anchors: NDArray
    # The photo that was taken from further away, and is fitted to the other.
    far: int

    def record(self) -> dict[str, list]:
        return {name: np.ravel(value).astype(float).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_record(cls, record: dict[str, list]) -> "Alignment":
        width, height = map(int, record["size"])
        matrices, anchors = (np.array(record[name]) for name in ("to_frame", "anchors"))
        return cls(
            matrices.reshape(2, 3, 3),
            (width, height),
            anchors.reshape(2, -1, 2),
            int(record["far"][0]),
        )


class _Scene(NamedTuple):
    photos: Sequence[Pixels]
    greys: list[NDArray]
    plates: list[NDArray | None]
    # Which photo counts as the first, whichever was given first.
    order: NDArray


def project(matrix: NDArray, points: NDArray) -> NDArray:
    moved = np.hstack([points, np.ones((len(points), 1))]) @ matrix.T
    return moved[:, :2] / moved[:, 2:]


def align(first: Pixels, second: Pixels) -> Alignment | str:
    """The same whichever photo comes first. A string says why there is none."""
    photos = first, second
    order = np.argsort([content_digest(photo.tobytes()) for photo in photos], kind="stable")
    greys = [_even_grey(photo) for photo in photos]
    matches = _sift_matches(*(greys[side] for side in order))[order]
    scene = _Scene(photos, greys, [find_plate(photo) for photo in photos], order)
    plates = [plate for plate in scene.plates if plate is not None]
    if len(plates) < len(photos):
        return _planes(scene, matches, np.full(2, np.inf))[0]

    def plates_apart(found: Alignment | str) -> float:
        if isinstance(found, str):
            return np.inf
        ours, theirs = map(project, found.to_frame, plates)
        return float(np.linalg.norm(ours.mean(0) - theirs.mean(0)))

    # Rough ground can have more matches than the vehicle, which is around its plate and above it.
    bottoms = np.array([plate[:, 1].max() + np.ptp(plate[:, 1]) / 2 for plate in plates])
    upper = _planes(scene, _above(matches, bottoms), bottoms)
    if joined := [each for each in upper if plates_apart(each) < _PLATES_APART]:
        return joined[0]
    return min(_planes(scene, matches, np.full(2, np.inf))[0], upper[0], key=plates_apart)


def _above(matches: NDArray, bottoms: NDArray) -> NDArray:
    return matches[:, (matches[..., 1] < bottoms[:, None]).all(0)]


def _planes(scene: _Scene, matches: NDArray, bottoms: NDArray) -> Sequence[Alignment | str]:
    """The most central first, or else reasons. No match below each photo's bottom has a say."""
    order = scene.order
    outcomes: list[Alignment | str] = []
    # Before a fixed camera, the street is one plane and the vehicle another.
    for _ in range(2):
        if matches.shape[1] < FEWEST_MATCHES:
            break
        matrix, fitting = cv2.findHomography(
            matches[order[0]], matches[order[1]], cv2.USAC_MAGSAC, _RANSAC_PIXELS
        )
        if matrix is None or fitting.sum() < FEWEST_MATCHES:
            break
        inliers, matches = (np.compress(fitting.ravel() == flag, matches, 1) for flag in (1, 0))
        outcomes.append(_confirm(scene, matrix, inliers, bottoms))
    found = [each for each in outcomes if isinstance(each, Alignment)]
    return sorted(found, key=lambda each: -_centrality(each, scene.photos)) or outcomes or [TOO_FEW]


def _even_grey(photo: Pixels) -> NDArray:
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    return cv2.createCLAHE(2, (4, 4)).apply(cv2.normalize(grey, grey, 0, 255, cv2.NORM_MINMAX))


def _sift_matches(first: NDArray, second: NDArray) -> NDArray:
    """Mutual nearest neighbours in RootSIFT that pass the ratio test."""
    sift = cv2.SIFT.create(2000, contrastThreshold=0.02)
    (points, ours), (others, theirs) = (
        sift.detectAndCompute(grey, None) for grey in (first, second)
    )
    if min(len(points), len(others)) < FEWEST_MATCHES:
        return np.zeros((2, 0, 2), np.float32)
    ours, theirs = (np.sqrt(each / each.sum(1, keepdims=True)) for each in (ours, theirs))
    squared = 2 - 2 * ours @ theirs.T
    nearest, two = squared.argmin(1), np.partition(squared, 1, axis=1)[:, :2]
    mutual = squared.argmin(0)[nearest] == np.arange(len(nearest))
    kept = np.flatnonzero(mutual & (two[:, 0] < _RATIO**2 * two[:, 1]))
    rows = np.array([(*points[n].pt, *others[nearest[n]].pt) for n in kept.tolist()], np.float32)
    return np.unique(rows.reshape(-1, 4), axis=0).reshape(-1, 2, 2).transpose(1, 0, 2)


def _confirm(scene: _Scene, matrix: NDArray, inliers: NDArray, bottoms: NDArray) -> Alignment | str:
    """`matrix` takes the first photo in the scene's order to the second."""
    _, greys, plates, order = scene
    if (zoom := _zoom(matrix, inliers[order[0]])) is None:
        return ABSURD
    far, close = order if zoom >= 1 else order[::-1]
    matrix = matrix if zoom >= 1 else np.linalg.inv(matrix)
    anchors = _patch_matches(greys[far], greys[close], matrix)
    if (own := _above(anchors, bottoms := bottoms[[far, close]])).shape[1] >= FEWEST_MATCHES:
        refined, _ = cv2.findHomography(own[0], own[1], cv2.RANSAC, 2 * _RANSAC_PIXELS)
        if refined is not None and _zoom(refined, own[0]) is not None:
            again = _patch_matches(greys[far], greys[close], refined)
            if _above(again, bottoms).shape[1] >= own.shape[1]:
                matrix, anchors = refined, again
    seen = _seen(greys[far], greys[close], matrix)
    if seen.mean() < _LEAST_OVERLAP:
        return LITTLE_OVERLAP
    if anchors.shape[1] < FEWEST_MATCHES:
        return TOO_FEW if inliers.shape[1] < 2 * FEWEST_MATCHES else ONE_PATCH
    elsewhere = _off_plate(anchors[0], plates[far], 1 / max(zoom, 1 / zoom)) & _off_plate(
        anchors[1], plates[close], 1
    )
    if min(elsewhere.sum(), _outside_densest_patch(anchors[1])) < FEWEST_ELSEWHERE:
        return ONE_PATCH
    left, top, width, height = cv2.boundingRect(seen)
    crop = np.diag([FRAME_SCALE, FRAME_SCALE, 1]) @ [[1, 0, -left], [0, 1, -top], [0, 0, 1]]
    size = round(FRAME_SCALE * width), round(FRAME_SCALE * height)
    sides = np.argsort([far, close])
    return Alignment(np.stack([crop @ matrix, crop])[sides], size, anchors[sides], int(far))


def _zoom(matrix: NDArray, points: NDArray) -> float | None:
    """How much it enlarges the points' surroundings, unless it mirrors, squashes or tears them."""
    at, across, down = (project(matrix, points + step) for step in ((0, 0), (1, 0), (0, 1)))
    jacobians = np.stack([across - at, down - at], axis=-1)
    if not np.isfinite(jacobians).all() or (np.linalg.det(jacobians) <= 0).any():
        return None
    longer, shorter = np.linalg.svd(jacobians, compute_uv=False).T
    plausible = (longer < _MAX_SQUASH * shorter) & (longer < _MAX_ZOOM) & (shorter > 1 / _MAX_ZOOM)
    return float(np.median(np.sqrt(longer * shorter))) if plausible.mean() > 0.9 else None


def _seen(far: NDArray, close: NDArray, matrix: NDArray) -> NDArray:
    """The part of `close` that `far` shows too."""
    return cv2.warpPerspective(
        np.ones_like(far), matrix, close.shape[::-1], flags=cv2.INTER_NEAREST
    )


def _patch_matches(far: NDArray, close: NDArray, matrix: NDArray) -> NDArray:
    """Corners of `close` with one clear match in `far`, and neighbours that moved the same way."""
    side, reach = 2 * _PATCH + 1, _PATCH + _SEARCH
    inside = cv2.erode(_seen(far, close, matrix), np.ones((side, side), np.uint8), borderValue=(0,))
    ours = cv2.GaussianBlur(close, (0, 0), 1)
    moved = cv2.GaussianBlur(cv2.warpPerspective(far, matrix, close.shape[::-1]), (0, 0), 1)
    theirs = np.pad(moved, _SEARCH, "edge")
    corners = cv2.goodFeaturesToTrack(ours, 400, 0.003, 12, mask=inside, blockSize=7)
    rows = []
    for x, y in [] if corners is None else corners.reshape(-1, 2).astype(int) - _PATCH:
        around = theirs[y : y + 2 * reach + 1, x : x + 2 * reach + 1]
        scores = cv2.matchTemplate(around, ours[y : y + side, x : x + side], cv2.TM_CCOEFF_NORMED)
        _, best, _, place = cv2.minMaxLoc(scores)
        if best > _ALIKE and best - cv2.circle(scores, place, 5, (-1,), -1).max() > _DISTINCT:
            rows.append((x + _PATCH, y + _PATCH, place[0] - _SEARCH, place[1] - _SEARCH))
    points, shifts = np.array(rows, float).reshape(-1, 2, 2).transpose(1, 0, 2)
    apart, unlike = (np.linalg.norm(each[:, None] - each, axis=-1) for each in (points, shifts))
    kept = ((apart < 50) & (unlike < 4)).sum(1) >= 3
    return np.stack([project(np.linalg.inv(matrix), (points + shifts)[kept]), points[kept]])


def _off_plate(points: NDArray, plate: NDArray | None, scale: float) -> NDArray[np.bool_]:
    if plate is None:
        return np.ones(len(points), bool)
    depths = [cv2.pointPolygonTest(plate, point, True) for point in points.tolist()]
    return np.array(depths) < -scale * _PATCH


def _outside_densest_patch(points: NDArray) -> int:
    """With a window's left edge at any point, and its top at any other."""
    offsets = points[None] - points[:, None]
    across, down = (
        ((offsets >= 0) & (offsets <= _SMALL_PATCH)).astype(np.float32).transpose(2, 0, 1)
    )
    return len(points) - int((across @ down.T).max())


def _centrality(alignment: Alignment, photos: Sequence[Pixels]) -> float:
    offsets = alignment.anchors / [[photo.shape[1::-1]] for photo in photos] - 0.5
    return float(np.exp(-((offsets / 0.25) ** 2).sum(-1)).sum())
