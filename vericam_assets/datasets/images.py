"""Decode an image as people really save it, and fit it to a network's input."""

import io
import warnings
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from vericam_assets.errors import VeriCamError

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF")
SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"})
MAX_PIXELS = 80_000_000
PADDING_GREY = (127, 127, 127)

Fit = Literal["letterbox", "stretch"]
Pixels = NDArray[np.uint8]

# Pillow's own warning starts above MAX_PIXELS, where `decode` refuses the image anyway.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class UnreadableImageError(VeriCamError):
    """The message is the reason alone; the caller knows the file's name."""


def decode(data: bytes, at_least: int) -> Image.Image:
    """Decode to upright RGB. A JPEG may come out reduced, to sides of `at_least` or more."""
    if not data:
        raise UnreadableImageError("empty file")
    too_large = UnreadableImageError(f"more than {MAX_PIXELS:,} pixels")
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise too_large
        image.draft(None, (at_least, at_least))
        image.load()
        return _to_rgb(ImageOps.exif_transpose(image))
    except Image.DecompressionBombError as error:
        raise too_large from error
    except UnidentifiedImageError as error:
        raise UnreadableImageError("not an image") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise UnreadableImageError("truncated or damaged") from error


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):
        # Pillow would clip deep grey to white. Sensors often fill only 10 or 12 of the 16 bits.
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        peak = float(values.max())
        white = next((top for top in (1, 255, 1023, 4095, 65535) if peak <= top), peak)
        image = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    elif image.has_transparency_data:
        image = image.convert("RGBA")
    return image.convert("RGB")


def load_pixels(data: bytes, height: int, width: int, fit: Fit) -> Pixels:
    """An encoded image as a height x width x 3 array."""
    return fit_pixels(decode(data, max(height, width)), height, width, fit)


def fit_pixels(image: Image.Image, height: int, width: int, fit: Fit) -> Pixels:
    if fit == "stretch":
        return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
    scale = min(width / image.width, height / image.height)
    inner = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    canvas = Image.new("RGB", (width, height), PADDING_GREY)
    corner = ((width - inner[0]) // 2, (height - inner[1]) // 2)
    canvas.paste(image.resize(inner, Image.Resampling.BICUBIC), corner)
    return np.asarray(canvas)
