import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageOps

from vericam_assets.clustering.graph import unit_rows
from vericam_assets.sources.bars import inside_bars
from vericam_assets.sources.images import decode_grey
from vericam_assets.sources.serials import device_of
from vericam_assets.sources.signatures import signature_of, unpack
from vericam_assets.synthetic.scenes import Street
from vericam_assets_tests.support import encoded


def street(seed, time="afternoon"):
    rng = np.random.default_rng(seed)
    return Street(rng).photograph(time, False, rng)[0].resize((640, 360))


def cosine(*pictures):
    first, second = unit_rows(unpack([signature_of(encoded(each, "JPEG")) for each in pictures]))
    return first @ second


def captioned(frame):
    ImageDraw.Draw(frame).text((20, 10), "CAMERA 12  2026-03-01", "white", font_size=24)
    return frame


ALTERATIONS = {
    "negative": ImageOps.invert,
    "darker": lambda frame: frame.point(lambda level: level // 3),
    "smaller": lambda frame: frame.reduce(3),
    "letterbox": lambda frame: ImageOps.pad(frame, (640, 640)),
    "grey letterbox": lambda frame: ImageOps.pad(frame, (640, 480), color=(114,) * 3),
    "captioned letterbox": lambda frame: captioned(ImageOps.pad(frame, (640, 480))),
    "pillarbox": lambda frame: ImageOps.pad(frame, (1600, 360)),
    "white border": lambda frame: ImageOps.expand(frame, 60, "white"),
    "padded twice": lambda frame: ImageOps.pad(ImageOps.pad(frame, (640, 480)), (900, 480)),
}


@pytest.mark.parametrize("alter", ALTERATIONS.values(), ids=ALTERATIONS)
def test_a_scene_keeps_its_signature_and_shares_it_with_no_other(alter):
    assert cosine(street(0), alter(street(0))) > 0.5
    assert cosine(alter(street(0)), alter(street(1))) < 0.2


@pytest.mark.parametrize("seed", range(5))
def test_a_night_that_fades_to_black_has_no_bars(seed):
    fading = np.sin(np.linspace(-0.5, np.pi + 0.5, 360)).clip(0)[:, None] ** 2
    grey = (np.asarray(street(seed, "night").convert("L")) * fading).astype(np.uint8)
    assert grey[inside_bars(grey)].shape == grey.shape


def device(make, **details):
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = make
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[k]: v for k, v in details.items()})
    return device_of(decode_grey(encoded(Image.new("L", (8, 8)), "JPEG", exif=exif), (8, 8))[1])


@pytest.mark.parametrize(
    ("start", "offset", "encoding"),
    [
        (b"\x01\xf1", 42, "utf-16-le"),
        (b"RECONYXH2\0", 126, "utf-16-le"),
        (b"RECONYXUF\0", 75, "ascii"),
    ],
)
def test_a_maker_note_gives_the_same_device_as_the_standard_tag(start, offset, encoding):
    note = start.ljust(offset, b"\x07") + "P900HF1116872\0\0".encode(encoding) + b"\x07" * 40
    assert device("RECONYX", MakerNote=note) == device("Reconyx ", BodySerialNumber="P900HF1116872")
    assert device("Other", MakerNote=note) is None


def test_devices_differ_by_number_and_by_make():
    serials = [("A", "4711"), ("A", "4712"), ("B", "4711"), ("A", "12340"), ("A", "0017")]
    assert len({device(make, BodySerialNumber=serial) for make, serial in serials} - {None}) == 5


@pytest.mark.parametrize(
    "serial", ["", " ", "N/A", "0000000", "0000001", "9999-9999", "01234567890123456789", "123456"]
)
def test_a_placeholder_names_no_device(serial):
    assert device("A", BodySerialNumber=serial) is None
