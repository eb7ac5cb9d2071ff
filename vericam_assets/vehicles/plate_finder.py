"""Finding a plate, which is no proof of a vehicle, and cloning it to test that."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from vericam_assets.sources.images import Pixels

_FEWEST_CHARACTERS = 4


def find_plate(photo: Pixels) -> NDArray | None:
    """The corners around the best row of dark characters on a light ground, if there is one."""
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    best, most = None, 0.0
    for window in (15, 31, 61):
        dark = cv2.adaptiveThreshold(
            grey, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, window, 12
        )
        _, labels, boxes, centres = cv2.connectedComponentsWithStats(dark, connectivity=4)
        width, height, area = boxes[:, 2:].T
        shaped = (
            (height >= 8) & (height < len(grey) / 3) & (width < 1.1 * height) & (5 * width > height)
        )
        found = np.flatnonzero(shaped & (area > 0.25 * width * height))
        sizes, apart = height[found], np.linalg.norm(centres[found, None] - centres[found], axis=-1)
        near = (apart < 1.6 * sizes) & (np.abs(np.log(sizes[:, None] / sizes)) < 0.25)
        count, groups = connected_components(near, directed=False)
        for members in (found[groups == group] for group in range(count)):
            if len(members) < _FEWEST_CHARACTERS:
                continue
            ink = np.isin(labels, members)
            centre, sides, angle = cv2.minAreaRect(cv2.findNonZero(ink.view(np.uint8)))
            margin = 0.8 * float(np.median(height[members]))
            inside = cv2.fillConvexPoly(
                np.zeros_like(grey), cv2.boxPoints((centre, sides, angle)).astype(np.int32), (1,)
            )
            paper = float(np.median(grey[(inside > 0) & ~ink]))
            merit = min(len(members), 8) ** 2 * (paper - grey[ink].mean()) * paper * margin**0.5
            if merit > most:
                best, most = (centre, (sides[0] + margin, sides[1] + margin), angle), merit
    if best is None:
        return None
    corners = cv2.boxPoints(best)
    return np.roll(corners, -int(corners.sum(1).argmin()), axis=0)


def clone_plate(donor: Pixels, plate: NDArray, photo: Pixels, place: NDArray) -> Pixels:
    """`photo` with the donor's plate over its own, at the same angle and with the same area."""
    own, other = (np.linalg.norm(each[[1, 3]] - each[0], axis=1) for each in (plate, place))
    stretch = (own / other) / (own / other).prod() ** 0.5
    axes = (place[[1, 3]] - place[0]) * stretch[:, None]
    target = place.mean(0) + (np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) - 0.5) @ axes
    matrix = cv2.getPerspectiveTransform(plate, target.astype(np.float32))
    moved = cv2.warpPerspective(donor, matrix, photo.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    cover = cv2.fillConvexPoly(
        np.zeros(photo.shape[:2], np.uint8), target.round().astype(np.int32), (1,)
    )
    return np.where(cover[..., None] > 0, moved, photo)
