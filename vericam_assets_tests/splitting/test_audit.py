from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from vericam_assets.core.errors import VeriCamError
from vericam_assets.discovery.collection import BLANK
from vericam_assets.sources.clips import DAMAGED
from vericam_assets.sources.file_kinds import ARCHIVE
from vericam_assets.splitting.audit import audit_split
from vericam_assets.splitting.inputs import read_given_split, read_split_labels
from vericam_assets_tests.support import dataset_in, made_up_result, put_image

FOUND = made_up_result([15] * 40)
FIFTHS = np.array(["train", "train", "train", "val", "test"])


def split_with(mixed):
    """The first `mixed` cameras are split image by image."""
    place = (
        pl.when(pl.col("view") < mixed).then(pl.int_range(pl.len()).over("view")).otherwise("view")
    )
    return FOUND.images.select("image", split=pl.lit(pl.Series(FIFTHS)).gather(place % 5))


@pytest.mark.parametrize("mixed", [0, 10, 20, 40])
def test_the_estimate_follows_the_true_leak(mixed):
    audit = audit_split(FOUND, split_with(mixed))
    assert audit.leaked_fraction == pytest.approx(mixed / 40, abs=0.03)
    assert mixed / 40 <= audit.leaked_fraction_upper <= min(mixed / 40 + 0.05, 1)
    assert audit.leaks["test"].visible == mixed / 40
    for image, train_image, _, probability in audit.leaks["test"].evidence.rows():
        assert (image.split("/")[0] == train_image.split("/")[0]) == (probability > 0.5)


def test_an_image_listed_twice_is_a_certain_leak():
    given = split_with(0)
    twice = given.filter(split="train").head(30).with_columns(split=pl.lit("test"))
    assert audit_split(FOUND, pl.concat([given, twice])).leaked_fraction >= 30 / 150


def test_missing_images_raise_only_the_upper_bound():
    given = split_with(0)
    gone = pl.DataFrame({"image": [f"{n}.jpg" for n in range(120)], "split": "test"})
    whole, partial = audit_split(FOUND, given), audit_split(FOUND, pl.concat([given, gone]))
    assert partial.leaked_fraction == whole.leaked_fraction
    assert partial.leaked_fraction_upper == pytest.approx(whole.leaked_fraction_upper + 0.5)
    assert set(partial.skipped["reason"]) == {"missing file"}


def with_unread(reason, split, count=1):
    names = pl.DataFrame({"image": [f"x/{n}" for n in range(count)]})
    rows = names.with_columns(problem=pl.lit(reason))
    discovery = replace(FOUND, catalogue=pl.concat([FOUND.catalogue, rows], how="diagonal"))
    placed = [names.with_columns(split=pl.lit(split))] if split else []
    return discovery, pl.concat([split_with(0), *placed])


@pytest.mark.parametrize(
    ("reason", "split", "count", "hidden"),
    [
        ("truncated or damaged", "test", 30, 30 / 150),
        ("truncated or damaged", "train", 30, 30 / 120),
        ("truncated or damaged", "val", 30, 0),
        ("truncated or damaged", None, 30, 0),
        (DAMAGED, "train", 2, 2 / 8),
        (ARCHIVE, "train", 1, 1),
        (ARCHIVE, "unused", 1, 0),
        (BLANK, "test", 30, 0),
    ],
)
def test_what_could_not_be_judged_is_counted(reason, split, count, hidden):
    audit = audit_split(*with_unread(reason, split, count))
    assert audit.unjudged_fraction == pytest.approx(hidden, abs=0.01)
    assert audit.leaked_fraction + audit.unjudged_fraction <= audit.leaked_fraction_upper
    assert audit.skipped.height == count


def test_images_in_no_partition_are_named_and_may_be_in_train():
    """The first twelve cameras train. Of the others, only the held-out images are listed."""
    split = pl.when(pl.col("image") < "2").then(pl.lit("train")).otherwise("split")
    given = split_with(40).filter((pl.col("image") < "2") | (pl.col("split") != "train"))
    given = given.with_columns(split=split)
    audit = audit_split(FOUND, given)
    assert (audit.leaked_fraction < 0.05, audit.unjudged_fraction > 0.9) == (True, True)
    assert audit.skipped.filter(reason="in no partition").height == 600 - len(given) == 252
    assert "Images in no partition: 252, in 2/ (9)" in audit.notes[0]
    unused = audit.skipped.select("image", split=pl.lit("unused"))
    assert audit_split(FOUND, pl.concat([given, unused])).unjudged_fraction == 0


def test_only_with_folders_may_they_be_held_out_too():
    given = split_with(0).filter(pl.col("split") != "val")
    assert audit_split(FOUND, given).unjudged_fraction < 0.01
    assert audit_split(FOUND, given, from_folders=True).unjudged_fraction == pytest.approx(
        0.5, 0.02
    )


def test_a_test_partition_that_cannot_be_read_is_not_passed_over():
    discovery, given = with_unread(DAMAGED, "test")
    with pytest.raises(VeriCamError, match="No test image"):
        audit_split(
            discovery, given.filter((pl.col("split") != "test") | (pl.col("image") == "x/0"))
        )


def test_each_fold_is_held_against_the_others_and_the_worst_comes_first():
    moved = (pl.col("view") % 4 == 3) & (pl.int_range(pl.len()).over("view") == 0)
    fold = pl.when(moved).then(0).otherwise(pl.col("view") % 4)
    audit = audit_split(FOUND, FOUND.images.select("image", split=pl.format("fold {}", fold)))
    estimates = {name: leak.estimate for name, leak in audit.leaks.items()}
    assert audit.partition == "fold 3"
    expected = {"fold 0": 10 / 160, "fold 1": 0, "fold 2": 0, "fold 3": 1}
    assert estimates == pytest.approx(expected, abs=0.02)


def test_a_linked_folder_is_in_every_partition_that_links_to_it(tmp_path):
    put_image(tmp_path / "pool" / "gate" / "1.png", 0)
    for part in ("train", "test"):
        (tmp_path / part).mkdir()
        (tmp_path / part / "gate").symlink_to(tmp_path / "pool" / "gate")
    given = read_given_split(dataset_in(tmp_path), None)
    assert given.rows() == [("pool/gate/1.png", "test"), ("pool/gate/1.png", "train")]


def test_val_stands_in_where_there_is_no_test():
    assert audit_split(FOUND, split_with(0).filter(pl.col("split") != "test")).partition == "val"


@pytest.fixture
def root(tmp_path):
    for name in ("images/Train/test/a.jpg", "images/valid/=b.jpg", "test/c.jpg", "d.jpg"):
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).touch()
    return tmp_path / "data"


def test_a_split_reads_the_same_from_folders_a_spreadsheet_and_parquet(root, tmp_path):
    expected = [
        ("images/Train/test/a.jpg", "train"),
        ("images/valid/=b.jpg", "val"),
        ("test/c.jpg", "test"),
    ]
    from_folders = read_given_split(dataset_in(root), None)
    assert from_folders.rows() == expected
    lines = ["My split", "IMAGE;Split", r"Train\test\a.jpg;Training", ";"]
    lines += ["data/images/valid/=b.jpg;VALID", f"{root}/test/c.jpg; test"]
    text = "\r\n".join(lines)
    (tmp_path / "s.csv").write_text(text, "utf-8-sig")
    from_folders.write_parquet(tmp_path / "s.parquet")
    for name in ("s.csv", "s.parquet"):
        assert read_given_split(dataset_in(root), tmp_path / name).rows() == expected


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("d.jpg,train\ntest/c.jpg,tset", "line 3: 'tset' is not train, val, test"),
        (
            "d.jpg,train\nx.jpg,test",
            "no image of .* in test or val. These are not in the folder: x.jpg",
        ),
        ("d.jpg,test", "no image of .* in train"),
    ],
)
def test_a_bad_split_table_is_named(root, tmp_path, rows, cause):
    (tmp_path / "s.csv").write_text(f"image,split\n{rows}\n")
    with pytest.raises(VeriCamError, match=rf"s\.csv.*{cause}"):
        read_given_split(dataset_in(root), tmp_path / "s.csv")


def test_labels_for_a_split_come_from_a_table_lplc_or_folders(root, tmp_path, streets):
    (table := tmp_path / "l.csv").write_text("Image,Camera,Kind\nd.jpg,007,bus\ntest/c.jpg,'=1,\n")
    labels = read_split_labels(dataset_in(root), table, "KIND")
    assert [(label.camera, label.category) for label in labels.values()] == [
        ("007", "bus"),
        ("=1", None),
    ]
    assert read_split_labels(dataset_in(root), None, "folder")["test/c.jpg"].category == "images"
    lplc = read_split_labels(
        dataset_in(streets / "images"), streets / "annotations_v2.json", "rain"
    )
    assert set(lplc) == {path.name for path in (streets / "images").iterdir()}
    assert {label.category for label in lplc.values()} == {"True", "False"}
    for arguments, cause in (
        ((root, table, "colour"), "columns image, colour"),
        ((root, None, "kind"), "give the labels file"),
        ((streets, table, None), "names no image in"),
    ):
        with pytest.raises(VeriCamError, match=cause):
            read_split_labels(dataset_in(arguments[0]), *arguments[1:])
