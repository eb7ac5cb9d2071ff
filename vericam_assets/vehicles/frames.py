"""Two aligned photos, resampled so that one place on the vehicle is one pixel in both.

A vehicle is not flat, so the homography leaves its parts a few pixels apart. A smooth optical flow
takes that up. It is too stiff to make a mark disappear.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from vericam_assets.datasets.images import PADDING_GREY, Pixels
from vericam_assets.vehicles.alignment import Alignment

_STIFFNESS = 7.0


class Frames:
    def __init__(
        self, photos: Sequence[Pixels], alignment: Alignment, view: NDArray | None = None, size: tuple[int, int] | None = None
    ) -> None:
        """`view` and `size` cut a training crop from the frame."""
        width, height = size or alignment.size
        self._matrices = alignment.to_frame if view is None else view @ alignment.to_frame
        self._far, self._shapes = alignment.far, [photo.shape[:2] for photo in photos]
        self._grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
        # For each photo, where each of the frame's pixels comes from.
        self.sources = [self._source(side, self._grid) for side in (0, 1)]
        pair, _ = self._resample(photos)
        self._flow = _flow(pair[1 - self._far], pair[self._far])
        self.sources[self._far] = self._source(self._far, self._grid + self._flow)
        # Grey outside the overlap.
        self.pair, self.overlap = self._resample(photos)

    def _source(self, side: int, points: NDArray) -> NDArray:
        return cv2.perspectiveTransform(points, np.linalg.inv(self._matrices[side]))

    def _take(self, side: int, image: NDArray) -> NDArray:
        return cv2.remap(image, self.sources[side], None, cv2.INTER_LINEAR)  # type: ignore[call-overload]

    def _resample(self, photos: Sequence[Pixels]) -> tuple[Pixels, NDArray[np.bool_]]:
        first, second = (
            cv2.inRange(source, np.zeros(2), np.array(shape[::-1]) - 1.0)
            for source, shape in zip(self.sources, self._shapes, strict=True)
        )
        pair = np.stack([self._take(side, photo) for side, photo in enumerate(photos)])
        overlap = np.minimum(first, second) > 0
        return greyed(pair, overlap), overlap

    def mask(self, masks: Sequence[NDArray]) -> NDArray[np.bool_]:
        """What is marked in either photo."""
        return (np.maximum(self._take(0, masks[0]), self._take(1, masks[1])) > 127) & self.overlap

    def in_photo(self, side: int, values: NDArray) -> NDArray:
        """A map of the frame as one of a photo, with -1 outside the overlap."""
        signed = np.where(self.overlap, values, -1).astype(np.float32)
        if side == self._far:
            x, y = (self._grid - self._flow).transpose(2, 0, 1)
            signed = np.asarray(cv2.remap(signed, x, y, cv2.INTER_NEAREST, borderValue=(-1,)))
        back, size = cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST, self._shapes[side][::-1]
        return cv2.warpPerspective(signed, self._matrices[side], size, flags=back, borderValue=(-1,))


def greyed(pair: Pixels, overlap: NDArray[np.bool_]) -> Pixels:
    blank = np.full_like(pair[0], PADDING_GREY[0])
    return np.stack([cv2.copyTo(frame, overlap.view(np.uint8), blank.copy()) for frame in pair])


def _flow(close: Pixels, far: Pixels) -> NDArray:
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setPatchSize(12)
    search.setPatchStride(4)
    search.setGradientDescentIterations(12)
    search.setVariationalRefinementIterations(0)
    greys = (_evened(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)) for frame in (close, far))
    return cv2.GaussianBlur(search.calc(*greys, None), (0, 0), _STIFFNESS)  # type: ignore[call-overload]


def _evened(grey: NDArray) -> NDArray:
    """Without the light, which would move the flow too."""
    detail = grey.astype(np.float32) - cv2.blur(grey, (21, 21))
    contrast = cv2.blur(np.abs(detail), (41, 41)) + 4
    even: NDArray = (128 + 40 * detail / contrast).clip(0, 255).astype(np.uint8)
    return even
