from dataclasses import replace

import polars as pl
import pytest

from vericam_assets.benchmark.splits import shared_between_partitions
from vericam_assets.core.errors import VeriCamError
from vericam_assets.sources.labels import Label
from vericam_assets.splitting.fair import fair_split
from vericam_assets.splitting.plans import SplitPlan
from vericam_assets_tests.support import made_up_result

USUAL = SplitPlan.parse(None, None)
LONG_TAIL = [round(90 / rank**0.6) for rank in range(1, 61)]


def camera_of(image):
    return int(image.split("/")[0])


def partitions(split):
    return {camera_of(image): part for image, _, part, *_ in split.table.rows()}


@pytest.mark.parametrize(
    ("ratios", "folds", "shares"),
    [
        (None, None, {"train": 0.6, "val": 0.2, "test": 0.2}),
        ("0.7/0.15/0.15", None, {"train": 0.7, "val": 0.15, "test": 0.15}),
        ("80/20", None, {"train": 0.8, "test": 0.2}),
        ("90/10/0", None, {"train": 0.9, "val": 0.1}),
        (None, 4, dict.fromkeys(range(4), 0.25)),
    ],
)
def test_cameras_stay_whole_and_shares_are_met(ratios, folds, shares):
    split = fair_split(made_up_result(LONG_TAIL), plan := SplitPlan.parse(ratios, folds), 0, {})
    table = split.table.rename({plan.column: "split"})
    assert shared_between_partitions(table, "camera") == []
    assert dict(table["split"].value_counts(normalize=True).rows()) == pytest.approx(
        shares, abs=0.03
    )
    assert split.leaks.keys() == shares.keys() - {"train"}
    assert split.notes == []


@pytest.mark.parametrize(
    ("ratios", "folds"),
    [
        ("60/20/30", None),
        ("100", None),
        ("100/0/0", None),
        ("a/b", None),
        ("120/-20", None),
        ("nan/1", None),
        (None, 1),
        ("80/20", 3),
    ],
)
def test_an_impossible_plan_is_refused(ratios, folds):
    with pytest.raises(VeriCamError, match=r"ratios|folds"):
        SplitPlan.parse(ratios, folds)


def test_the_seed_decides():
    first, again, other = (
        fair_split(made_up_result(LONG_TAIL), USUAL, s, {}).table for s in (0, 0, 1)
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_likely_pieces_of_one_camera_stay_together():
    links = [(i, i + 30, 0.4) for i in range(30)]
    part = partitions(fair_split(made_up_result([10] * 60, links=links), USUAL, 0, {}))
    assert all(part[a] == part[b] for a, b, _ in links)


def test_the_test_set_is_not_all_night_even_if_that_cuts_fewest_links():
    nights = [(a, b, 0.01) for a in range(10) for b in range(a)]
    discovery = made_up_result([10] * 50, links=nights, daylight=[0.1] * 10 + [0.6] * 40)
    split = fair_split(discovery, USUAL, 0, {})
    for name in USUAL.shares:
        assert (split.part(name)["daylight"] < 0.3).mean() == pytest.approx(0.2, abs=0.101)


def test_only_scored_partitions_have_a_stake():
    assert USUAL.stakes.tolist() == [[0, 0, 0], [0.65, 0, 0.325], [1, 0.5, 0]]
    assert SplitPlan.parse("80/20/0", None).stakes.tolist() == [[0, 0], [1, 0]]
    assert SplitPlan.parse(None, 2).stakes.tolist() == [[0, 1], [1, 0]]


def test_a_class_column_is_balanced():
    discovery = made_up_result([10] * 50)
    kinds = ["bus"] * 5 + ["van"] * 10 + ["car"] * 35
    labels = {image: Label(category=kinds[camera_of(image)]) for image in discovery.images["image"]}
    table = fair_split(discovery, USUAL, 0, labels).table
    assert (
        table.filter(split="test")["class"].sort().to_list()
        == ["bus"] * 10 + ["car"] * 70 + ["van"] * 20
    )


def test_sizes_that_cannot_meet_the_ratios_are_reported():
    split = fair_split(made_up_result([90, 5, 5]), USUAL, 0, {})
    assert partitions(split)[0] == "train"
    assert split.notes[0].startswith("train has 90.0% of the images, not 60%")
    with pytest.raises(VeriCamError, match=r"Too few cameras.* has 2"):
        fair_split(made_up_result([9, 9]), USUAL, 0, {})


def test_a_fully_labelled_split_leaves_no_doubt():
    discovery = made_up_result([20] * 12 + [1] * 8)
    labels = {image: Label(str(camera_of(image))) for image in discovery.images["image"]}
    assert fair_split(discovery, USUAL, 0, labels).leaks["test"].upper == 0
    assert fair_split(discovery, USUAL, 0, {}).leaks["test"].upper > 0


def test_copies_under_two_labels_stay_together():
    discovery = made_up_result([10] * 10)
    originals = discovery.catalogue.head(5)
    copies = originals.with_columns(pl.col("image") + ".copy")
    discovery = replace(discovery, catalogue=pl.concat([discovery.catalogue, copies]))
    labels = {
        image: Label(f"x{i}") for i, image in enumerate([*originals["image"], *copies["image"]])
    }
    assert (
        shared_between_partitions(fair_split(discovery, USUAL, 0, labels).images, "content") == []
    )


def true_leak(split):
    seen = split.part("train")["view"].implode()
    return split.part("test")["view"].is_in(seen).mean()


@pytest.mark.parametrize("wrong", [0, 10, 20])
def test_the_figure_shows_labels_that_the_pictures_contradict(wrong):
    """In `wrong` of the twenty cameras, each photo is labelled as a camera of its own."""
    discovery = made_up_result([12] * 20)
    rows = discovery.images["image", "view"].rows()
    labels = {image: Label(image if view < wrong else str(view)) for image, view in rows}
    split = fair_split(discovery, SplitPlan.parse(None, None), 0, labels)
    leak = split.leaks["test"]
    assert leak.estimate == pytest.approx(true_leak(split), abs=0.03)
    assert (true_leak(split) > 0.2, leak.upper > 0) == (bool(wrong),) * 2
    assert any("look like another" in note for note in split.notes) == bool(wrong)
