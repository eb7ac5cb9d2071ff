"""Decode an image as people really save it, and fit it to a network's input."""

import io
import warnings
from contextlib import suppress
from typing import IO, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from vericam_assets.core.errors import VeriCamError

FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "JPEG2000", "PPM"]
MAX_PIXELS = 80_000_000
PADDING_GREY = (127, 127, 127)
# What sets a picture upright, by its EXIF orientation.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Deep grey that spans less than this share of its scale is stretched, but noise is not.
_NARROW, _NOISE_COUNTS = 0.25, 16

Fit = Literal["letterbox", "stretch"]
Pixels = NDArray[np.uint8]

# A machine that only trains lacks it, and its packed job has no HEIC file.
with suppress(ModuleNotFoundError):
    import pi_heif

    pi_heif.register_heif_opener()
    FORMATS.append("HEIF")

# Pillow's own warning starts above MAX_PIXELS, where `decode` refuses the image anyway.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# It also warns of odd EXIF tags, without naming the file.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")


class UnreadableImageError(VeriCamError):
    """The message is the reason alone; the caller knows the file's name."""


def decode(data: bytes, at_least: int) -> Image.Image:
    """Upright RGB with no metadata. A JPEG may come out reduced, to sides of `at_least` or more."""
    return _decode(data, (at_least, at_least), "RGB")[0]


def decode_grey(data: bytes, at_least: tuple[int, int]) -> tuple[Pixels, Image.Exif]:
    """The same in grey, for which a JPEG's colours are not computed, with the file's EXIF."""
    picture, exif = _decode(data, at_least, "L")
    return np.asarray(picture), exif


def upright_size(file: IO[bytes]) -> tuple[int, int]:
    """The width and height of a picture that has been read before, from its header."""
    image = Image.open(file, formats=FORMATS)
    sideways = _exif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return (image.height, image.width) if sideways else image.size


def _decode(data: bytes, size: tuple[int, int], mode: str) -> tuple[Image.Image, Image.Exif]:
    if not data:
        raise UnreadableImageError("empty file")
    try:
        try:
            image = _load(data, size, mode)
        except OSError:
            if not _lacks_only_its_end(data := data.removesuffix(b"\xff")):
                raise
            image = _load(data + b"\xff\xd9", size, mode)
        return _plain(image, mode), _exif(image)
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(f"more than {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise UnreadableImageError("not an image") from error
    except MemoryError:
        raise
    except Exception as error:
        # Decoders raise errors of every kind, and no single file may end a run.
        raise UnreadableImageError("truncated or damaged") from error


def _load(data: bytes, size: tuple[int, int] | None = None, mode: str | None = None) -> Image.Image:
    image = Image.open(io.BytesIO(data), formats=FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    image.draft(mode, size)
    image.load()
    return image


def _lacks_only_its_end(data: bytes) -> bool:
    """Whether this is a JPEG that has all its pixels, so that what follows changes none."""
    if not data.startswith(b"\xff\xd8"):
        return False

    def followed_by(filler: bytes) -> bytes:
        # A file that was cut before a restart marker reads on only after that marker.
        restarts = b"".join(filler + bytes([0xFF, 0xD0 + number]) for number in range(8))
        return _load(data + restarts + filler + b"\xff\xd9").tobytes()

    return len({followed_by(bytes([byte]) * 64) for byte in (0x00, 0x6B, 0xD5)}) == 1


def _exif(image: Image.Image) -> Image.Exif:
    with suppress(Exception):
        return image.getexif()
    return Image.Exif()


def _plain(image: Image.Image, mode: str = "RGB") -> Image.Image:
    # Pillow's `exif_transpose` writes every tag again, which fails on the odd ones.
    with suppress(Exception):
        image = image.transpose(_TURNS[int(image.getexif()[ExifTags.Base.Orientation])])
    if image.mode == "F" or image.mode.startswith("I"):
        image = _to_eight_bits(image)
    elif image.has_transparency_data:
        image = image.convert("RGBA")
    # Not every mode converts straight to grey.
    (plain := (image if image.mode == mode else image.convert("RGB")).convert(mode)).info.clear()
    return plain


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip deep grey to white. Sensors often fill only 10 or 12 of the 16 bits, and a
    thermal camera only a narrow band of them.
    """
    values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
    peak = float(values.max())
    black, white = 0.0, next((top for top in (1, 255, 1023, 4095, 65535) if peak <= top), peak)
    # Dead and hot pixels do not set the band.
    low, high = map(float, np.quantile(values, [0.005, 0.995]))
    noise = 0 if image.mode == "F" else _NOISE_COUNTS
    if high - low > noise and (high - low < _NARROW * white or low < 0):
        black, white = low, high
    levels = (values - black) * (255 / (white - black))
    return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))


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


def losslessly(image: Image.Image) -> bytes:
    """A PNG file of the upright picture, with none of its metadata."""
    _plain(image).save(buffer := io.BytesIO(), "PNG", compress_level=1)
    return buffer.getvalue()
