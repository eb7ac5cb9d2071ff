import pytest

from vericam_assets.core.errors import VeriCamError
from vericam_assets.sources.partition_names import (
    class_folders,
    partition_folders,
    read_split_table,
)


@pytest.mark.parametrize(
    "folders",
    [
        {"train2017": "train", "val2017": "val", "test2017": "test", "train_extra": None},
        {"trainval": "train", "dev": "val", "holdout": "test"},
        {"Train": "train", "eval": "test"},
        {"train": "train", "eval": "val", "test": "test"},
        {"images/train/test": "train", "images/test/train": "test"},
        {"dev/train": "train", "dev/test": "test"},
        {"train/train": "train", "holdout/train": "test", "holdout/bus": "test"},
        {"dev1": None, "test2": None},
        {"fold-0/cat": "fold 0", "fold_1/cat": "fold 1"},
        {"fold1/train": "train", "fold1/test": "test"},
    ],
    ids=" ".join,
)
def test_folders_name_their_partitions(folders):
    found = partition_folders(f"{folder}/1.jpg" for folder in folders)
    assert {folder: found.get(folder, [0, None])[1] for folder in folders} == folders


@pytest.mark.parametrize(
    "classes",
    [
        {"cat/day/1.jpg": "cat", "train/1.jpg": "train", "2.jpg": None},
        {"train/cat/1.jpg": "cat", "test/dog/night/1.jpg": "dog"},
        {"images/train/cat/1.jpg": "cat", "images/val/train/1.jpg": "train"},
        {"cat/train/1.jpg": "cat", "dog/test/1.jpg": "dog"},
        {"train/1.jpg": "images", "test/1.jpg": "images"},
    ],
    ids=" ".join,
)
def test_partitions_are_not_classes(classes):
    assert class_folders(list(classes)) == list(classes.values())


@pytest.mark.parametrize(
    ("column", "typed", "meant"),
    [
        ("split", "Train2017 holdout UNUSED", "train,test,unused"),
        ("fold", "0 1.0 fold_2 -1 B", "fold 0,fold 1,fold 2,train,fold b"),
        ("fold", "train test", "train,test"),
        ("split", "fold-0 fold-1", "fold 0,fold 1"),
    ],
)
def test_a_table_names_partitions_or_folds(tmp_path, column, typed, meant):
    rows = [f"{n}.jpg,{cell}" for n, cell in enumerate(typed.split())]
    (path := tmp_path / "s.csv").write_text("\n".join([f"image,{column}", *rows]))
    assert read_split_table(path)[1]["split"].to_list() == meant.split(",")


def test_folds_and_partitions_do_not_mix(tmp_path):
    (path := tmp_path / "s.csv").write_text("image,fold\na.jpg,test\nb.jpg,0")
    with pytest.raises(VeriCamError, match="line 3: '0' is not train, val, test or unused"):
        read_split_table(path)
