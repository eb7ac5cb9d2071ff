import pytest

from vericam_assets.core.errors import VeriCamError
from vericam_assets.ledger import corrections
from vericam_assets.ledger.book import SplitSettings
from vericam_assets.ledger.drift_and_leaks import leak_check
from vericam_assets.ledger.lasting_split import current_split


def sizes(world):
    return dict(world.ledger.usable["partition"].value_counts().rows())


def frames_in(world, town, partition):
    return next(names for names in town.values() if world.of(names, "partition") == {partition})


def test_new_cameras_restore_the_shares_that_growth_upset(world, town):
    assert sizes(world) == {"train": 36, "val": 12, "test": 12}
    world.add(frames_in(world, town, "train")[0][0], 18)
    world.add("y", 6)
    world.add("z", 6)
    world.update()
    assert sizes(world) == {"train": 54, "val": 18, "test": 18}


def test_a_merge_across_partitions_fails_the_check_until_it_is_mended(world, town):
    train, test = frames_in(world, town, "train"), frames_in(world, town, "test")
    assert leak_check(world.ledger, None).passed
    camera = world.camera(test)
    world.correct(corrections.merge, [camera, world.camera(train)])
    later = world.add(test[0][0], 2)
    check = leak_check(world.update(), None)
    assert (check.passed, check.cameras) == (False, [camera])
    assert f"{camera} (in train, with 6 in test)" in check.message
    assert (world.of(test, "partition"), world.of(train + later, "partition")) == (
        {"test"},
        {"train"},
    )
    assert current_split(world.ledger).leaks["test"].estimate >= 0.5
    assert leak_check(world.correct(corrections.mend, []), None).passed
    assert world.of(test + train, "partition") == {"train"}
    assert world.events("mended") == [(None, camera, 6)]


def test_deleted_train_frames_still_count_as_a_leak_and_can_be_mended_unattended(world, town):
    train, test = frames_in(world, town, "train"), frames_in(world, town, "test")
    world.correct(corrections.merge, [world.camera(test), world.camera(train)])
    world.delete(train)
    assert not leak_check(world.update(), None).passed
    assert leak_check(world.update(mend=True), None).passed
    assert world.of(test, "partition") == {"train"}


def test_the_first_camera_goes_to_train_and_later_ones_fill_the_rest(world):
    world.add("a", 6)
    assert current_split(world.update()).table["split"].to_list() == ["train"] * 6
    world.add("b", 2)
    world.add("c", 2)
    world.update()
    assert sizes(world) == {"train": 6, "val": 2, "test": 2}


def test_shares_are_inherited_and_partitions_cannot_change(world):
    for look in "abcd":
        world.add(look, 3)
    world.update(SplitSettings(folds=2))
    assert set(current_split(world.update()).table["fold"]) == {0, 1}
    with pytest.raises(VeriCamError, match="has fold 0, fold 1, and cannot be extended into train"):
        world.update(SplitSettings("80/20"))
