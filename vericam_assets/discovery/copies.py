"""Find the framings that show one scene: mirrored, turned or cropped copies, and steps of a pan.

Corners and flipped signatures each propose poses, and the edges have the last word on all of them.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from vericam_assets.clustering.graph import Labels, Vectors, unit_rows
from vericam_assets.clustering.groups import connect, members_of
from vericam_assets.core.parallel import batches, in_order
from vericam_assets.core.scratch import BLOCK
from vericam_assets.discovery.landmarks import fit_pose, landmarks_of, likely_pairs
from vericam_assets.discovery.likeness import Gallery, shortened
from vericam_assets.discovery.poses import (
    FLIPS_AND_TURNS,
    Pose,
    agreement,
    area,
    is_still,
    moved,
)
from vericam_assets.parameters import METHOD
from vericam_assets.sources.frames import Frame
from vericam_assets.sources.signatures import signatures_of


class Copy(NamedTuple):
    """The `pose` takes the `first` to the `second`."""

    first: int
    second: int
    pose: Pose
    # Whether it is plainly one photograph, or else perhaps one scene at another time.
    identical: bool = False


def by_corners(frames: Sequence[Frame], framings: Labels, new: Labels) -> list[Copy]:
    """Pairs of frames, of which at least one is `new`."""
    marks, signatures = landmarks_of(frames), signatures_of(frames)
    pairs = likely_pairs(marks, framings, new)
    pairs = pairs[np.unique(np.c_[np.sort(pairs[:, :2]), pairs[:, 2]], True, axis=0)[1]]

    def examine(pair: list[int]) -> Copy | None:
        first, second, mirrored = pair
        pose = fit_pose(marks[first], marks[second], mirrored)
        if pose is None or is_still(pose):
            return None
        ours, theirs = signatures[[first, second]].astype(np.float32)
        found = agreement(ours, theirs, pose)
        return Copy(first, second, pose, found.identical) if found.plain else None

    return list(filter(None, in_order(examine, pairs.tolist())))


def by_flipping(sums: Vectors, new: Labels) -> Iterator[Copy]:
    """Pairs of framings. Unlike corners, edges match a night frame with one by day."""
    gallery = Gallery(sums)
    for rows in batches(new, BLOCK // len(FLIPS_AND_TURNS)):
        tried = [(row, pose) for row in rows.tolist() for pose in FLIPS_AND_TURNS]
        queries = unit_rows(np.stack([moved(sums[row], pose) for row, pose in tried]))
        best = gallery.roughly_nearest(shortened(queries))
        cosines = np.einsum("ij,ij->i", queries, gallery.signatures[best])
        for place in np.flatnonzero(cosines > METHOD.views.joined_above):
            (row, pose), other = tried[place], int(best[place])
            if row != other and agreement(sums[row], sums[other], pose).plain:
                yield Copy(row, other, pose)


def views_from(count: int, copies: Sequence[Copy]) -> Labels:
    """A view for each of so many framings."""
    return connect(count, [copy.first for copy in copies], [copy.second for copy in copies])


def in_one_pose(
    sums: Vectors, sizes: Labels, views: Labels, copies: Iterable[Copy]
) -> tuple[Vectors, Labels]:
    """Each view's sum of signatures, and the framing that it is in: a common and wide one."""
    poses = {(first, second): pose for first, second, pose, _ in copies}
    poses |= {(second, first): np.linalg.inv(pose) for (first, second), pose in poses.items()}
    ends = np.array(list(poses), np.int64).reshape(-1, 2).T
    graph = sparse.csr_array((np.ones(len(poses)), tuple(ends)), (len(sums),) * 2)
    groups = members_of(views)
    mains = np.array([rows[0] for rows in groups])
    merged = sums[mains]
    for view, rows in enumerate(groups):
        if len(rows) == 1:
            continue
        order, parents = sparse.csgraph.breadth_first_order(graph[rows][:, rows], 0)
        to_first = {rows[0]: np.eye(3)}
        for row, parent in zip(rows[order[1:]], rows[parents[order[1:]]], strict=True):
            to_first[row] = to_first[parent] @ poses[row, parent]
        main = mains[view] = max(to_first, key=lambda row: sizes[row] * area(to_first[row]) ** 2)
        back = np.linalg.inv(to_first.pop(main))
        merged[view] = sums[main] + sum(moved(sums[row], back @ p) for row, p in to_first.items())
    return merged, mains
