import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageOps

from benchmarks.alterations import ALTERATIONS
from vericam_assets import audit, discover
from vericam_assets.clustering.graph import unit_rows
from vericam_assets.discovery import landmarks
from vericam_assets.discovery.poses import FLIPS_AND_TURNS, agreement, moved
from vericam_assets.parameters import METHOD
from vericam_assets.sources.bars import inside_bars
from vericam_assets.sources.edges import edge_signature
from vericam_assets_tests.datasets import put
from vericam_assets_tests.support import encoded


def scene(seed, size=(360, 270)):
    """Blotches of two sizes, which no other seed shares."""
    rng = np.random.default_rng(seed)
    coarse, fine = (
        Image.fromarray(rng.integers(30, 256, (size[1] // n, size[0] // n), dtype=np.uint8)).resize(
            size, Image.Resampling.BICUBIC
        )
        for n in (18, 6)
    )
    return ImageOps.colorize(Image.blend(coarse, fine, 0.4), "navy", "ivory")


def signature(picture):
    return unit_rows(edge_signature(np.asarray(picture.convert("L")))[None])[0]


def test_a_moved_signature_is_that_of_the_moved_picture():
    pictures = [signature(scene(0).transpose(way)) for way in Image.Transpose]
    cosines = (
        unit_rows([moved(signature(scene(0)), p) for p in FLIPS_AND_TURNS]) @ np.array(pictures).T
    )
    assert sorted(cosines.argmax(axis=1)) == list(range(7))
    assert np.sort(cosines)[:, -1].min() > 0.5 > 0.15 > np.sort(cosines)[:, -2].max()


@pytest.mark.parametrize("seed", range(3))
def test_the_quick_search_finds_most_of_the_plain_ones_matches_and_no_others(seed):
    rng = np.random.default_rng(seed)
    known = rng.integers(256, size=(500, 32), dtype=np.uint8)
    queries = known ^ np.packbits(rng.random((500, 256)) < 0.1, axis=1)
    plain = np.bitwise_count(queries[:, None] ^ known).sum(axis=2) <= METHOD.landmarks.differing
    quick = set(np.dot([500, 1], landmarks.Descriptions(known).matches(queries)))
    assert quick <= set(np.flatnonzero(plain))
    assert len(quick) > 0.9 * plain.sum()


def test_a_copy_leaks_and_another_scene_with_the_same_alteration_does_not(tmp_path):
    for seed, alter in enumerate(ALTERATIONS.values()):
        put(tmp_path / f"train/{seed}.jpg", encoded(scene(seed), "JPEG"))
        for part, own in {"test": seed, "val": 100 + seed, "train": 200 + seed}.items():
            copy = alter(scene(own), np.random.default_rng(own))
            put(tmp_path / f"{part}/{own}-copy.jpg", encoded(copy, "JPEG"))
    leaks = audit(tmp_path).leaks
    assert (leaks["test"].estimate, leaks["val"].visible) == (1, 0)
    assert not leaks["val"].per_image["leaks"].any()


def test_a_later_copy_joins_its_camera(tmp_path):
    for seed in range(4):
        put(tmp_path / f"in/{seed}.jpg", encoded(scene(seed), "JPEG"))
    first = discover(tmp_path / "in", out=tmp_path / "out").cameras
    put(tmp_path / "in/0-crop.jpg", encoded(scene(0).crop((0, 0, 250, 200)), "JPEG"))
    # Its edges outlast a deleted file.
    put(tmp_path / "in/1-mirror.jpg", encoded(ImageOps.mirror(scene(1)), "JPEG"))
    (tmp_path / "in/1.jpg").unlink()
    later = discover(tmp_path / "in", extend=tmp_path / "out").cameras
    assert later["camera"].to_list() == first["camera"][[0, 0, 1, 2, 3]].to_list()


def test_a_mirrored_logo_makes_no_copy(tmp_path):
    for seed in range(6):
        (picture := scene(seed)).paste(scene(50, (130, 100)), (60, 80))
        put(
            tmp_path / f"{seed}.jpg",
            encoded(ImageOps.mirror(picture) if seed % 2 else picture, "JPEG"),
        )
    assert discover(tmp_path).found["view"].n_unique() == 6


def test_bars_that_a_crop_left_unequal_are_cut_off():
    boxed = np.asarray(ImageOps.expand(scene(0), (0, 12, 0, 70)).convert("L"))
    assert inside_bars(boxed) == (slice(12, 282), slice(0, 360))


def test_pictures_that_share_no_background_are_called_that(tmp_path, streets):
    for seed in range(12):
        put(tmp_path / f"{seed}.jpg", encoded(scene(seed, (120, 42)), "JPEG"))
    found = discover(tmp_path, out=tmp_path / "out")
    assert "not look like scenes from fixed cameras" in (tmp_path / "out/report.html").read_text()
    assert found.cameras.filter(pl.col("confidence") >= METHOD.joining.doubtful_below).is_empty()
    assert not discover(streets).notes


@pytest.mark.parametrize(("covered", "is_copy"), [(0.65, False), (1, True)])
def test_a_caption_that_fills_most_of_a_slight_overlap_makes_no_copy(covered, is_copy):
    first, second = signature(scene(0)), signature(scene(1))
    shown = moved(first, pose := np.array([[1, 0, 0.1], [0, 1, 0.42], [0, 0, 1]]))
    cells = np.flatnonzero(shown)
    caption = cells[: int(covered * len(cells))]
    second[caption] = shown[caption]
    assert agreement(first, second, pose).plain == is_copy
