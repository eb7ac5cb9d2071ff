import numpy as np
import polars as pl
import pytest
from PIL import Image

from vericam_assets.clustering.graph import unit_rows
from vericam_assets.discovery.alignment import alignments
from vericam_assets.discovery.appearances import Space
from vericam_assets.discovery.evidence import weighed
from vericam_assets.discovery.joining import join_views
from vericam_assets.discovery.keyframes import choose_keyframes
from vericam_assets.discovery.tight_groups import UNKNOWN
from vericam_assets.parameters import METHOD
from vericam_assets.sources.edges import LENGTH, edge_signature
from vericam_assets_tests.support import cameras_in_space

UNTOLD = ("gained", "likeness", "cosine", "lead", "layout", "laid_out", "kinship")


def scene(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (60, 90), dtype=np.uint8)
    return Image.fromarray(coarse).resize((900, 600), Image.Resampling.BICUBIC)


@pytest.mark.parametrize("box", [(230, 140, 830, 540), (200, 150, 600, 417), (40, 20, 820, 540)])
def test_a_pan_or_a_zoom_aligns_and_another_scene_does_not(box):
    pictures = scene(0).crop((100, 100, 700, 500)), scene(0).crop(box), scene(1).crop(box)
    signatures = unit_rows(np.stack([edge_signature(np.asarray(each)) for each in pictures]))
    moved, other, back = alignments(signatures, np.array([0, 0, 1]), np.array([1, 2, 0]))[0]
    assert signatures[0] @ signatures[1] < METHOD.views.chance
    assert (moved > 8, other < 5.5, back) == (True, True, moved)


def test_a_view_without_edges_aligns_with_nothing():
    signatures = np.vstack([np.zeros(LENGTH, np.float32), np.ones(LENGTH, np.float32)])
    assert alignments(signatures, np.array([0]), np.array([1]))[0] <= 0


@pytest.mark.parametrize("seed", range(3))
def test_margins_match_the_dense_matrix(seed):
    vectors, _ = cameras_in_space([1, 2, 5] * 8, noise=0.7, seed=seed)
    dense, seen = vectors @ vectors.T + 1 / 64, 2 * np.arange(64)
    others = dense[~np.eye(64, dtype=bool)].reshape(64, 63)
    crowd = np.sort(others.clip(0))[:, -10:].mean(axis=1)
    plain = (dense - np.add.outer(crowd, crowd) / 2) / np.sqrt(np.mean(others**2) + 1 / 256)
    pairs = (space := Space(vectors, seen)).nearest_pairs(5)
    assert space.margins(pairs) == pytest.approx(plain[tuple(pairs.T // 2)], abs=1e-4)
    assert space.margins(np.array([[0, 1], [3, 999]])).tolist() == [0, 0]


def joined(frames, turned):
    """Whether views 0 and 1, which only look alike, are one camera among 200 views."""
    sure = [(2 * n, 2 * n + 1, 12.0, 4.0) for n in range(1, turned + 1)]
    links = pl.DataFrame(
        [(0, 1, 4.0, 4.5), *sure], ["first", "second", "aligned", "margin"], orient="row"
    )
    links = links.with_columns(**dict.fromkeys(UNTOLD, 0.0))
    sizes = np.r_[frames, np.full(198, 10)]
    cameras = join_views(
        weighed(links, sizes), sizes, np.full(200, UNKNOWN), METHOD.joining.joined_above
    )
    return cameras[0] == cameras[1]


def test_look_alikes_are_joined_only_where_cameras_turn_or_one_is_a_stray():
    assert [joined([10, 4], 10), joined([10, 4], 60), joined([10, 1], 25)] == [False, True, True]


def test_a_stray_that_aligns_with_two_cameras_does_not_chain_them():
    links = pl.DataFrame(
        {"first": [0, 1], "second": [2, 2], "aligned": [11.0, 10.0], "margin": 2.0}
    )
    links = links.with_columns(**dict.fromkeys(UNTOLD, 0.0))
    sizes = np.r_[30, 30, 1, np.full(40, 10)]
    links = weighed(links, sizes)
    cameras = join_views(links, sizes, np.full(43, UNKNOWN), METHOD.joining.joined_above)
    assert links["probability"].min() > METHOD.joining.joined_above
    assert cameras[0] == cameras[2] != cameras[1]


def test_keyframes_differ_and_copies_need_only_one():
    frames, looks = cameras_in_space([12, 3], noise=0.5, dimensions=LENGTH)
    assert looks[choose_keyframes(frames)].tolist() == [0, 1]
    assert len(choose_keyframes(frames[looks == 0])) == 1
