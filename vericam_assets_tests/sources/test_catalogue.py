import json
import os
import shutil

import pytest

from vericam_assets.core.errors import VeriCamError
from vericam_assets.sources import examining
from vericam_assets.sources.catalogue import build_catalogue, filter_catalogue
from vericam_assets.sources.frame_tables import frames_of
from vericam_assets.sources.source import Folder
from vericam_assets_tests.support import put_image


@pytest.fixture
def root(tmp_path):
    return tmp_path / "data"


def catalogue(root):
    return build_catalogue(root, root.parent / "memo")


def cameras(root):
    return dict(catalogue(root).select("image", "camera").rows())


def lplc(root, entries, name="annotations_v2.json", folder="images"):
    for seed, image in enumerate(entries):
        put_image(root / folder / image, seed)
    (root / name).write_text(json.dumps(entries))


@pytest.mark.parametrize(
    ("name", "folder"), [("annotations_v2.json", "images"), ("annotations.json", "src_images")]
)
def test_lplc_in_each_spelling(root, name, folder):
    values = {"a": 7, "b": "7", "c": 7.0, "d": 0, "e": None, "f": "unknown", "g": "null"}
    lplc(
        root,
        {f"{k}.jpg": {"cam": v, "time": "Night", "new": 1} for k, v in values.items()},
        name,
        folder,
    )
    table = catalogue(root)
    assert table["camera"].to_list() == ["7", "7", "7", "0", None, None, None]
    assert table["image"][0] == f"{folder}/a.jpg"
    assert set(table["time"]) == {"night"}


def test_cams_json_fills_in_for_entries_without_a_camera(root):
    lplc(root, {"a.jpg": {}, "b.jpg": {}})
    (root / "cams.json").write_text('{"3": ["a.jpg"], "unknown": ["b.jpg"]}')
    assert cameras(root) == {"images/a.jpg": "3", "images/b.jpg": None}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a.jpg": {"cam": 1},\n', "not valid JSON.*line 2"),
        ("[]", "must map each file name"),
        ('{"a.jpg": 3}', "entry 'a.jpg'"),
        ('{"a.jpg": {"cam": [1]}}', r"entry 'a.jpg'.*not \[1\]"),
        ('{"a.jpg": {"camera": 1}}', "need a 'cam' key"),
    ],
)
def test_malformed_annotations_are_named(root, text, cause):
    lplc(root, {"a.jpg": {}})
    (root / "annotations_v2.json").write_text(text)
    with pytest.raises(VeriCamError, match=rf"annotations_v2\.json.*{cause}"):
        catalogue(root)


@pytest.mark.parametrize("prefix", ["", "images/"])
def test_a_folder_for_each_camera(root, prefix):
    for seed, name in enumerate(["007/a.png", "007/day 2/a.png", "north/a.png"]):
        put_image(root / prefix / name, seed)
    assert list(cameras(root).values()) == ["007", "007", "north"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a.png", "b.png"], "no camera labels"),
        (["images/a.png"], "no camera labels"),
        (["train/a.png", "valid/a.png", "test/a.png"], "partitions, not cameras"),
    ],
)
def test_a_folder_without_labels_is_refused(root, names, cause):
    for name in names:
        put_image(root / name, 0)
    with pytest.raises(VeriCamError, match=cause):
        catalogue(root)


def test_ids_that_look_the_same_are_one_camera(root):
    spellings = ["Pra\u00e7a 1", "Prac\u0327a 1", "Pra\u00e7a\u00a01", " Pra\u00e7a  1"]
    for seed in range(len(spellings)):
        put_image(root / f"{seed}.png", seed)
    rows = "".join(f"{seed}.png,{camera}\n" for seed, camera in enumerate(spellings))
    (root / "labels.csv").write_text(f"image,camera\n{rows}", "utf-8")
    assert set(cameras(root).values()) == {spellings[0]}


def test_one_image_with_two_cameras_is_refused(root):
    put_image(root / "a.png", 0)
    (root / "labels.csv").write_text("image,camera\na.png,1\n./a.png,2\n")
    with pytest.raises(VeriCamError, match=r"line 3: a\.png has two cameras, 1 and 2"):
        catalogue(root)


def test_every_dropped_image_has_its_reason(root):
    seeds = {"a1": 1, "a2": 2, "a3": 1, "a4": 9, "b1": 3, "b2": 9, "b3": 3, "blank": 4, "extra": 5}
    for name, seed in seeds.items():
        put_image(root / f"{name}.png", seed)
    (root / "a5.png").write_text("<html>")
    os.mkfifo(root / "a7.png")
    put_image(root / os.fsdecode(b"\xff.png"), 6)
    rows = [
        f"{name}.png,{name[0]}"
        for name in ["a1", "a2", "a3", "a4", "a5", "a6", "a7", "b1", "b2", "b3"]
    ]
    (root / "labels.csv").write_text("\n".join(["image,camera", *rows, "blank.png,"]))
    kept, dropped = filter_catalogue(catalogue(root), 2)
    assert kept["image"].to_list() == ["a1.png", "a2.png"]
    assert dict(dropped.rows()) == {
        "a3.png": "exact copy of another image",
        "a4.png": "same file under several cameras",
        "a5.png": "not an image",
        "a6.png": "missing file",
        "a7.png": "not a file",
        "b1.png": "camera has fewer than 2 images",
        "b2.png": "same file under several cameras",
        "b3.png": "exact copy of another image",
        "blank.png": "no camera label",
        "extra.png": "no camera label",
        "\\xff.png": "file name is not UTF-8",
    }


def test_only_changed_files_are_read_again(root, monkeypatch):
    for seed, name in enumerate(["a/1.png", "b/1.png"]):
        put_image(root / name, seed)
    before = catalogue(root)
    decoded, decode = [], examining.decode_grey
    monkeypatch.setattr(examining, "decode_grey", lambda *a: decoded.append(a) or decode(*a))
    assert catalogue(root).equals(before)
    shutil.copy2(root / "b/1.png", root / "a/1.png")
    assert catalogue(root)["content"].n_unique() == 1
    assert len(decoded) == 1
    with pytest.raises(VeriCamError, match=r"1\.png changed after it was catalogued"):
        frames_of(Folder(root), before)[0].read()


def test_the_real_datasets_read_whole(real_data, tmp_path):
    for name, images, count in (("nyc-2020", 3106, 309), ("nyc-2017", 756, 40)):
        kept, _ = filter_catalogue(build_catalogue(real_data / name, tmp_path), 2)
        assert (kept.height, kept["camera"].n_unique()) == (images, count)
