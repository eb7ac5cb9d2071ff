"""A dataset goes in as people hold it, and comes back ready to train on."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml
from PIL import Image, ImageOps
from pycocotools.coco import COCO
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_predict
from torchvision.datasets import VOCDetection

from vericam_assets import CameraKFold, VeriCamError, audit, discover, split
from vericam_assets_tests.datasets import NAMES, SIZE, put, write_dataset, yolo_text
from vericam_assets_tests.support import encoded, snapshot, vericam

PARTS = ("train", "val", "test")


def from_yolo(out):
    settings = yaml.safe_load((out / "yolo/data.yaml").read_text())
    for part in PARTS:
        for image in (out / "yolo" / settings[part]).iterdir():
            file = Path(str(image).replace("/images/", "/labels/")).with_suffix(".txt")
            rows = np.array(file.read_text().split() if file.exists() else [], float).reshape(-1, 5)
            boxes = np.c_[rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 3:]] * np.tile(SIZE, 2)
            kinds = [settings["names"][kind] for kind in rows[:, 0]]
            yield image, part, zip(kinds, boxes, strict=True)


def from_coco(out):
    for part in PARTS:
        coco = COCO(out / f"coco/{part}.json")
        assert len(coco.anns) == len(coco.dataset["annotations"])
        for number, image in coco.imgs.items():
            boxes = [
                (coco.cats[a["category_id"]]["name"], a["bbox"]) for a in coco.imgToAnns[number]
            ]
            yield out / "coco/images" / image["file_name"], part, boxes


def from_voc(out):
    (out.parent / "VOCdevkit").mkdir()
    (out.parent / "VOCdevkit/VOC2007").symlink_to(out / "voc")
    for part in PARTS:
        loaded = VOCDetection(out.parent, "2007", part)
        for path, (_, target) in zip(loaded.images, loaded, strict=True):
            objects = target["annotation"]["object"]
            sides = [list(map(int, each["bndbox"].values())) for each in objects]
            boxes = [(a, b, c - a, d - b) for a, b, c, d in sides]
            yield Path(path), part, zip([each["name"] for each in objects], boxes, strict=True)


READERS = {"yolo": from_yolo, "coco": from_coco, "voc": from_voc}


@pytest.mark.parametrize("layout", ["yolo", "darknet", "roboflow coco", "voc"])
def test_every_export_has_every_box_with_its_picture(tmp_path, frames, layout):
    truth = write_dataset(root := tmp_path / "set", layout, frames)
    before, out = snapshot(root), tmp_path / "out"
    found = split(root, out=out)
    own = layout.split()[-1].replace("darknet", "yolo")
    assert [kind for kind in READERS if (out / kind).exists()] == [own]
    split(root, out=out, export=list(READERS))
    expected = {
        before[image]: (part, [(NAMES[kind], *box) for kind, *box in truth[image][1]])
        for image, part in found.table["image", "split"].rows()
    }
    for reader in READERS.values():
        assert expected == {
            path.read_bytes(): (part, [(name, *map(round, box)) for name, box in boxes])
            for path, part, boxes in reader(out)
        }
    kept = {"yolo": "licence: CC0", "roboflow coco": '"track": 5', "voc": "<colour>red"}
    assert any(kept.get(layout, "bike").encode() in data for data in snapshot(out / own).values())
    assert snapshot(root) == before
    assert audit(root).leaked_fraction == 1
    assert all(audit(out / kind).leaked_fraction < 0.05 for kind in READERS)
    with pytest.raises(VeriCamError, match="their own input"):
        split(out / own, out=out)


def test_classes_reach_every_partition_or_the_split_says_why(tmp_path, frames):
    write_dataset(tmp_path, "yolo", frames)
    for seed in range(4):
        found = split(tmp_path, seed=seed)
        having = {part: set().union(*found.part(part)["classes"].drop_nulls()) for part in PARTS}
        assert having == {"train": set(NAMES), "val": {"car", "bus"}, "test": {"car", "bus"}}
    assert "The class bike is not in val, test, because too few cameras saw it (1)." in found.notes
    put(tmp_path / "labels/train/0-1.txt", "nonsense")
    assert split(tmp_path, balance="none", export="none").classes == []
    assert split(tmp_path, balance="none", export="none", out=tmp_path / "out").classes == []


def test_a_copied_export_moves_and_is_replaced_unless_it_was_edited(tmp_path, frames):
    write_dataset(root := tmp_path / "set", "roboflow yolo", frames)
    put(root / "val/labels/0-3.txt", "\ufeff" + yolo_text([(1, 8, 9, 16, 18)]) + " \r\n")
    output = vericam("split", root, "--copy", "--out", out := tmp_path / "out")
    assert f"Export: {out}/yolo/data.yaml" in output
    put(out / "yolo/labels/train.cache", "Ultralytics leaves this.")
    split(root, seed=1, extend=out, out=out)
    moved = shutil.copytree(out / "yolo", tmp_path / "far/yolo", symlinks=True)
    assert next(moved.rglob("0-3.txt")).read_text() == yolo_text([(1, 8, 9, 16, 18)])
    put(next(out.rglob("0-3.txt")), "2 0.5 0.5 0.1 0.1")
    with pytest.raises(VeriCamError, match="changed after VeriCam wrote"):
        split(root, out=out)
    shutil.rmtree(root)
    assert len([path.read_bytes() for path, _, _ in from_yolo(moved.parent)]) == 36
    assert all((moved / line).is_file() for line in (moved / "val.txt").read_text().split())


@pytest.fixture
def augmented(tmp_path, frames):
    """Three files of each photo. Every camera has a `frame0`, and one copy is past recognition."""
    for camera, pictures in enumerate(frames):
        for number, picture in enumerate(pictures):
            copies = [picture, ImageOps.mirror(picture), picture.crop((20, 10, 300, 170))]
            if (camera, number) == (2, 1):
                copies[2] = Image.effect_noise(SIZE, 60).convert("RGB")
            name = f"{camera}-{number}" if number else "frame0"
            for copy, each in enumerate(copies):
                stem = f"{name}_jpg.rf.{camera}{number}{copy:030}"
                put(tmp_path / f"set/train/images/{stem}.jpg", encoded(each, "JPEG"))
                put(tmp_path / f"set/train/labels/{stem}.txt", "0 0.5 0.5 0.1 0.1")
    return tmp_path / "set"


def photo_of(path):
    return str(path).partition(".rf.")[2][:2]


def test_copies_stay_together_and_one_of_each_photo_is_held_out(augmented):
    found = split(augmented, ratios="33.3/33.3/33.3")
    photos = found.table.group_by(pl.col("image").map_elements(photo_of)).agg("split")["split"]
    assert sorted(photos.to_list()) == [["test"]] * 12 + [["train"] * 3] * 12 + [["val"]] * 12
    assert found.skipped["reason"].to_list() == ["augmented copy of a held-out image"] * 48
    assert "that have copies of one photo" in found.notes[0]


def test_a_fold_trains_on_copies_and_is_scored_without(augmented, tmp_path):
    split(augmented, folds=3, out=tmp_path / "out")
    settings = yaml.safe_load((tmp_path / "out/yolo/data-fold-1.yaml").read_text())
    train, val = (
        [
            photo_of(file)
            for each in settings[part]
            for file in (tmp_path / "out/yolo" / each).iterdir()
        ]
        for part in ("train", "val")
    )
    assert (len(train), len(val), len(set(val)), set(train) & set(val)) == (72, 12, 12, set())


@pytest.fixture
def paths(tmp_path, frames):
    files = [
        tmp_path / f"images/{camera}-{number}.jpg" for camera in range(9) for number in range(4)
    ]
    for path, picture in zip(
        files, (each for pictures in frames for each in pictures), strict=True
    ):
        put(path, encoded(picture, "JPEG", quality=90))
    return files


def test_masks_follow_their_image_and_are_no_cameras(tmp_path, paths):
    for path in paths:
        put(tmp_path / f"masks/{path.stem}.png", encoded(Image.effect_noise(SIZE, 60)))
    paths[0].unlink()
    found = split(tmp_path, out=(out := tmp_path / "out"))
    places = found.table.group_by(pl.coalesce("mask_of", "image")).agg(
        pl.len(), pl.struct("camera", "split").n_unique()
    )
    assert places.drop(places.columns[0]).rows() == [(2, 1)] * 35
    assert found.skipped.rows() == [("masks/0-0.png", "mask without an image")]
    for part in PARTS:
        images, masks = (
            {p.stem for p in (out / "masks" / part / kind).iterdir()}
            for kind in ("images", "masks")
        )
        assert images == masks
    checked = audit(tmp_path, out / "splits.csv")
    assert (discover(tmp_path).cameras["camera"].n_unique(), checked.unjudged_fraction) == (9, 0)


@pytest.mark.parametrize(("folder", "are_classes"), [("{number}", True), ("{camera}", False)])
def test_folders_are_classes_unless_they_are_cameras(tmp_path, paths, folder, are_classes):
    for path in paths:
        name = folder.format(camera=path.stem[0], number=int(path.stem[-1]) % 2)
        put(tmp_path / "set" / name / path.name, path.read_bytes())
    found = split(tmp_path / "set", out=tmp_path / "out")
    assert ("class" in found.table, (tmp_path / "out/imagefolder").exists()) == (are_classes,) * 2


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_lists_and_data_frames_keep_their_paths_and_sites_stay_together(paths, frame):
    sites = frame({"image": paths[4:], "Site": [int(path.stem[0]) % 4 for path in paths[4:]]})
    found = split(paths[4:], labels=sites, keep_together="site", ratios="50/25/25")
    assert found.table["image"].to_list() == list(map(str, paths[4:]))
    assert found.table["camera"].n_unique() == 8
    assert len({(int(Path(i).stem[0]) % 4, s) for i, _, s in found.table.rows()}) == 4
    assert audit(frame({"image": paths, "split": ["train", "test"] * 18})).leaked_fraction == 1
    with pytest.raises(VeriCamError, match="give the labels file"):
        split(paths, keep_together="site")


def test_camera_k_fold_works_in_scikit_learn(tmp_path, paths, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(tmp_path / "blank.png", encoded(Image.new("L", SIZE)))
    names = np.random.default_rng(0).permutation(
        [f"images/{p.name}" for p in paths] + ["blank.png"]
    )
    folds = list(CameraKFold(3).split(names))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(37))
    for train, test in folds:
        assert {name[:8] for name in names[train]}.isdisjoint(name[:8] for name in names[test])
    classes = [name[-5] in "01" for name in names]
    assert len(cross_val_predict(DummyClassifier(), names, classes, cv=CameraKFold(3))) == 37
    with pytest.raises(VeriCamError, match=r"gone\.jpg \(missing file\)"):
        next(CameraKFold(3).split([*names, "gone.jpg"]))


def test_a_watch_keeps_its_export_current(feed, frames):
    write_dataset(feed.images, "yolo", frames[:6])
    vericam("watch", feed.images, "--out", feed.out, "--export", "yolo", "--settle", "0")
    vericam("update")
    first = feed.column("splits", "split")
    write_dataset(feed.images, "yolo", frames)
    vericam("update")
    put(feed.images / "labels/train/1-0.txt", yolo_text([(2, 8, 9, 16, 18)]))
    vericam("update")
    exported = {
        path.name: (part, list(boxes)) for path, part, boxes in from_yolo(feed.out / "current")
    }
    assert (len(exported), exported["1-0.jpg"][1][0][0]) == (36, "bike")
    assert all(exported[Path(image).name][0] == part for image, part in first.items())
    assert (
        "bus"
        in json.loads((feed.out / "current/split.json").read_text())["partitions"]["train"][
            "class_shares"
        ]
    )
    vericam("watch", feed.images, "--export", "none")
    vericam("update")
    assert not (feed.out / "current/yolo").exists()
    assert len(list((feed.out / ".revisions").iterdir())) == 2


def test_sites_stay_together_when_the_split_is_extended(tmp_path, paths):
    sites = pl.DataFrame([{"image": path.name, "site": int(path.stem[0]) % 3} for path in paths])
    late = {path: path.read_bytes() for path in paths[-4:]}
    for path in late:
        path.unlink()
    split(tmp_path / "images", labels=sites, keep_together="site", out=tmp_path / "out")
    for path, data in late.items():
        put(path, data)
    table = split(tmp_path / "images", balance="none", extend=tmp_path / "out").table
    assert (len(table), len({(int(image[0]) % 3, part) for image, _, part in table.rows()})) == (
        36,
        3,
    )
