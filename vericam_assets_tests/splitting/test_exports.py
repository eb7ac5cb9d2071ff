import polars as pl
import pytest
from torchvision.datasets import ImageFolder

from vericam_assets.datasets.protocols import read_protocol
from vericam_assets.datasets.scan import scan_images
from vericam_assets.errors import VeriCamError
from vericam_assets.splitting.exports import export_split
from vericam_assets_tests.support import put_image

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


def test_the_tree_loads_in_torchvision_and_stays_out_of_scans(root):
    export_split(root, SPLITS, ["imagefolder"], root / "out")
    for part, classes in (("train", ["cat"]), ("test", ["images"])):
        loaded = ImageFolder(root / "out" / "imagefolder" / part)
        assert (loaded.classes, loaded[0][0].size) == (classes, (96, 64))
    assert scan_images(root) == sorted(IMAGES)


def test_a_class_cannot_leave_the_tree(root):
    table = SPLITS.with_columns(pl.Series("class", ["cat", "../../x", None]))
    export_split(root, table, ["imagefolder"], root / "out")
    links = scan_images(root / "out" / "imagefolder")
    assert links[:2] == ["test/unlabelled/2.png", "train/cat/1.png"]
    assert links[2].startswith("val/_._.._x-")


def test_a_new_export_replaces_the_old_but_never_a_users_file(root):
    export_split(root, SPLITS, ["imagefolder", "yolo"], out := root / "out")
    export_split(root, FOLDS, ["imagefolder", "yolo"], out)
    assert {path.name for path in out.glob("imagefolder/[!.]*")} == {"fold-0", "fold-1", "fold-2"}
    assert not (out / "yolo" / "test.txt").exists()
    (mine := out / "imagefolder" / "fold-0" / "mine.jpg").write_text("mine")
    with pytest.raises(VeriCamError, match="more than VeriCam's links"):
        export_split(root, SPLITS, ["imagefolder"], out)
    assert mine.exists()
    assert all((root / image).is_file() for image in IMAGES)


def test_yolo_lists_and_protocols_for_a_split_and_for_folds(root):
    export_split(root, SPLITS, ["yolo", "protocol"], out := root / "out")
    assert (out / "yolo" / "val.txt").read_text() == f"{root}/dog/1.png\n"
    assert read_protocol(out / "protocol.json").assign(SPLITS) == dict(
        SPLITS["image", "split"].rows()
    )
    export_split(root, FOLDS, ["yolo", "protocol"], out)
    assert (out / "yolo" / "train-fold-1.txt").read_text() == f"{root}/cat/1.png\n{root}/2.png\n"
    roles = read_protocol(out / "protocol-fold-2.json").assign(FOLDS)
    assert roles == {"2.png": "test", "cat/1.png": "val", "dog/1.png": "train"}
