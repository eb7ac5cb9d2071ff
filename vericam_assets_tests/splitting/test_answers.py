"""`audit`'s answer for each image, `--against`, and the dataset without its leaks."""

import json
import shutil

import polars as pl
import pytest
import yaml

from vericam_assets import VeriCamError, audit, split
from vericam_assets.parameters import METHOD
from vericam_assets_tests.datasets import put, write_dataset
from vericam_assets_tests.support import encoded, snapshot, vericam


@pytest.fixture
def roads(tmp_path, frames):
    """A YOLO dataset in which cameras 0 to 5 leak into val, and 6 to 8 are only there."""
    write_dataset(root := tmp_path / "roads", "yolo", frames)
    for file in root.glob("*/train/[678]-*"):
        file.rename(str(file).replace("/train/", "/val/"))
    return root


def camera(image):
    return image.rpartition("/")[2][0]


def test_every_held_out_image_has_its_answer(roads, tmp_path):
    put(roads / "images/val/broken.jpg", b"\xff\xd8 cut short")
    printed = vericam("audit", roads, "--out", tmp_path / "out")
    rows = pl.read_csv(tmp_path / "out/images.csv")
    assert rows.columns == ["image", "split", "leak_probability", "leaks", "train_image"]
    assert rows.row(-1) == ("images/val/broken.jpg", "val", None, True, None)
    assert len(rows) == 6 + 12 + 1
    for image, _, probability, leaks, match in rows.head(-1).rows():
        assert (
            leaks == (camera(image) < "6") == (probability == 1) == (camera(match) == camera(image))
        )
    assert "33% found in train" in printed
    assert "marks 7 as leaking" in printed


@pytest.mark.parametrize("kind", ["yolo", "coco", "voc", "imagefolder"])
def test_an_export_has_all_but_the_leaks_and_passes_its_own_audit(roads, tmp_path, kind):
    before = snapshot(roads)
    audit(roads, export=kind, copy=True, out=tmp_path / "out")
    again = audit(tmp_path / "out" / kind)
    assert (again.train_images, again.images.height, again.images["leaks"].sum()) == (18, 12, 0)
    assert snapshot(roads) == before


def test_folds_are_exported_without_what_leaks(roads, tmp_path):
    images = sorted(str(path.relative_to(roads)) for path in roads.rglob("*.jpg"))
    folds = [1 + (int(camera(image)) + ("0-3" in image)) % 2 for image in images]
    audit(
        roads, pl.DataFrame({"image": images, "fold": folds}), export=["yolo"], out=tmp_path / "out"
    )
    held = [(tmp_path / f"out/yolo/val-fold-{fold}.txt").read_text().split() for fold in (0, 1)]
    assert [{*map(camera, each)} for each in held] == [{*"2468"}, {*"1357"}]


def test_nothing_is_exported_if_everything_leaks(tmp_path, frames):
    write_dataset(tmp_path / "in", "coco", frames)
    printed = vericam("audit", tmp_path / "in", "--export", "coco", "--out", tmp_path / "out")
    assert "Every held-out image leaks" in printed
    assert not (tmp_path / "out/coco").exists()


def test_an_audit_leaves_the_exports_of_a_split_alone(roads, tmp_path):
    split(roads, out=(out := tmp_path / "out"))
    before = snapshot(out)
    with pytest.raises(VeriCamError, match="holds a split"):
        audit(roads, out / "splits.csv", export=["yolo"], out=out)
    assert snapshot(out) == before


@pytest.fixture
def pool(tmp_path, frames):
    """A pool with two frames of each of eight cameras, and a train set with five of them."""
    frames = frames[:6] + frames[7:]
    write_dataset(tmp_path / "train", "voc", [each[:2] for each in frames[:5]])
    write_dataset(tmp_path / "pool", "yolo", [each[2:] for each in frames])
    (tmp_path / "pool/data.yaml").write_text(
        "train: images/train\nval: images/val\nnames: [car, bus, bike]\n"
    )
    return tmp_path / "pool"


def test_a_pool_is_held_against_a_train_set_in_another_form(pool, tmp_path):
    train = shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "train")
    put(pool / "images/val/broken.jpg", b"\xff\xd8 cut short")
    options = "--against", train, "--export", "yolo", "--out", (out := tmp_path / "out")
    assert "Failed" in vericam("audit", pool, *options, "--fail-above", 0.5, fails=True)
    rows = pl.read_csv(out / "images.csv").drop_nulls()
    assert set(rows["split"]) == {"test"}
    for image, _, _, leaks, match in rows.rows():
        assert (pool / image).is_file()
        assert (tmp_path / "train" / match).is_file()
        assert leaks == (camera(image) < "5") == (camera(match) == camera(image))
    assert pl.read_csv(out / "skipped.csv")["image", "split"].rows() == [
        ("images/val/broken.jpg", "test")
    ]
    assert json.loads((out / "audit.json").read_text())["train_images"] == 10
    assert yaml.safe_load((out / "yolo/data.yaml").read_text())["val"] == "images/test"
    assert {path.name[0] for path in out.glob("yolo/images/test/*.jpg")} == {*"567"}
    assert {path.name for path in out.glob("yolo/labels/test/*")} == {"6-0.txt"} | {
        f"{n}-1.txt" for n in "567"
    }


def test_a_pool_and_a_train_set_can_be_lists_and_have_masks(pool, tmp_path, frames):
    paths = [sorted(map(str, (tmp_path / side).rglob("*.jpg"))) for side in ("pool", "train")]
    found = audit(paths[0], against=paths[1])
    assert found.images.filter("leaks")["image"].to_list() == [
        p for p in paths[0] if camera(p) < "5"
    ]
    for number, each in enumerate(frames[:6] + frames[7:]):
        for name, frame in zip("ab", each[2:], strict=True):
            put(tmp_path / f"masked/images/{number}{name}.jpg", encoded(frame, "JPEG", quality=90))
            put(tmp_path / f"masked/masks/{number}{name}.png", encoded(frame.convert("1")))
    audit(tmp_path / "masked", against=tmp_path / "train", export=["masks"], out=tmp_path / "out")
    assert {path.stem[0] for path in (tmp_path / "out/masks/test/masks").iterdir()} == {*"567"}


def test_mistakes_with_against_are_named(pool, tmp_path):
    (tmp_path / "empty").mkdir()
    table = pl.DataFrame({"image": ["a.jpg"], "split": ["test"]})
    for options, cause in (
        ({"against": tmp_path / "empty"}, "empty holds no images"),
        ({"against": tmp_path / "absent"}, "absent is not a folder"),
        ({"against": tmp_path / "train", "splits": table}, "not both"),
    ):
        with pytest.raises(VeriCamError, match=cause):
            audit(pool, **options)


def test_an_export_goes_when_other_images_turn_out_to_leak(roads, tmp_path, monkeypatch):
    audit(roads, export=["yolo"], out=(out := tmp_path / "out"))
    audit(roads, out=out)
    assert (out / "yolo/data.yaml").exists()
    # As with another model. A changed number keeps the stored result from being used.
    monkeypatch.setitem(vars(METHOD.leak), "traceless", 0.03)
    monkeypatch.setattr("vericam_assets.splitting.matches.LEAKS_ABOVE", -1)
    audit(roads, out=out)
    assert not (out / "yolo/data.yaml").exists()
