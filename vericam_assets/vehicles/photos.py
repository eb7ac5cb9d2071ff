"""A photo at the one size at which vehicles are compared."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import read_bytes
from vericam_assets.sources.images import MAX_PIXELS, Pixels, UnreadableImageError, decode

# The side of a square of the same area. Lengths in pixels elsewhere are at this size.
WORKING_SIDE = 464
_LONGEST_ASPECT = 8


@dataclass(frozen=True)
class Photo:
    pixels: Pixels
    # The width and height of the upright original.
    size: tuple[int, int]

    @classmethod
    def load(cls, path: Path, data: bytes | None = None) -> "Photo":
        try:
            image = decode(data or read_bytes(path), MAX_PIXELS)
        except UnreadableImageError as error:
            raise VeriCamError(f"Cannot read {path}: {error}.") from error
        if max(image.size) > _LONGEST_ASPECT * min(image.size):
            raise VeriCamError(f"{path} has one side over {_LONGEST_ASPECT} times the other.")
        scale = WORKING_SIDE / (image.width * image.height) ** 0.5
        working = round(scale * image.width), round(scale * image.height)
        return cls(np.asarray(image.resize(working, Image.Resampling.BICUBIC)), image.size)

    @property
    def scale(self) -> np.ndarray:
        """Original pixels for each working one, across and down."""
        return np.divide(self.size, self.pixels.shape[1::-1])
