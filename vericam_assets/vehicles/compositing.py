"""Make a test of two real photos of one vehicle: the view and the light change as they really did,
and the difference is known.
"""

from collections.abc import Sequence
from dataclasses import astuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vericam_assets.sources.images import Pixels
from vericam_assets.vehicles.alignment import Alignment, project
from vericam_assets.vehicles.marks import Random, draw_scrap, draw_shape
from vericam_assets.vehicles.plate_finder import find_plate

# A mark's longer side, as a share of its photo's width.
SMALLEST, LARGEST = 0.03, 0.12
# A mark's colours are this far from the paint in brightness: a share of the photo's white, and so
# many levels. Any less, and a faint one would be slighter than a stain.
_LEAST_CONTRAST, _LEAST_LEVELS = 0.3, 60
_FAINT_OPACITY = (0.35, 0.55)
_LITTER = np.array([(0.85, 0.7, 0.25), (0.65, 0.42, 0.2), (0.45, 0.55, 0.25), (0.9, 0.9, 0.85)])
_LUMA = np.array([0.3, 0.59, 0.11])
_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2


class Canvas:
    """Two aligned photos of one vehicle, and the places on it where a mark could be."""

    def __init__(self, photos: Sequence[Pixels], alignment: Alignment) -> None:
        self.photos, self.alignment = photos, alignment
        self.whites = [
            max(120.0, float(np.quantile(photo[::4, ::4].max(-1), 0.99))) for photo in photos
        ]
        anchors = alignment.anchors[0]
        plate = find_plate(photos[0])
        # There is no outline of the vehicle. It is near the matches, and ends below its plate.
        lowest = np.inf if plate is None else plate[:, 1].max() + 0.06 * photos[0].shape[1]
        rng = np.random.default_rng(0)
        on_it = anchors[anchors[:, 1] < lowest] if (anchors[:, 1] < lowest).sum() > 4 else anchors
        ends, share = on_it[rng.integers(len(on_it), size=(2, 800))], rng.random((800, 1))
        spots = share * ends[0] + (1 - share) * ends[1] + rng.normal((0, -10), 25, (800, 2))
        nearest = np.linalg.norm(spots[:, None] - anchors, axis=-1).argmin(1)
        parallax = alignment.anchors[1] - project(self.across(0), anchors)
        both = np.stack([spots, project(self.across(0), spots) + parallax[nearest]])
        sizes = np.array([[photo.shape[1::-1]] for photo in photos])
        margin = 0.07 * sizes[..., :1]
        usable = ((both > margin) & (both < sizes - margin)).all((0, 2)) & (spots[:, 1] < lowest)
        if plate is not None:
            usable &= [cv2.pointPolygonTest(plate, spot, True) < -6 for spot in spots.tolist()]
        self.spots = both[:, usable] if usable.any() else alignment.anchors
        # In the first photo, everything below this row is surely the ground.
        self.ground = lowest + 0.3 * photos[0].shape[1]

    def with_itself(self) -> "Canvas":
        """The first photo twice."""
        to_frame, size, anchors, _ = astuple(self.alignment)
        return Canvas([self.photos[0]] * 2, Alignment(to_frame[[0, 0]], size, anchors[[0, 0]], 1))

    def across(self, side: int) -> NDArray:
        """From one photo to the other."""
        return np.linalg.inv(self.alignment.to_frame[1 - side]) @ self.alignment.to_frame[side]


class Composite:
    """A copy of a canvas's photos to paint on. `masks` hold the rectangles of the differences."""

    def __init__(self, canvas: Canvas, split: str, rng: Random) -> None:
        self._canvas, self._split, self._rng = canvas, split, rng
        self.photos = [photo.copy() for photo in canvas.photos]
        self.masks = [np.zeros(photo.shape[:2], np.uint8) for photo in canvas.photos]

    def spot(self) -> NDArray:
        spots = self._canvas.spots
        return spots[:, self._rng.integers(spots.shape[1])]

    def spots_around(self, focus: NDArray, count: int) -> list[NDArray]:
        """Up to `count` within a crop's reach, and apart from each other and from the focus."""
        spots, close = self._canvas.spots, 1 - self._canvas.alignment.far
        near = np.flatnonzero(np.abs(spots[close] - focus[close]).max(1) < 95)
        left, chosen = spots[:, self._rng.permutation(near)], [focus]
        while len(chosen) <= count:
            left = left[:, np.abs(left[close] - chosen[-1][close]).max(1) > 34]
            if not left.size:
                break
            chosen.append(left[:, 0])
        return chosen[1:]

    def add_distractions(self) -> None:
        """What is no difference: marks in both photos, stains, and someone in the cab."""
        rng = self._rng
        for _ in range(rng.choice([0, 0, 1, 2])):
            self.add_mark(self.spot(), int(rng.integers(2)), faint=rng.random() < 0.4, twin=True)
        for _ in range(rng.integers(3)):
            self.add_stain(self.spot(), int(rng.integers(2)))
        if rng.random() < 0.25:
            self.add_person(int(rng.integers(2)))

    def add_mark(
        self, spot: NDArray, side: int, *, faint: bool, twin: bool = False, largest: float = LARGEST
    ) -> str:
        """Returns its kind. A `twin` goes into both photos, and so is no difference."""
        rng, canvas, photo = self._rng, self._canvas, self.photos[side]
        kind, shape = draw_shape(self._split, rng)
        length = rng.uniform(SMALLEST, largest) * photo.shape[1]
        sides = length * np.array([1, rng.uniform(0.5, 1)])[:: 1 if rng.random() < 0.75 else -1]
        turn = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 10), 1)[:, :2]
        corners = spot[side] + (_SQUARE * sides) @ turn
        paint = _brightness(photo, spot[side], length) / canvas.whites[side]
        colours = rng.random((40, 3)) * rng.choice([0.3, 1, 1], (40, 1))
        colours[::4] = 0.8 + 0.2 * colours[::4]
        apart = np.abs(colours @ _LUMA - paint)
        least = max(_LEAST_CONTRAST, _LEAST_LEVELS / canvas.whites[side])
        colours = colours[np.argsort(-np.minimum(apart, least), kind="stable")[:2]]
        opacity = rng.uniform(*_FAINT_OPACITY) if faint else 1
        box = _paint(photo, shape, corners, colours * canvas.whites[side], opacity, rng)
        if twin:
            moved = project(canvas.across(side), np.vstack([corners, spot[side]]))
            corners = moved[:4] - moved[4] + spot[1 - side]
            _paint(
                self.photos[1 - side],
                shape,
                corners,
                colours * canvas.whites[1 - side],
                opacity,
                rng,
            )
        else:
            self.masks[side][box] = 255
        return kind

    def add_stain(self, spot: NDArray, side: int) -> None:
        rng = self._rng
        cover = cv2.resize(rng.random(rng.integers(3, 9, 2)), (32, 32)) * np.outer(
            *[np.hanning(32)] * 2
        )
        corners = spot[side] + _SQUARE * rng.uniform(20, 80, 2)
        dirt = (
            np.array([[0.42, 0.36, 0.27]] * 2) * self._canvas.whites[side] * rng.uniform(0.5, 1.4)
        )
        _paint(
            self.photos[side],
            np.dstack([cover, 0 * cover]),
            corners,
            dirt,
            rng.uniform(0.15, 0.4),
            rng,
        )

    def add_litter(self) -> NDArray | None:
        """Leaves and scraps on the ground, in either photo. Returns where, if there is ground."""
        rng, canvas = self._rng, self._canvas
        height, width = self.photos[0].shape[:2]
        if canvas.ground > height - 30:
            return None
        middle = rng.uniform((0.1 * width, canvas.ground), (0.9 * width, height - 20))
        places = np.maximum(
            middle + rng.uniform(-60, 60, (rng.integers(2, 9), 2)), (0, canvas.ground)
        )
        for spot in np.stack([places, project(canvas.across(0), places)], axis=1):
            side, length = int(rng.integers(2)), rng.uniform(7, 28)
            turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 180), length)[:, :2]
            corners = spot[side] + (_SQUARE * (1, rng.uniform(0.3, 0.8))) @ turn
            colours = rng.choice(_LITTER) * rng.uniform(0.5, 1.1, (2, 1)) * canvas.whites[side]
            _paint(self.photos[side], draw_scrap(rng), corners, colours, rng.uniform(0.6, 1), rng)
        return np.stack([middle, project(canvas.across(0), middle[None])[0]])

    def add_person(self, side: int, spot: NDArray | None = None) -> None:
        """A head and shoulders, dim as behind glass. By default it is above the highest match."""
        rng, photo = self._rng, self.photos[side]
        figure = np.zeros((64, 64, 2), np.float32)
        cv2.ellipse(figure, (32, 62), (28, 26), 0, 0, 360, (1, 0), -1)
        cv2.ellipse(figure, (32, 22), (12, 16), 0, 0, 360, (1, 1), -1)
        size, top = rng.uniform(0.12, 0.2) * photo.shape[1], self._canvas.spots[side, :, 1].min()
        above = (rng.uniform(0.25, 0.75) * photo.shape[1], max(top - size / 2, size / 3))
        centre = above if spot is None else spot[side]
        colours = np.array([0.3 * rng.random(3), rng.uniform(0.3, 0.7) * np.array([1, 0.78, 0.65])])
        soft, white = cv2.GaussianBlur(figure, (0, 0), 1.5), self._canvas.whites[side]
        _paint(photo, soft, centre + size * _SQUARE, colours * white, rng.uniform(0.3, 0.6), rng)

    def swap_in(self, other: Canvas, side: int) -> None:
        """Another vehicle in this one's place, as a fixed camera would see it."""
        rng, photo = self._rng, self.photos[side]
        centre, axes = self.spot()[side], rng.uniform((60, 45), (190, 130))
        shift = np.hstack([np.eye(2), (centre - other.spots[0].mean(0))[:, None]])
        moved = cv2.warpAffine(
            other.photos[0], shift, photo.shape[1::-1], borderMode=cv2.BORDER_REFLECT
        )
        area = cv2.ellipse(
            np.zeros_like(self.masks[side]), (centre.tolist(), (2 * axes).tolist(), 0), (255,), -1
        )
        cover = cv2.blur(area, (25, 25)).astype(np.float32) / 255
        photo[:] = cv2.blendLinear(moved, photo, cover, 1 - cover)
        self.masks[side][area > 0] = 255

    def repaint(self, side: int) -> None:
        """The same model in another colour."""
        rng, photo, spots = self._rng, self.photos[side], self._canvas.spots[side]
        body = cv2.fillConvexPoly(
            np.zeros_like(self.masks[side]), cv2.convexHull(spots.astype(np.int32)), (1,)
        )
        smooth, white = cv2.blur(photo, (9, 9)), self._canvas.whites[side]
        old = smooth[tuple(self.spot()[side].astype(int)[::-1])].astype(float)
        near = cv2.inRange(smooth, old - 0.22 * white, old + 0.22 * white) * cv2.dilate(
            body, np.ones((61, 61))
        )
        colours = rng.random((12, 3)) ** 2 * white
        new = colours[
            np.abs((colours - old) - (colours - old).mean(1, keepdims=True)).sum(1).argmax()
        ]
        cover = cv2.blur(near, (7, 7)).astype(np.float32) / 255
        photo[:] = cv2.blendLinear(cv2.add(photo, tuple(new - old)), photo, cover, 1 - cover)
        self.masks[side][near > 0] = 255


def _brightness(photo: Pixels, centre: NDArray, length: float) -> float:
    around = cv2.getRectSubPix(photo, (round(length),) * 2, centre.tolist())
    return float(np.median(around @ _LUMA))


def _paint(
    photo: Pixels, shape: NDArray, corners: NDArray, colours: NDArray, opacity: float, rng: Random
) -> tuple[slice, slice]:
    """Blend a shape in, with the photo's own shading, softness and grain. Returns its rectangle."""
    limit = photo.shape[1::-1]
    low = np.clip(np.floor(corners.min(0)) - 2, 0, limit).astype(int)
    high = np.clip(np.ceil(corners.max(0)) + 3, 0, limit).astype(int)
    if (high - low).min() < 2:
        return np.s_[:0, :0]
    area = photo[low[1] : high[1], low[0] : high[0]]
    size = np.clip(np.linalg.norm(corners[[1, 3]] - corners[0], axis=1).round(), 2, 256).astype(int)
    small = cv2.resize(shape.astype(np.float32), size.tolist(), interpolation=cv2.INTER_AREA)
    source, target = (
        ((_SQUARE + 0.5) * size - 0.5).astype(np.float32),
        (corners - low).astype(np.float32),
    )
    masks = cv2.warpPerspective(
        small, cv2.getPerspectiveTransform(source, target), area.shape[1::-1]
    )
    left, top, width, height = cv2.boundingRect((masks[..., 0] > 0.4).view(np.uint8))
    cover, second = cv2.GaussianBlur(masks, (0, 0), rng.uniform(0.4, 0.9)).transpose(2, 0, 1)[
        ..., None
    ]
    light = cv2.blur(area, (9, 9)).mean(-1, keepdims=True) + 30
    ink = (colours[0] + second * (colours[1] - colours[0])) * (light / light.mean()) ** 0.3
    ink += rng.normal(0, 2, area.shape)
    area[:] = (area + opacity * cover * (ink - area)).round().clip(0, 255)
    return np.s_[low[1] + top : low[1] + top + height, low[0] + left : low[0] + left + width]
