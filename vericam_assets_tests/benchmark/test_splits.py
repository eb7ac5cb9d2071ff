from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vericam_assets.benchmark.splits import (
    assign_cameras,
    assign_images,
    protocol_split,
    seeded_split,
    shared_between_partitions,
)
from vericam_assets.core.errors import VeriCamError
from vericam_assets.sources.protocols import CROSS_DEVICE, INTRA_DEVICE, SCENARIOS


def images(sizes):
    rows = [(f"{c}/{i}.jpg", f"{c}-{i}", str(c)) for c, n in enumerate(sizes) for i in range(n)]
    return pl.DataFrame(rows, schema=["image", "content", "camera"], orient="row")


def by(table, column):
    return dict(table.select(column, "split").rows())


def test_the_papers_612_cameras_split_as_in_table_one():
    assignment = assign_cameras(map(str, range(612)), {}, seed=0)
    assert Counter(assignment.values()) == {"train": 368, "val": 122, "test": 122}


@given(st.lists(st.integers(1, 40), min_size=1, max_size=10), st.integers(0, 99))
def test_each_camera_is_split_60_20_20_to_within_an_image(sizes, seed):
    cameras = dict(images(sizes).select("content", "camera").rows())
    counts = Counter((cameras[i], split) for i, split in assign_images(cameras, {}, seed).items())
    for camera, size in enumerate(sizes):
        for split, share in (("train", 0.6), ("val", 0.2), ("test", 0.2)):
            assert abs(counts[str(camera), split] - share * size) < 1


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_seed_decides_and_the_row_order_does_not(tmp_path, scenario):
    table = images([10] * 12)
    first, reordered, reseeded = (
        by(seeded_split(rows, scenario, seed, tmp_path / f"{n}.json"), "image")
        for n, (rows, seed) in enumerate([(table, 0), (table.reverse(), 0), (table, 1)])
    )
    assert first == reordered != reseeded


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_added_and_removed_data_moves_nothing(tmp_path, scenario):
    ledger = tmp_path / "ledger.json"
    first = by(seeded_split(images([10] * 12), scenario, 0, ledger), "image")
    seeded_split(images([0] + [15] * 24), scenario, 0, ledger)
    grown = seeded_split(images([15] * 25), scenario, 0, ledger)
    assert first.items() <= by(grown, "image").items()
    assert grown.filter(split="test").height == pytest.approx(0.2 * grown.height, abs=15)
    assert bool(shared_between_partitions(grown, "camera")) == (scenario == INTRA_DEVICE)


@pytest.mark.parametrize(("changed", "kept"), [("image", "content"), ("content", "image")])
def test_renaming_or_re_encoding_keeps_an_images_partition(tmp_path, changed, kept):
    table, ledger = images([10] * 6), tmp_path / "ledger.json"
    first = by(seeded_split(table, INTRA_DEVICE, 0, ledger), kept)
    edited = table.with_columns(pl.col(changed) + "x")
    assert by(seeded_split(edited, INTRA_DEVICE, 0, ledger), kept) == first


@pytest.mark.parametrize(
    ("sizes", "scenario", "cause"),
    [
        ([10] * 5, CROSS_DEVICE, "Too few cameras.*needs 6.*has 5"),
        ([50], INTRA_DEVICE, "Too few cameras"),
        ([5] * 9, INTRA_DEVICE, "Too few images.*val"),
    ],
)
def test_too_little_data_is_refused_and_not_remembered(tmp_path, sizes, scenario, cause):
    with pytest.raises(VeriCamError, match=cause):
        seeded_split(images(sizes), scenario, 0, tmp_path / "ledger.json")
    assert not (tmp_path / "ledger.json").exists()


def test_a_protocol_leaves_out_what_it_does_not_name():
    table = images([2] * 7)
    assignment = {
        image: ("train", "val", "test")[i // 4] for i, image in enumerate(table["image"][:12])
    }
    assert by(protocol_split(table, CROSS_DEVICE, assignment), "image") == assignment
