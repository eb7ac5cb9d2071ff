"""From a dataset's labels to crops and their splits."""

import json
from collections import Counter

import numpy as np
import polars as pl
import pytest
from PIL import Image

from vericam_assets.core.errors import VeriCamError
from vericam_assets.plates import splits
from vericam_assets.plates.annotations import read_plate_labels
from vericam_assets.plates.crops import cut_crops, inspect_plates
from vericam_assets.plates.reading import load_crop
from vericam_assets.synthetic.gates import generate_gates
from vericam_assets_tests.support import picture, put_image


def corners(left, top, right, bottom):
    return [left, top, right, top, right, bottom, left, bottom]


def cut(root, scratch):
    plates = inspect_plates(root, read_plate_labels(root), scratch / "memos")
    return cut_crops(root, plates, scratch / "crops.npy"), np.load(scratch / "crops.npy")


def test_each_exclusion_is_counted_and_boxes_are_clipped(tmp_path):
    scene = Image.new("RGB", (1200, 600), "red")
    scene.paste("lime", (100, 50, 160, 70))
    scene.paste("blue", (1150, 0, 1200, 30))
    (root := tmp_path / "set").joinpath("images").mkdir(parents=True)
    scene.save(root / "images" / "a.png")
    box = corners(100, 50, 160, 70)
    plates = [
        {"leg": 3, "ocr": "abc-1d23", "xy": box},
        {"leg": "1", "ocr": 4711, "xy": [[1150, -9], [1290.5, -9], [1290, 30], [1150, 30]]},
        *({"leg": 0, "ocr": text, "xy": box} for text in ("UNKNOWN", "unknown", "", None, "AB?1")),
        {"ocr": "A" * 26, "xy": box},
        {"ocr": "GONE1", "xy": corners(1300, 0, 1400, 20)},
        {"ocr": "BOX1", "xy": [1, 2, 3]},
    ]
    entries = {"a.png": {"cam": 1, "anns": plates}, "lost.png": {"anns": plates[:1]}, "b.png": {}}
    (root / "annotations.json").write_text(json.dumps(entries))
    crops, pixels = cut(root, tmp_path)
    assert crops.kept.select("text", "legibility", "clipped").rows() == [
        ("ABC1D23", "perfect", False),
        ("4711", "poor", True),
    ]
    for row, colour in zip(crops.kept["row"], [(0, 255, 0), (0, 0, 255)], strict=True):
        assert (pixels[row] == colour).all()
    assert Counter(crops.excluded["reason"]) == {
        "the placeholder UNKNOWN": 2,
        "no text": 2,
        "text has characters beyond A-Z and 0-9": 1,
        "text has more than 25 characters": 1,
        "box is empty or outside the image": 1,
        "box is not four corners": 1,
        "missing file": 1,
    }


@pytest.mark.parametrize(
    "table",
    [
        "image,text,legibility\na.jpg,04503,3\nb.png,AB12,poor\n",
        "\ufeffPlates\r\n\r\nLegibility;TEXT;Image\r\n"
        "3,0;'04503;A.JPG\r\n Poor ;ab\u201312;.\\b.png\r\n",
        "image,text,legibility\nb.png,AB 12,1.0\na.jpg,04503.0,3\nb.png,AB-12,1\n",
    ],
)
def test_ready_crops_are_what_read_would_see(tmp_path, table):
    put_image((root := tmp_path / "set") / "b.png", 1)
    picture(2, (1100, 400)).save(root / "a.jpg")
    (root / "labels.csv").write_text(table, encoding="utf-8")
    crops, pixels = cut(root, tmp_path)
    assert crops.kept.select("image", "text", "legibility").rows() == [
        ("a.jpg", "04503", "perfect"),
        ("b.png", "AB12", "poor"),
    ]
    assert np.array_equal(pixels, [load_crop(root / name) for name in ("a.jpg", "b.png")])
    assert not read_plate_labels(root).has_cameras


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("image,text\na.png,1.23E+06", "line 2: a spreadsheet has turned a plate into the number"),
        ("image,text,legibility\na.png,A1,4", "line 2: legibility is 0 to 3"),
        ("image,text\na.png,A1\na.png,A2", "line 3: a.png is listed again"),
        ("image,plate\na.png,A1", "needs a header row with the columns image, text"),
        ("image,text\n,A1", "line 2: the image cell is empty"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, table, message):
    put_image(tmp_path / "a.png", 0)
    (tmp_path / "labels.csv").write_text(table)
    with pytest.raises(VeriCamError, match=message):
        read_plate_labels(tmp_path)


def test_a_text_has_one_partition_whatever_else_there_is():
    texts = [f"{letter}{n}" for n in range(500) for letter in "O0"]
    whole = splits.split_by_text(pl.DataFrame({"text": texts}), 0)["split"]
    assert whole[::2].equals(whole[1::2])
    assert splits.split_by_text(pl.DataFrame({"text": texts[600:]}), 0)["split"].equals(whole[600:])
    assert Counter(whole) == pytest.approx({"train": 600, "val": 200, "test": 200}, abs=50)
    assert not splits.split_by_text(pl.DataFrame({"text": texts}), 1)["split"].equals(whole)


def test_leaked_texts_and_cameras_are_counted_within_their_scenario():
    rows = [
        *[("intra-device", "c1", "AA", part) for part in ("train", "test", "test")],
        ("intra-device", "c1", "BB", "test"),
        ("intra-device", "c2", "BB", "val"),
        ("cross-device", "c2", "BB", "train"),
        ("cross-device", "c1", "AA", "test"),
    ]
    table = pl.DataFrame(rows, ["scenario", "camera", "text", "split"], orient="row")
    assert splits.shared_texts(table).rows() == [("intra-device", "AA", 1, 2)]
    assert splits.summarise(table).rows() == [
        ("intra-device", 1, 1, 3, 1, 3, 2),
        ("cross-device", 1, 0, 1, 1, 0, 0),
    ]


def test_the_planted_bias_is_only_in_who_has_which_look(tmp_path):
    def papers(biased):
        generate_gates(root := tmp_path / str(biased), 4, 5, biased=biased)
        crops, pixels = cut(root, tmp_path)
        entries = json.loads((root / "annotations_v2.json").read_text())
        clear = crops.kept.filter(legibility="perfect")
        cameras = np.array([entries[image.split("/")[1]]["cam"] for image in clear["image"]])
        colours = np.quantile(pixels[clear["row"].to_numpy()], 0.7, axis=(1, 2))
        return entries, max(np.ptp(colours[cameras == n], axis=0).max() for n in range(4))

    (labels, spread), (same_labels, unbiased_spread) = papers(True), papers(False)
    assert labels == same_labels
    assert spread < 20 < 40 < unbiased_spread
