import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from vericam_assets.core import intervals
from vericam_assets.core.intervals import Estimate, estimate
from vericam_assets.plates.accuracy import accuracies
from vericam_assets.plates.scores import gap_table, plate_table, score_readings

TEXTS = st.text("AB0", max_size=7)


def results(cameras, values):
    return pl.DataFrame(
        {"camera": np.asarray(cameras).astype(str), "value": np.asarray(values, float)}
    )


def plain_distance(a, b):
    row = list(range(len(b) + 1))
    for n, x in enumerate(a, 1):
        above, row = row, [n]
        for m, y in enumerate(b):
            row.append(min(above[m] + (x != y), above[m + 1] + 1, row[m] + 1))
    return row[-1]


@given(TEXTS.filter(bool), TEXTS)
def test_character_accuracy_is_one_minus_edit_distance_over_length(truth, reading):
    expected = max(0, 100 - 100 * plain_distance(truth, reading) / len(truth))
    assert accuracies([truth], [reading]) == {
        "plate_accuracy": [100 * (truth == reading)],
        "character_accuracy": [pytest.approx(expected)],
    }


def test_alike_characters_count_as_one_even_through_two_groups():
    def right(*alike):
        return accuracies(["O1", "O1", "O1"], ["01", "Q1", "0I"], alike)["plate_accuracy"]

    assert (right(), right("O0"), right("O0", "0Q")) == ([0, 0, 0], [100, 0, 0], [100, 100, 0])


def test_equal_cameras_give_students_interval_of_their_means():
    means = np.random.default_rng(0).normal(80, 5, 12)
    found = estimate(results(np.repeat(range(12), 50), np.repeat(means, 50)))
    low, high = stats.ttest_1samp(means, 0).confidence_interval()
    assert found.value == pytest.approx(means.mean())
    assert found.high - found.low == pytest.approx(high - low, rel=0.05)


def test_a_camera_is_drawn_for_both_sides_at_once():
    difficulty = np.linspace(10, 90, 9)
    gap = estimate(results(range(9), difficulty + 2), results(range(9), difficulty))
    assert (gap.value, gap.low, gap.high) == pytest.approx((2, 2, 2))


def test_one_camera_gives_no_interval():
    found = estimate(results([1, 2], [9, 9]), results([3, 3], [0, 2]))
    assert found == Estimate(8, None, None)
    assert found.verdict() == "too few cameras to tell"


@pytest.mark.parametrize("tail", [0, 0.7], ids=["even", "long tail"])
def test_the_interval_covers_the_true_gap_and_can_still_leave_out_zero(tail, monkeypatch):
    monkeypatch.setattr(intervals, "RESAMPLES", 200)
    rng, covered, clear = np.random.default_rng(1), [], []
    for _ in range(300):
        sizes = rng.permutation((200 / np.arange(1, 41) ** tail).astype(int))
        skill = rng.uniform(0.5, 0.8, 40)
        intra, cross = np.repeat(range(40), sizes // 5), np.repeat(range(8), sizes[:8])
        seen = results(intra, rng.random(len(intra)) < skill[intra] + 0.2)
        gap = estimate(seen, results(cross, rng.random(len(cross)) < skill[cross]))
        covered.append(gap.low <= 0.2 <= gap.high)
        clear.append(gap.is_clear)
    assert 0.92 <= np.mean(covered) < 1
    assert np.mean(clear) > 0.75


def test_the_table_and_its_gaps_from_worked_readings():
    rows = [
        ("intra-device", "a", "perfect", "AAAA", "AAAA", True),
        ("intra-device", "b", "poor", "BBBB", "BBBB", False),
        ("intra-device", "c", None, "CCCC", "CCC", False),
        ("cross-device", "a", "perfect", "DDDD", "DDDD", False),
        ("cross-device", "b", "poor", "EEEE", "EXEX", False),
        ("label-free", "c", "poor", "FFFF", "", False),
    ]
    columns = ["scenario", "camera", "legibility", "text", "reading", "text_in_train"]
    readings = pl.DataFrame(rows, columns, orient="row").with_columns(start=pl.lit("scratch"))
    scored = score_readings(readings, [])
    scores = plate_table(scored).filter(scenario="intra-device", metric="character_accuracy")
    assert {subset: (v, n) for subset, v, n in scores["subset", "value", "plates"].rows()} == {
        "perfect": (100, 1),
        "poor": (100, 1),
        "unrated": (75, 1),
        "overall": (pytest.approx(275 / 3), 3),
        "new texts": (87.5, 2),
    }
    assert scores["high"].max() == 100
    gaps = gap_table(scored).filter(subset="overall", metric="plate_accuracy")
    assert dict(gaps["against", "value"].rows()) == pytest.approx(
        {"cross-device": 200 / 3 - 50, "same cameras": 50, "label-free": 200 / 3}
    )
