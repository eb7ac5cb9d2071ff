import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vericam_assets.vehicles.saliency import average_precision, map_scores, precision_recall
from vericam_assets.vehicles.scores import score_trials


@given(st.lists(st.tuples(st.integers(0, 255), st.booleans()), max_size=30))
def test_the_curve_is_that_of_256_plain_thresholds(pixels):
    levels, truth = map(np.array, zip((7, True), *pixels, strict=True))
    precision, recall = precision_recall(levels / 255, truth)
    chosen = [truth[levels >= threshold] for threshold in range(256)]
    assert precision == pytest.approx([each.mean() if len(each) else 0 for each in chosen])
    assert recall == pytest.approx([each.sum() / truth.sum() for each in chosen])


def test_average_precision_of_perfect_empty_and_worked_maps():
    truth = np.arange(10) < 2
    maps = truth * 1.0, np.zeros(10), np.array([0.9, 0.3, 0.6, 0.6, *[0] * 6])
    found = [average_precision(*map(np.array, precision_recall(each, truth))) for each in maps]
    assert found == pytest.approx([1, 0.2, 0.5 * 1 + 0.5 * 0.5])


def test_regions_that_touch_at_a_corner_are_one():
    saliency, mask = np.zeros((20, 20)), np.zeros((20, 20), bool)
    saliency[:4, :4] = saliency[4:8, 4:8] = saliency[15:, :4] = saliency[19, 19] = 0.9
    mask[:4, :4] = mask[:4, 12:16] = True
    scores = map_scores(saliency, mask, np.ones_like(mask))
    counts = ("regions", "regions_right", "true_regions", "true_regions_found")
    assert [scores[name] for name in counts] == [2, 1, 2, 1]
    assert (scores["mae"], scores["true_share"]) == pytest.approx((53 / 400, 32 / 400))


def test_vehicles_weigh_the_same_and_no_alignment_is_never_right():
    rows = [
        *[("busy", False, "same", 0.1, 0.0)] * 8,
        ("busy", True, "same", 0.2, 0.1),
        ("busy", True, "different", 0.9, 0.5),
        ("rare", False, "cannot_align", None, None),
        ("rare", True, "cannot_align", None, None),
    ]
    results = pl.DataFrame(rows, ["vehicle", "different", "verdict", "score", "mae"], orient="row")
    counts = ("regions", "regions_right", "true_regions", "true_regions_found")
    line = pl.when("different", pl.col("mae").is_not_null()).then(pl.lit([1.0] * 256))
    results = results.with_columns(
        **dict.fromkeys(counts, 1),
        **{"trial": pl.lit("composited"), "contrast": pl.lit("none")},
        **{
            "precision": line,
            "recall": line,
            "true_share": pl.col("mae"),
            "mean_saliency": pl.col("mae"),
        },
    )
    scores = dict(score_trials(results)["metric", "value"].rows())
    shares = ("accuracy", "same_accepted", "different_accepted", "cannot_align")
    assert [scores[name] for name in shares] == pytest.approx([45, 50, 25, 50])
    pearson = np.corrcoef(
        results.drop_nulls()["score", "mae"].vstack(results[:8]["score", "mae"]).to_numpy().T
    )
    assert scores["correlation"] == pytest.approx(100 * pearson[0, 1])
