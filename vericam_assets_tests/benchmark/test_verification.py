from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vericam_assets.benchmark.verification import (
    best_pair_threshold,
    draw_pairs,
    score_pairs,
    verification_scores,
)


def images(sizes):
    names = [f"{camera}/{i}" for camera, size in enumerate(sizes) for i in range(size)]
    cameras = [name.split("/")[0] for name in names]
    return pl.DataFrame({"image": names, "content": names, "camera": cameras})


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(2, 400), st.integers(0, 9))
def test_pairs_are_distinct_true_balanced_and_as_many_as_can_be(sizes, limit, seed):
    table = images([2, *sizes])
    camera = dict(table.select("image", "camera").rows())
    kinds = [camera[a] == camera[b] for a, b in combinations(camera, 2)]
    half = min(limit // 2, kinds.count(True), kinds.count(False))
    pairs = draw_pairs(table, seed, limit)
    assert len({frozenset((a, b)) for a, b, _ in pairs.rows() if a != b}) == len(pairs) == 2 * half
    assert pairs["genuine"].sum() == half
    assert all((camera[a] == camera[b]) == genuine for a, b, genuine in pairs.rows())


def test_a_large_test_set_gives_50000_pairs_whatever_its_order():
    table = images([3000] + [30] * 100)
    pairs = draw_pairs(table, 0)
    assert pairs.n_unique() == 50_000
    assert pairs.equals(draw_pairs(table.reverse(), 0))
    assert not pairs.equals(draw_pairs(table, 1))


def test_similarity_is_the_dot_product():
    vectors = np.random.default_rng(0).normal(size=(120, 5)).astype(np.float32)
    table = images([100, 20]).with_columns(embedding=pl.Series(vectors))
    of = dict(zip(table["image"], vectors, strict=True))
    for a, b, _, similarity in score_pairs(draw_pairs(table, 0), table).rows():
        assert similarity == pytest.approx(of[a] @ of[b], abs=1e-5)


def test_scores_and_threshold_of_a_worked_example():
    scored = pl.DataFrame(
        {
            "genuine": [True, True, True, False, False, False],
            "similarity": [0.9, 0.7, 0.4, 0.5, 0.2, 0.1],
        }
    )
    assert verification_scores(scored, 0.5) == pytest.approx(
        {"accuracy": 500 / 6, "precision": 100, "recall": 200 / 3, "f1": 80, "roc_auc": 800 / 9}
    )
    assert best_pair_threshold(scored) == pytest.approx(0.3)
