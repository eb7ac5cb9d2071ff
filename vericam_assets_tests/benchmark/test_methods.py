from dataclasses import replace

import polars as pl
import pytest

from vericam_assets.benchmark.breakdown import most_divided, scores_by_time
from vericam_assets.benchmark.calibration import calibrate
from vericam_assets.benchmark.methods import (
    METHODS,
    TWO_STAGE,
    Trial,
    assign_groups,
    build_edges,
    score_methods,
)
from vericam_assets.embedding.presets import load_preset
from vericam_assets_tests.support import cameras_in_space

PAPER, DEFAULT = load_preset("paper"), load_preset("default")
IS_TEST = pl.col("split") == "test"


def embeddings(noise):
    """Every camera is in every partition, and rows are sorted by camera, as in folders."""
    vectors, truth = cameras_in_space([30] * 8, noise)
    table = pl.DataFrame({"camera": truth.astype(str), "embedding": vectors}).sort("camera")
    names = [f"{row:03}" for row in range(len(truth))]
    split = pl.Series(["train", "train", "train", "val", "test"] * 48)
    return table.with_columns(image=pl.Series(names), content=pl.Series(names), split=split)


def groups(table, preset):
    trial = Trial.of(table, 0)
    return assign_groups(trial, build_edges(trial, preset), preset, two_stage=None)


def test_every_method_is_scored_on_the_test_images_only():
    table = embeddings(noise=0.3)
    found = groups(table, PAPER)
    scores = {(m, k): v for m, k, v in score_methods(Trial.of(table, 0), found).rows()}
    assert set(found["image"]) == set(table.filter(IS_TEST)["image"])
    papers = [method for method in METHODS if method != TWO_STAGE]
    assert [scores[method, "ari"] for method in papers] == [100, 100, 100, 100, 0]
    assert [scores[method, "groups"] for method in papers] == [8, 8, 8, 8, 48]
    assert (
        scores["naive", "correct_attributions"]
        == scores["naive+prior", "correct_attributions"]
        == 100
    )


def test_images_arrive_shuffled():
    cameras = Trial.of(embeddings(0.3), 0).test["camera"]
    assert (cameras == cameras.shift()).mean() < 0.4


def test_clustering_never_reads_a_test_label():
    table = embeddings(noise=0.5)
    blind = table.with_columns(camera=pl.when(~IS_TEST).then("camera"))
    assert groups(table, PAPER).equals(groups(blind, PAPER))


def test_methods_without_a_prior_never_read_the_training_images():
    table = embeddings(noise=0.5)
    flipped = table.with_columns(
        embedding=pl.when(IS_TEST).then("embedding").otherwise(pl.col("embedding") * -1)
    )
    before, after = groups(table, PAPER), groups(flipped, PAPER)
    assert before["naive", "leiden", "confidence"].equals(after["naive", "leiden", "confidence"])
    assert not before["naive+prior"].equals(after["naive+prior"])


@pytest.mark.parametrize("noise", [0.2, 1.0])
def test_calibration_finds_the_scale_from_validation_alone(noise):
    table = embeddings(noise)
    preset, sweep = calibrate(DEFAULT, table.filter(split="val"), 0)
    assert preset == calibrate(DEFAULT, table, 0)[0]
    assert set(sweep["setting"]) == {"naive", "resolution"}
    preset = replace(preset, clustering=PAPER.clustering)
    scores = score_methods(Trial.of(table, 0), groups(table, preset))
    assert scores.filter(method="leiden", metric="ari")["value"].item() > 95


def test_calibration_leaves_fixed_thresholds_alone():
    mixed = replace(PAPER, thresholds=replace(PAPER.thresholds, naive="calibrate"))
    thresholds = calibrate(mixed, embeddings(1.0), 0)[0].thresholds
    assert (thresholds.pair, thresholds.resolution) == (0.5, 0.8)
    assert 0.1 < thresholds.naive < 0.5


def test_the_worst_split_and_merge_come_first():
    test = pl.DataFrame({"camera": list("aaabbbbbcd"), "group": [0, 0, 1, 2, 2, 3, 3, 3, 0, 4]})
    splits = [
        (name, [len(p) for p in pieces])
        for name, pieces in most_divided(test, "camera", "group", 5)
    ]
    assert splits == [("b", [3, 2]), ("a", [2, 1])]
    assert [name for name, _ in most_divided(test, "group", "camera", 5)] == [0]


def test_scores_by_time_of_day():
    test = pl.DataFrame(
        {
            "image": list("uvwxyz"),
            "camera": list("aabaab"),
            "time": ["night"] * 3 + ["morning"] * 3,
            "group": [0, 1, 2, 0, 0, 2],
        }
    )
    pairs = [
        ("u", "v", True, 0.1),
        ("u", "w", False, 0.0),
        ("x", "y", True, 0.9),
        ("x", "z", False, 0.0),
        ("u", "x", True, 0.9),
    ]
    scored = pl.DataFrame(pairs, schema=["first", "second", "genuine", "similarity"], orient="row")
    rows = [
        (r["time"], r.get("ari"), r["pairs"], r.get("recall"))
        for r in scores_by_time(test, scored, 0.5)
    ]
    assert rows == [
        ("morning", 100, 2, 100),
        ("night", 0, 2, 0),
        ("two different times", None, 1, None),
    ]
    assert scores_by_time(test.with_columns(time=pl.lit(None, pl.String)), scored, 0.5) == []
