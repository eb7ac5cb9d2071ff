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
from vericam_assets.core.parallel import in_order
from vericam_assets.discovery.poses import MIRROR, Pose
from vericam_assets.parameters import METHOD
from vericam_assets.sources.bars import inside_bars, outside_tilt
from vericam_assets.sources.edges import SIZE
from vericam_assets.sources.frames import Frame
from vericam_assets.sources.images import Pixels, decode_grey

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
    held = cache.get([frame.content for frame in frames])
    new = [frame for frame in frames if frame.content not in held]
    made = in_order(lambda frame: measure(frame.read()), new)
    cache.put(found := dict(zip((frame.content for frame in new), made, strict=True)))
    return [Landmarks.unpack(found.get(f.content) or held[f.content]) for f in frames]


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


def likely_pairs(marks: Sequence[Landmarks], views: Labels, asking: Labels) -> Labels:
    """Rows of a keyframe that is `asking`, one of another view, and whether it is mirrored."""
    owners = np.arange(len(marks)).repeat([len(each.corners) for each in marks])
    corners = np.concatenate([each.corners for each in marks])
    asked = np.flatnonzero(np.isin(owners, asking))
    known = np.ascontiguousarray(corners["bits"][:, 0])
    queries = corners["bits"][asked].reshape(-1, 32)
    query, match = np.divmod(np.unique(np.concatenate(list(_matches(queries, known)))), len(known))
    query, mirrored = asked[query // 2], query % 2
    # The corners of a true pair have all turned by one angle.
    angles = corners["angle"].astype(np.int64)
    turn = (angles[match] - np.where(mirrored, 128 - angles[query], angles[query])) % 256
    pair = (owners[query] * len(marks) + owners[match]) * 2 + mirrored
    apart = views[owners[query]] != views[owners[match]]
    sector = turn * _ANGLES // 256
    cast = [(pair * _ANGLES + (sector + step) % _ANGLES)[apart] for step in (0, 1)]
    ballots, votes = np.unique(np.concatenate(cast), return_counts=True)
    ranked = (ballots // _ANGLES)[votes >= _MARKS.votes][
        np.argsort(-votes[votes >= _MARKS.votes], kind="stable")
    ]
    ranked = ranked[np.sort(np.unique(ranked, return_index=True)[1])]
    ranked = ranked[np.argsort(ranked // (2 * len(marks)), kind="stable")]
    first = ranked // (2 * len(marks))
    best = np.arange(len(ranked)) - np.searchsorted(first, first) < _MARKS.examined
    pairs: Labels = np.c_[first, ranked // 2 % len(marks), ranked % 2][best]
    return pairs


def _matches(queries: NDArray[np.uint8], known: NDArray[np.uint8]) -> Iterator[Labels]:
    """Pairs of like descriptions, each as `query * len(known) + row`, a part at a time."""
    bits = int(np.clip(np.log2(len(known) + 1) + 1, 12, 28))
    long_queries, long_known = queries.view(np.uint64), known.view(np.uint64)

    def look_up(start: int) -> Labels:
        wanted, held = (
            np.ascontiguousarray(each[:, start : start + 4]).view("<u4")[:, 0] & (2**bits - 1)
            for each in (queries, known)
        )
        order, sizes = np.argsort(held), np.bincount(held, minlength=2**bits)
        counts = sizes[wanted]
        counts[counts > _COMMON] = 0
        query = np.arange(len(wanted)).repeat(counts)
        offsets = (sizes.cumsum() - sizes)[wanted] - (counts.cumsum() - counts)
        rows = order[np.arange(len(query)) + offsets[query]]
        differing = np.bitwise_count(long_queries.take(query, 0) ^ long_known.take(rows, 0))
        close = differing @ np.ones(4, np.uint16) <= _MARKS.differing
        found: Labels = query[close] * len(known) + rows[close]
        return found

    return in_order(look_up, np.linspace(0, 28, _PARTS, dtype=int))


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
