import numpy as np
import pytest
from PIL import Image

from vericam_assets.datasets import images
from vericam_assets.datasets.images import UnreadableImageError, decode, load_pixels
from vericam_assets_tests.support import encoded, picture

CLEAN = picture()
GREY = CLEAN.convert("L")


def deep(white):
    return Image.fromarray((np.asarray(GREY) * (white / 255)).round().astype(np.uint16))


def rotated_with_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(CLEAN.rotate(90, expand=True), "JPEG", exif=exif, quality=95)


TWINS = {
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
