import json
import re

import polars as pl
import pytest

import vericam_assets
from vericam_assets_tests.support import vericam

# Cameras a to d have a training image, and e to h have none.
TESTED = [(f"{camera}{n}.jpg", camera) for camera in "abcdefgh" for n in range(1, 5)]
SPLIT = "image,camera,split\n" + "".join(
    [f"frames/{camera}0.jpg,{camera},train\n" for camera in "abcd"]
    + [f"frames/{image},{camera},test\n" for image, camera in TESTED]
    + ["frames/e9.jpg,e,val\n"]
)


def is_right(image):
    """Three of a seen camera's four images, and one of an unseen one's."""
    return int(image[1]) <= (3 if image[0] in "abcd" else 1)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(header="image,correct", right="1", wrong="0", name="{}", extra="", split=SPLIT):
        rows = [
            f"{name.format(i)}{header[5]}{right if is_right(i) else wrong}\n" for i, _ in TESTED
        ]
        (tmp_path / "results.csv").write_text(f"{header}\n{''.join(rows)}{extra}")
        (tmp_path / "split.csv").write_text(split)
        return "results.csv", "split.csv"

    return write


def values(found):
    return found.seen.value, found.unseen.value, found.gap.value


def test_the_command_reports_both_sides_and_what_it_left_out(files, tmp_path):
    results, split = files(extra="a0.jpg,1\ne9.jpg,1\n=1+1,1\nb1.jpg,\n")
    printed = vericam("bias", results, "--splits", split)
    assert "0.500 (0.500 to 0.500): higher on seen cameras" in printed
    assert "0.250 (0.250 to 0.250): 16 results, 4 cameras" in printed
    assert pl.read_csv("out/bias-skipped.csv").rows() == [
        ("a0.jpg", "in train"),
        ("e9.jpg", "in val"),
        ("./=1+1", "not in the split"),
        ("b1.jpg", "no score"),
    ]
    stored = json.loads((tmp_path / "out" / "bias.json").read_text())
    assert stored["scores"]["correct"]["seen"]["value"] == 0.75
    assert pl.read_csv("out/bias.csv")["side", "results"].rows()[-1] == ("gap", 32)
    assert "higher on seen cameras" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (("image,Score", "TRUE", "False"), (0.75, 0.25, 0.5)),
        (("image;score", "0,9", "0,1"), (0.7, 0.3, 0.4)),
        (("image,score", "90%", "10 %"), (0.7, 0.3, 0.4)),
        (("image,label,prediction,score", "3,3.0,.2", "car,bus,.9"), (75, 25, 50)),
        (("image,label,prediction", "Car,car", "car,"), (75, 25, 50)),
        (("image,label,prediction", "1,True", "0,TRUE"), (75, 25, 50)),
        (("image,label,prediction", "N,0.0", "Y,no"), (75, 25, 50)),
        (("image,label,prediction", "none,None", "none,car"), (75, 25, 50)),
        (("image,correct", "Y", "n"), (0.75, 0.25, 0.5)),
        (("image,text,reading", "AB-12,ab12", "AB12,AB1"), (75, 25, 50)),
        (("image,correct", "1", "0", "D:\\data\\Frames\\{}"), (0.75, 0.25, 0.5)),
        (("image,correct", "1", "0", "{:.2}"), (0.75, 0.25, 0.5)),
    ],
)
def test_results_are_read_as_people_save_them(files, table, expected):
    first, *_ = vericam_assets.bias(*files(*table)).scores.values()
    assert values(first) == pytest.approx(expected)


def test_a_row_without_a_label_is_left_out(files):
    table = files("image,label,prediction", "car,car", "car,bus", extra="a1.jpg,NA,car\n")
    found = vericam_assets.bias(*table)
    assert values(found.scores["accuracy"]) == (75, 25, 50)
    assert found.skipped.rows() == [("a1.jpg", "no score")]


def test_camera_3_is_camera_3_point_0(files):
    split = re.sub(r",([a-h]),", lambda found: f",{ord(found[1])},", SPLIT)
    results, table = files(split=split.replace(",train", ".0,train"))
    for cameras in (None, table):
        found = vericam_assets.bias(results, table, cameras=cameras)
        assert values(found.scores["correct"]) == (0.75, 0.25, 0.5)


def test_a_fold_column_of_train_and_test_scores_only_test(files):
    found = vericam_assets.bias(*files(split=SPLIT.replace("split", "fold"), extra="a0.jpg,1\n"))
    assert values(found.scores["correct"]) == (0.75, 0.25, 0.5)
    assert found.skipped.rows() == [("a0.jpg", "in train")]


def test_given_cameras_replace_those_of_the_split(files, tmp_path):
    results, split = files()
    cameras = {f"{c}{n}.jpg": {"cam": "x" if c == "e" else c} for c in "bcdefgh" for n in range(5)}
    (tmp_path / "cameras.json").write_text(json.dumps(cameras | {"b0.jpg": {"cam": "x"}}))
    (tmp_path / split).write_text(SPLIT.replace("frames/", ""))
    found = vericam_assets.bias(results, split, cameras="cameras.json")
    assert found.cameras.filter("seen")["camera"].to_list() == ["c", "d", "x"]
    assert found.skipped["reason"].to_list() == ["no camera"] * 4
    assert found.notes == [
        "Training images without a camera: 1. Some unseen cameras may be theirs."
    ]


def test_in_cross_validation_a_camera_is_seen_if_another_fold_has_it(files):
    rows = [f"{i},{c},{int(i[1]) % 2 if c in 'abcd' else 0}\n" for i, c in TESTED]
    found = vericam_assets.bias(*files(split="image,camera,fold\n" + "".join(rows)))
    assert values(found.scores["correct"]) == (0.75, 0.25, 0.5)


@pytest.mark.parametrize(
    ("split", "side", "note"),
    [
        (SPLIT + "".join(f"{c}0.jpg,{c},train\n" for c in "efgh"), "seen", "Every test camera"),
        (SPLIT.replace(",train", "z,train"), "unseen", "No test camera is in training"),
    ],
)
def test_one_side_alone_gives_its_score_and_no_gap(files, split, side, note):
    found = vericam_assets.bias(*files(split=split), out="out")
    assert getattr(found.scores["correct"], side).value == 0.5
    assert found.scores["correct"].gap is None
    assert note in found.notes[0]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"header": "image,iou"}, [], "name a column with --score. It has image, iou"),
        ({}, ["--score", "iou"], "results.csv needs a header row with the columns image, iou"),
        ({"right": "good"}, [], "results.csv, line 2: correct is 'good', not a number"),
        ({"right": "inf"}, [], "correct is 'inf', not a number"),
        ({"right": '"1,234"'}, [], "Is its comma a decimal point?"),
        (
            {"name": "other/{}"},
            [],
            "no correct for a test image of split.csv (not in the split: 32)",
        ),
        ({"split": SPLIT + "more/a1.jpg,a,test"}, [], "a1.jpg could be frames/a1.jpg or more/a1"),
        ({"split": SPLIT + "frames/a1.jpg,a,train"}, [], "frames/a1.jpg is listed again"),
        ({"split": SPLIT + "x.jpg,a,tset"}, [], "line 39: 'tset' is not train, val, test"),
        ({"header": "image,correct,Correct"}, [], "two columns named 'correct'"),
        (
            {"header": "image,label,prediction", "right": "1,0.93", "wrong": "0,1.0"},
            [],
            "line 2: the prediction 0.93 looks like a probability",
        ),
        (
            {"header": "image,label,prediction", "right": "car,0", "wrong": "bus,1"},
            [],
            "no prediction (0, 1) is among the labels (bus, car)",
        ),
        ({"split": SPLIT.replace("camera", "site")}, [], "split.csv names no camera"),
        ({}, ["--alike", "O0"], "--alike is for a table with the columns text and reading"),
    ],
)
def test_a_mistake_is_named(files, tmp_path, table, options, message):
    results, split = files(**table)
    assert message in vericam("bias", results, "--splits", split, *options, fails=True)
    assert not (tmp_path / "out").exists()


def test_an_input_is_never_replaced(files, tmp_path):
    results, split = files()
    own = (tmp_path / results).rename(tmp_path / "bias.csv")
    assert "would replace" in vericam("bias", own, "--splits", split, "--out", ".", fails=True)
    assert own.read_text().startswith("image,correct")


def test_a_column_name_stays_text(files, tmp_path):
    name = "=<i>$\\x$"
    vericam_assets.bias(*files(f"image,{name}"), scores=name, out="out")
    assert "<i>" not in (tmp_path / "out" / "report.html").read_text()
    assert pl.read_csv("out/bias.csv")["metric"][0] == f"'{name}"
