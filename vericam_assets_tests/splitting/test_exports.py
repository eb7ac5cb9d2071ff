import os
from pathlib import Path

import datasets
import polars as pl
import pytest
from torchvision.datasets import ImageFolder

from vericam_assets.sources.protocols import read_protocol
from vericam_assets.sources.scan import scan_images
from vericam_assets.splitting.exports import export_split
from vericam_assets_tests.support import dataset_in, put_image

IMAGES = ["cat/1.png", "dog/1.png", "2.png"]
SPLITS = pl.DataFrame(
    {"image": IMAGES, "camera": ["007", "b", "c"], "split": ["train", "val", "test"]}
)
FOLDS = SPLITS.drop("split").with_columns(fold=pl.Series([0, 1, 2]))


@pytest.fixture
def root(tmp_path):
    for seed, image in enumerate(IMAGES):
        put_image(tmp_path / image, seed)
    return tmp_path


def loaded_by_torchvision(tree):
    parts = {part: ImageFolder(tree / part, allow_empty=True) for part in ("train", "val", "test")}
    assert len({tuple(loaded.classes) for loaded in parts.values()}) == 1
    return {
        (os.path.realpath(path), part, loaded.classes[number], loaded.loader(path).size)
        for part, loaded in parts.items()
        for path, number in loaded.samples
    }


def loaded_by_hugging_face(tree):
    builder = datasets.load_dataset_builder(
        str(tree), cache_dir=str(tree.parent / "cache"), drop_labels=False
    )
    builder.download_and_prepare()
    return {
        (
            os.path.realpath(row["image"].filename),
            part.removesuffix("idation"),
            loaded.features["label"].int2str(row["label"]),
            row["image"].size,
        )
        for part, loaded in builder.as_dataset().items()
        for row in loaded
    }


# Each image's partition and class.
LAYOUTS = {
    "a class that a partition lacks": {
        "cat/1.png": ("train", "cat"),
        "dog/1.png": ("train", "dog"),
        "dog/2.png": ("val", "dog"),
        "2.png": ("test", "images"),
    },
    "already split": {
        "train/cat/1.png": ("test", "cat"),
        "test/cat/1.png": ("test", "cat"),
        "train/dog/test/1.png": ("train", "dog"),
        "test/train/1.png": ("val", "(train)"),
    },
    "names that collide or that loaders drop": {
        "a.png": ("train", "images"),
        "images/a.png": ("train", "images"),
        "images/A.png": ("train", "images"),
        "bus/test_1.jfif": ("val", "bus"),
        "bus/snap.png?t=1": ("val", "bus"),
        f"freight train/{'é' * 125}": ("test", "freight (train)"),
    },
}


@pytest.mark.parametrize("load", [loaded_by_torchvision, loaded_by_hugging_face])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_tree_loads_with_each_image_once_and_in_its_class(tmp_path, monkeypatch, layout, load):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    root, images = tmp_path / "data", LAYOUTS[layout]
    for seed, image in enumerate(images):
        put_image(root / image, seed)
    table = pl.DataFrame({"image": list(images), "split": [part for part, _ in images.values()]})
    export_split(dataset_in(root), table, ["imagefolder"], root / "out")
    assert scan_images(root) == sorted(images)
    expected = {(str(root / image), *place, (96, 64)) for image, place in images.items()}
    assert load(root / "out" / "imagefolder") == expected


@pytest.mark.parametrize("given", ["dataset/images", "dataset", "shortcut"])
def test_yolo_finds_the_labels_beside_a_linked_folder(tmp_path, monkeypatch, given):
    put_image(tmp_path / "dataset" / "raw" / "day" / "1.png", 0)
    (tmp_path / "dataset" / "labels" / "day").mkdir(parents=True)
    (tmp_path / "dataset" / "images").symlink_to("raw")
    (tmp_path / "other" / "labels" / "day").mkdir(parents=True)
    put_image(tmp_path / "other" / "images" / "day" / "1.png", 0)
    (tmp_path / "shortcut").symlink_to("other/images")
    monkeypatch.chdir(tmp_path)
    table = pl.DataFrame({"image": scan_images(Path(given)), "split": "train"})
    export_split(dataset_in(given), table, ["yolo"], tmp_path / "out", spelt=given)
    dataset = "other" if given == "shortcut" else "dataset"
    expected = f"{tmp_path}/{dataset}/images/day/1.png\n"
    assert (tmp_path / "out" / "yolo" / "train.txt").read_text() == expected


def test_a_class_cannot_leave_the_tree(root):
    table = SPLITS.with_columns(pl.Series("class", ["cat", "../../x", None]))
    export_split(dataset_in(root), table, ["imagefolder"], root / "out")
    links = scan_images(root / "out" / "imagefolder")
    assert links[:2] == ["test/unlabelled/2.png", "train/cat/1.png"]
    assert links[2].startswith("val/_._.._x-")


def test_yolo_lists_and_protocols_for_a_split_and_for_folds(root):
    export_split(dataset_in(root), SPLITS, ["yolo", "protocol"], out := root / "out")
    assert (out / "yolo" / "val.txt").read_text() == f"{root}/dog/1.png\n"
    assert read_protocol(out / "protocol.json").assign(SPLITS) == dict(
        SPLITS["image", "split"].rows()
    )
    export_split(dataset_in(root), FOLDS, ["yolo", "protocol"], out)
    assert (out / "yolo" / "train-fold-1.txt").read_text() == f"{root}/cat/1.png\n{root}/2.png\n"
    roles = read_protocol(out / "protocol-fold-2.json").assign(FOLDS)
    assert roles == {"2.png": "test", "cat/1.png": "val", "dog/1.png": "train"}
