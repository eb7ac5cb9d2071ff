import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from vericam_assets.discovery.collection import read_collection, skipped_images
from vericam_assets.parameters import METHOD
from vericam_assets.sources.dataset import Dataset
from vericam_assets.sources.inspection import inspect_files
from vericam_assets.sources.looks import measure
from vericam_assets.sources.scan import scan_images
from vericam_assets.sources.source import Folder
from vericam_assets.synthetic.scenes import Street
from vericam_assets_tests.support import picture

SIZE = (640, 360)


def measured(picture):
    return measure(np.asarray(picture.convert("L")))


def card(background):
    image = background.convert("RGB").resize(SIZE, Image.Resampling.NEAREST)
    ImageDraw.Draw(image).text((4, 2), "CAM 12 NORTH  2026-01-01 10:00", "white")
    ImageDraw.Draw(image).text((320, 180), "No signal", "red", ImageFont.load_default(44), "mm")
    return image


def street(time):
    rng = np.random.default_rng(3)
    return Street(rng).photograph(time, True, rng)[0]


@pytest.mark.parametrize(
    "background",
    [
        Image.new("RGB", SIZE),
        Image.new("RGB", SIZE, "blue"),
        Image.linear_gradient("L").resize(SIZE),
        Image.fromarray(np.random.default_rng(0).integers(0, 256, (1, 8, 3), dtype=np.uint8)),
        Image.fromarray(np.random.default_rng(0).integers(4, 9, SIZE[::-1], dtype=np.uint8)),
    ],
    ids=["black", "blue", "gradient", "bars", "sensor noise"],
)
def test_a_card_is_blank(background):
    assert measured(card(background))["texture"] < METHOD.blank.detail_below


def test_a_rainy_night_is_a_scene_even_between_wide_bars():
    night = street("night")
    assert measured(night)["texture"] > METHOD.blank.detail_below
    assert (
        measured(ImageOps.pad(night.resize((200, 360)), SIZE))["texture"]
        > METHOD.blank.detail_below
    )
    assert measured(night)["daylight"] < 0.3 < measured(street("afternoon"))["daylight"]


def test_real_cards_go_and_real_nights_stay(real_data, tmp_path):
    odd = inspect_files(Folder(root := real_data / "odd-frames"), scan_images(root), tmp_path)
    assert odd["problem"].count() == 2
    assert odd.filter(pl.col("texture") < METHOD.blank.detail_below).height == odd.height - 2
    for name in ("nyc-2020", "nyc-2017"):
        catalogue = read_collection(Dataset(Folder(real_data / name)), tmp_path)
        assert skipped_images(catalogue).height <= 0.01 * catalogue.height


def test_bars_do_not_make_a_frame_dark():
    frame = np.asarray(picture(0, (160, 90)).convert("L"))
    boxed = measure(np.pad(frame, ((35, 35), (0, 0))))
    assert boxed["daylight"] == measure(frame)["daylight"] > 0.3
