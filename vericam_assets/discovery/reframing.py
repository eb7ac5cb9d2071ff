"""Recognise a camera that has zoomed or panned, by its scene's local features.

Lowe, "Distinctive image features from scale-invariant keypoints" (2004), with the square root of
Arandjelović and Zisserman (2012).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from vericam_assets.clustering.graph import Vectors
from vericam_assets.parameters import METHOD
from vericam_assets.sources.frames import Frame
from vericam_assets.sources.images import Pixels, decode

_MATCH = METHOD.matching


@dataclass(frozen=True)
class Features:
    grey: Pixels
    points: Vectors
    # SIFT's histograms, which are whole numbers up to 255.
    counts: NDArray[np.uint8]

    @cached_property
    def descriptors(self) -> Vectors:
        raw = self.counts.astype(np.float32)
        roots: Vectors = np.sqrt(raw / np.maximum(raw.sum(axis=1, keepdims=True), 1))
        return roots


def find_features(frame: Frame) -> Features:
    picture = decode(frame.read(), at_least=int(math.sqrt(_MATCH.area))).convert("L")
    scale = math.sqrt(_MATCH.area / (picture.width * picture.height))
    grey = picture.resize((math.ceil(picture.width * scale), math.ceil(picture.height * scale)))
    detector = cv2.SIFT.create(_MATCH.keypoints, contrastThreshold=_MATCH.contrast)
    keypoints, descriptors = detector.detectAndCompute(np.asarray(grey), None)
    counts = np.asarray(descriptors if keypoints else [], np.uint8).reshape(-1, 128)
    points = np.array([keypoint.pt for keypoint in keypoints], np.float32).reshape(-1, 2)
    unit = (every := Features(np.asarray(grey), points, counts)).descriptors
    # A window in a row of windows matches one in any street, so repeated features go.
    one, other = np.nonzero(unit @ unit.T >= _MATCH.repeated_above)
    repeated = one[np.linalg.norm(points[one] - points[other], axis=1) > _MATCH.spot]
    return Features(every.grey, np.delete(points, repeated, 0), np.delete(counts, repeated, 0))


def _matches(first: Features, second: Features) -> Vectors:
    """Rows of x, y, x, y: mutual nearest neighbours that stand out from the second nearest."""
    if min(len(first.points), len(second.points)) < 2:
        return np.empty((0, 4), np.float32)
    cosines = first.descriptors @ second.descriptors.T
    rows, partner = np.arange(len(cosines)), cosines.argmax(axis=1)
    best = cosines[rows, partner]
    mutual = best >= cosines.max(axis=0)[partner]
    cosines[rows, partner] = 0
    keep = mutual & (1 - best < _MATCH.ratio**2 * (1 - cosines.max(axis=1)))
    return np.hstack([first.points[keep], second.points[partner[keep]]])


def inliers_between(first: Sequence[Features], second: Sequence[Features]) -> int:
    """How many spots in two views' scenes one zoom and shift maps onto each other.

    The matches of all frames are pooled, so the scene adds up and the traffic does not. A spot
    counts for more than one where the rest of the picture agrees, and for less where it does not.
    """
    matches = np.concatenate([_matches(a, b) for a, b in product(first, second)])
    # Logos and captions match without moving. So does an unmoved scene, which the embedding sees.
    matches = matches[np.linalg.norm(matches[:, :2] - matches[:, 2:], axis=1) > _MATCH.tolerance]
    if len(matches) < 4:
        return 0
    before, after = matches[:, :2].copy(), matches[:, 2:].copy()
    motion, agree = cv2.estimateAffinePartial2D(
        before, after, ransacReprojThreshold=_MATCH.tolerance
    )
    if (
        motion is None
        or abs(math.degrees(math.atan2(motion[1, 0], motion[0, 0]))) > _MATCH.max_degrees
    ):
        return 0
    sides = [points[agree.ravel() > 0] for points in (before, after)]
    inliers = min(len(np.unique(points // _MATCH.spot, axis=0)) for points in sides)
    if (
        inliers < _MATCH.min_inliers
        or not 1 / _MATCH.max_zoom < math.hypot(*motion[0, :2]) < _MATCH.max_zoom
    ):
        return 0
    # Matches along one line or in one spot are a zebra crossing, a caption or a logo.
    if max(np.linalg.eigvalsh(np.cov(points.T))[0] for points in sides) < _MATCH.min_spread**2:
        return 0
    # Look-alike cars and signs match between any two streets, but what lies around them does not.
    agreement = max(_agreement(a.grey, b.grey, motion) for a, b in product(first, second))
    least, rise, most = _MATCH.weight
    return round(inliers * min(least + rise * max(agreement, 0), most))


def _agreement(first: Pixels, second: Pixels, motion: NDArray) -> float:
    """The correlation of edge directions in the median block of what two frames share."""
    if (zoom := math.hypot(*motion[0, :2])) > 1:
        return _agreement(second, first, cv2.invertAffineTransform(motion))
    size = second.shape[::-1]
    moved = cv2.warpAffine(cv2.GaussianBlur(first, (0, 0), 0.4 / zoom), motion, size)
    covered = cv2.warpAffine(np.ones_like(first), motion, size, flags=cv2.INTER_NEAREST)
    shared = cv2.erode(covered, np.ones((7, 7), np.uint8)) > 0
    if not shared.any():
        return 0.0
    a, b = (_edge_directions(grey) * shared[..., None] for grey in (moved, second))
    left, top, width, height = cv2.boundingRect(shared.astype(np.uint8))
    both, first_only, second_only = (
        cv2.resize(
            terms.sum(2)[top : top + height, left : left + width],
            _MATCH.blocks,
            interpolation=cv2.INTER_AREA,
        )
        for terms in (a * b, a * a, b * b)
    )
    return float(np.median(both / np.sqrt(first_only * second_only + 1e-9)))


def _edge_directions(grey: NDArray) -> NDArray:
    """Angles are doubled, so that an edge is the same when its contrast reverses at night."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1)
    down, across = np.gradient(smooth)
    strength = across**2 + down**2 + 1
    doubled = np.dstack([across**2 - down**2, 2 * across * down]) / strength[..., None]
    # What prevails in a neighbourhood, such as the upright lines of buildings, says little.
    detail: NDArray = doubled - cv2.blur(doubled, (9, 9))
    return detail
