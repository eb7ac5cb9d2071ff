import io
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from vericam_assets.sources import images
from vericam_assets.sources.images import UnreadableImageError, decode, load_pixels
from vericam_assets_tests.support import encoded, picture

CLEAN = picture()
GREY = CLEAN.convert("L")


def deep(white):
    return Image.fromarray((np.asarray(GREY) * (white / 255)).round().astype(np.uint16))


def rotated_with_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(CLEAN.rotate(90, expand=True), "JPEG", exif=exif, quality=95)


def with_odd_exif():
    """Orientation 6, and an XResolution that is stored as text."""
    tags = struct.pack("<HHHIHH", 2, 0x0112, 3, 1, 6, 0) + struct.pack(
        "<HHI4sI", 0x011A, 2, 3, b"72", 0
    )
    exif = b"Exif\0\0II*\0" + struct.pack("<I", 8) + tags
    return encoded(CLEAN.rotate(90, expand=True), "JPEG", exif=exif, quality=95)


def thermal(dtype, low, span):
    values = (low + np.asarray(GREY, float) * span / 255).astype(dtype)
    values[0, :2] = 0, 60_000
    return encoded(Image.fromarray(values), "TIFF")


STRETCHED = ImageOps.autocontrast(GREY, 0.5)
TWINS = {
    "avif": (encoded(CLEAN, "AVIF", quality=95), CLEAN),
    "heic": (Path(__file__).with_name("turned.heic").read_bytes(), CLEAN),
    "jpeg 2000": (encoded(CLEAN, "JPEG2000"), CLEAN),
    "ppm": (encoded(CLEAN, "PPM"), CLEAN),
    "pgm": (encoded(deep(65535), "PPM"), GREY),
    "mpo": (encoded(CLEAN, "MPO", save_all=True, append_images=[GREY], quality=95), CLEAN),
    "odd exif": (with_odd_exif(), CLEAN),
    "no end marker": (encoded(CLEAN, "JPEG", quality=95)[:-2], CLEAN),
    "thermal": (thermal(np.uint16, 29_000, 600), STRETCHED),
    "celsius": (thermal(np.float32, -8, 20), STRETCHED),
    "webp": (encoded(CLEAN, "WEBP", quality=95), CLEAN),
    "tiff": (encoded(CLEAN, "TIFF"), CLEAN),
    "bmp": (encoded(CLEAN, "BMP"), CLEAN),
    "cmyk": (encoded(CLEAN.convert("CMYK"), "JPEG", quality=95), CLEAN),
    "alpha": (encoded(CLEAN.convert("RGBA")), CLEAN),
    "exif": (rotated_with_exif(), CLEAN),
    "grey": (encoded(GREY), GREY),
    "16-bit": (encoded(deep(65535)), GREY),
    "12-bit": (encoded(deep(4095), "TIFF"), GREY),
    "float": (encoded(Image.fromarray(np.asarray(GREY, np.float32) / 255), "TIFF"), GREY),
}


@pytest.mark.parametrize("kind", TWINS)
def test_an_image_decodes_like_its_clean_twin(kind):
    data, twin = TWINS[kind]
    difference = np.asarray(decode(data, 96), float) - np.asarray(twin.convert("RGB"))
    assert np.abs(difference).mean() < 4


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty file"),
        (b"<html>503</html>", "not an image"),
        (encoded(picture(size=(600, 400)), "JPEG")[:-4000], "truncated"),
        (encoded(CLEAN)[:-200], "truncated"),
    ],
    ids=["empty", "html", "jpeg", "png"],
)
def test_a_broken_file_gives_its_reason(data, reason):
    with pytest.raises(UnreadableImageError, match=reason):
        decode(data, 32)


def test_the_pixel_limit_is_checked_before_decoding(monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 96 * 64 - 1)
    with pytest.raises(UnreadableImageError, match="more than 6,143 pixels"):
        decode(encoded(CLEAN)[:-200], 32)


@pytest.mark.parametrize("portrait", [False, True])
def test_letterbox_centres_the_image_on_grey(portrait):
    red = Image.new("RGB", (200, 400) if portrait else (400, 200), (255, 0, 0))
    pixels = load_pixels(encoded(red), 224, 224, "letterbox")
    pixels = pixels.transpose(1, 0, 2) if portrait else pixels
    assert (pixels[56:168] == (255, 0, 0)).all()
    assert (pixels[:56] == 127).all()
    assert (pixels[168:] == 127).all()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_turned_as_pillow_turns_it(kind, orientation):
    (exif := Image.Exif())[0x0112] = orientation
    data = encoded(CLEAN, kind, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    assert np.array_equal(decode(data, 96), expected)


@pytest.mark.parametrize("options", [{}, {"restart_marker_blocks": 2}], ids=["plain", "restarts"])
def test_a_jpeg_that_is_cut_anywhere_is_whole_or_refused(options):
    data = encoded(picture(size=(64, 48)), "JPEG", **options)
    whole, read = np.asarray(decode(data, 64)), []
    for length in range(1, len(data)):
        with suppress(UnreadableImageError):
            assert np.array_equal(decode(data[:length], 64), whole), length
            read.append(len(data) - length)
    assert read[-2:] == [2, 1]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", TWINS)
def test_no_damage_raises_anything_but_a_reason(kind):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(25):
        data = np.frombuffer(TWINS[kind][0], np.uint8).copy()
        data[rng.integers(min(len(data), 300), size=3)] = rng.integers(256, size=3)
        try:
            outcomes.add(decode(data.tobytes(), 96).mode)
        except UnreadableImageError:
            outcomes.add("refused")
    assert outcomes <= {"RGB", "refused"}


def test_a_blank_deep_frame_is_not_stretched_into_a_scene():
    noise = np.random.default_rng(0).integers(30_000, 30_010, (64, 96), dtype=np.uint16)
    assert np.ptp(decode(encoded(Image.fromarray(noise), "TIFF"), 96)) <= 1
