"""Two photos, resampled into their common frame."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from vericam_assets.sources.images import PADDING_GREY, Pixels
from vericam_assets.vehicles.alignment import Alignment, project


class Frames:
    def __init__(
        self,
        photos: Sequence[Pixels],
        alignment: Alignment,
        view: NDArray | None = None,
        size: tuple[int, int] | None = None,
    ) -> None:
        """`view` and `size` cut a training crop from the frame."""
        self._matrices = alignment.to_frame if view is None else view @ alignment.to_frame
        self._size, self._shapes = size or alignment.size, [photo.shape[:2] for photo in photos]
        whole = self._warp([np.full(shape, 255, np.uint8) for shape in self._shapes])
        self.overlap: NDArray[np.bool_] = whole.min(0) == 255
        self.pair = greyed(self._warp(photos), self.overlap)

    def _warp(self, images: Sequence[NDArray]) -> NDArray:
        both = zip(images, self._matrices, strict=True)
        return np.stack([cv2.warpPerspective(image, matrix, self._size) for image, matrix in both])

    def masks(self, masks: Sequence[NDArray]) -> NDArray[np.bool_]:
        """What is marked in each photo."""
        return self.overlap & (self._warp(masks) > 127)

    def mask(self, masks: Sequence[NDArray]) -> NDArray:
        """What is marked in either."""
        return np.asarray(self.masks(masks).any(0))

    def points_in_photo(self, side: int, area: tuple[NDArray, ...]) -> NDArray:
        """The x and y in a photo of the frame's rows and columns."""
        return project(np.linalg.inv(self._matrices[side]), np.column_stack(area[::-1]))

    def in_photo(self, side: int, values: NDArray) -> NDArray:
        """A map of the frame as one of a photo, with -1 outside the overlap."""
        signed = np.where(self.overlap, values, -1).astype(np.float32)
        back, size = cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST, self._shapes[side][::-1]
        return cv2.warpPerspective(
            signed, self._matrices[side], size, flags=back, borderValue=(-1,)
        )


def greyed(pair: Pixels, overlap: NDArray[np.bool_]) -> Pixels:
    """Grey outside the overlap."""
    blank = np.full_like(pair[0], PADDING_GREY[0])
    return np.stack([cv2.copyTo(frame, overlap.view(np.uint8), blank.copy()) for frame in pair])
