"""Find the keyframes that show the same corners, however they were turned, mirrored or cropped.

Corners are found and described by ORB. Those with like descriptions vote for pairs of keyframes,
in time that grows in step with their number, and RANSAC fits a pose to the few pairs that win.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vericam_assets.clustering.graph import Labels
from vericam_assets.core.files import digest
from vericam_assets.core.home_cache import small_cache
from vericam_assets.discovery.poses import MIRROR, Pose
from vericam_assets.parameters import METHOD
from vericam_assets.sources.bars import inside_bars, outside_tilt
from vericam_assets.sources.edges import SIZE
from vericam_assets.sources.frames import Frame
from vericam_assets.sources.images import Pixels, decode_grey
from vericam_assets.sources.signatures import measured

_MARKS = METHOD.landmarks
# `bits` describes the corner as it is, and then as a mirror shows it.
_CORNER = np.dtype([("place", np.float16, 2), ("angle", np.uint8), ("bits", np.uint8, (2, 32))])
_HEADER = 4
_DECODED = 200
# A description is looked up under this many of its parts. A part that more corners than this share
# is a caption's, or says nothing.
_PARTS, _COMMON = 12, 12
_ANGLES = 12


class Landmarks(NamedTuple):
    size: NDArray[np.uint16]
    corners: NDArray

    @classmethod
    def unpack(cls, stored: bytes) -> "Landmarks":
        return cls(np.frombuffer(stored, np.uint16, 2), np.frombuffer(stored[_HEADER:], _CORNER))


def landmarks_of(frames: Sequence[Frame]) -> list[Landmarks]:
    cache = small_cache(f"landmarks-{digest(asdict(METHOD.bars), asdict(_MARKS))}")
    return list(map(Landmarks.unpack, measured(cache, measure, frames)))


def _scene(picture: bytes) -> Pixels:
    """Just the part that its signature has, at a larger size."""
    small, large = (decode_grey(picture, size)[0] for size in (SIZE, (_DECODED,) * 2))
    scale = round(len(large) / len(small))
    rows, columns = (slice(scale * each.start, scale * each.stop) for each in inside_bars(small))
    return large[rows, columns]


def measure(picture: bytes) -> bytes:
    scene: NDArray = _scene(picture)
    outside = outside_tilt(cv2.resize(scene, SIZE, interpolation=cv2.INTER_AREA))
    shown = 1 if outside is None else max(float((outside == 0).mean()), 0.4)
    scale = (_MARKS.pixels / scene.size / shown) ** 0.5
    width, height = (int(np.clip(side * scale, 64, 1024)) for side in scene.shape[::-1])
    resampling = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    scene = cv2.resize(scene, (width, height), interpolation=resampling)
    orb = cv2.ORB.create(
        _MARKS.kept,
        _MARKS.size_step,
        _MARKS.sizes,
        edgeThreshold=_MARKS.patch // 2,
        patchSize=_MARKS.patch,
        fastThreshold=_MARKS.contrast,
    )
    inside = None if outside is None else cv2.resize(~outside, (width, height), interpolation=0)
    # Dark parts get as many corners as light ones.
    points, plain = orb.detectAndCompute(scene := cv2.createCLAHE(3, (4, 4)).apply(scene), inside)
    corners = np.zeros(len(points), _CORNER)
    if points:
        flipped = [
            cv2.KeyPoint(width - 1 - p.pt[0], p.pt[1], p.size, (180 - p.angle) % 360, 0, p.octave)
            for p in points
        ]
        corners["place"] = cv2.KeyPoint.convert(points)
        corners["angle"] = [int(point.angle / 360 * 256) % 256 for point in points]
        corners["bits"] = np.stack([plain, orb.compute(cv2.flip(scene, 1), flipped)[1]], axis=1)
    return np.array([width, height], np.uint16).tobytes() + corners.tobytes()


class Descriptions:
    """Corners' descriptions, each filed under several short parts of it."""

    def __init__(self, known: NDArray[np.uint8]) -> None:
        self._known = np.ascontiguousarray(known).view(np.uint64)
        self._keys = 2 ** int(np.clip(np.log2(len(known) + 1) + 1, 12, 25))
        self._tables = []
        for keys in self._parts(known):
            starts = np.r_[0, np.bincount(keys, minlength=self._keys).cumsum()].astype(np.uint32)
            self._tables.append((starts, np.argsort(keys).astype(np.uint32)))

    def _parts(self, bits: NDArray[np.uint8]) -> Iterator[NDArray]:
        for start in np.linspace(0, 28, _PARTS, dtype=int):
            yield bits[:, start : start + 4].view("<u4")[:, 0] & (self._keys - 1)

    def matches(self, queries: NDArray[np.uint8]) -> tuple[Labels, Labels]:
        """The rows of queries and of known descriptions that are alike, and agree in some part."""
        found, words = [], queries.view(np.uint64)
        for keys, (starts, order) in zip(self._parts(queries), self._tables, strict=True):
            counts = starts[keys + 1].astype(np.int64) - (first := starts[keys])
            counts[counts > _COMMON] = 0
            query = np.arange(len(keys)).repeat(counts)
            rows = order[np.arange(len(query)) + (first - counts.cumsum() + counts)[query]]
            bits = np.bitwise_count(words.take(query, 0) ^ self._known.take(rows, 0))
            close = (
                bits[:, 0] + bits[:, 1] + (bits[:, 2] + bits[:, 3]).astype(np.uint16)
                <= _MARKS.differing
            )
            found.append(query[close] * len(self._known) + rows[close])
        codes = np.sort(np.concatenate(found))
        return np.divmod(codes[np.diff(codes, prepend=-1) > 0], max(len(self._known), 1))


def likely_pairs(marks: Sequence[Landmarks], framings: Labels, asking: Labels) -> Labels:
    """Rows of a frame that is `asking`, one in another framing, and whether it is mirrored."""
    owners = np.arange(len(marks), dtype=np.int32).repeat([len(each.corners) for each in marks])
    angles = np.concatenate([each.corners["angle"] for each in marks])
    known = Descriptions(np.concatenate([each.corners["bits"][:, 0] for each in marks]))

    def partners(row: int) -> list[tuple[int, int, int]]:
        corners = marks[row].corners
        query, match = known.matches(np.ascontiguousarray(corners["bits"]).reshape(-1, 32))
        apart = framings[owners[match]] != framings[row]
        (query, mirrored), match = np.divmod(query[apart], 2), match[apart]
        # The corners of a true pair have all turned by one angle.
        own = corners["angle"][query].astype(np.int64)
        sector = (angles[match] - np.where(mirrored, 128 - own, own)) % 256 * _ANGLES // 256
        pair = 2 * owners[match] + mirrored
        cast = np.concatenate([pair * _ANGLES + (sector + step) % _ANGLES for step in (0, 1)])
        ballots, votes = np.unique(cast, return_counts=True)
        ranked = ballots[np.argsort(-votes, kind="stable")][: (votes >= _MARKS.votes).sum()]
        best = list(dict.fromkeys((ranked // _ANGLES).tolist()))[: _MARKS.examined]
        return [(row, each // 2, each % 2) for each in best]

    return np.array([each for row in asking.tolist() for each in partners(row)], np.int64).reshape(
        -1, 3
    )


def fit_pose(first: Landmarks, second: Landmarks, mirrored: int) -> Pose | None:
    ours, theirs = first.corners, second.corners
    matcher = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)
    matches = matcher.match(ours["bits"][:, mirrored].copy(), theirs["bits"][:, 0].copy())
    close = [(m.queryIdx, m.trainIdx) for m in matches if m.distance <= _MARKS.differing + 8]
    if len(close) < _MARKS.inliers:
        return None
    here, there = (
        side["place"][rows].astype(np.float32) + 0.5
        for side, rows in zip((ours, theirs), np.array(close).T, strict=True)
    )
    if mirrored:
        here[:, 0] = first.size[0] - here[:, 0]
    matrix, inliers = cv2.estimateAffinePartial2D(
        here, there, ransacReprojThreshold=_MARKS.within, maxIters=300
    )
    if matrix is None or inliers.sum() < _MARKS.inliers or np.hypot(*matrix[0, :2]) < 0.1:
        return None
    pixels = np.vstack([matrix, [0, 0, 1]]) @ np.diag([*first.size, 1])
    pose: Pose = np.diag([*1 / second.size, 1]) @ pixels
    return pose @ MIRROR if mirrored else pose
