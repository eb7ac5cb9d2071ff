import numpy as np
import polars as pl
import pytest

from vericam_assets.core.errors import VeriCamError
from vericam_assets.ledger import corrections
from vericam_assets.ledger.book import SplitSettings
from vericam_assets.ledger.lasting_split import current_split
from vericam_assets.parameters import METHOD
from vericam_assets.sources.labels import Label


def test_a_new_image_joins_its_camera_or_opens_one(world, town):
    before = {look: world.camera(names) for look, names in town.items()}
    known, unknown = world.add("a", 1), world.add("z", 2)
    world.update()
    assert len(world.embedded) == 1
    assert world.embedded[0] in unknown
    assert {look: world.camera(names) for look, names in town.items()} == before
    assert (world.camera(known), world.camera(unknown)) == (before["a"], "cam-0011")
    assert world.events("opened", "merged", "divided", "moved") == [(None, "cam-0011", 2)]


def test_nothing_new_makes_no_revision(world, town):
    assert world.update().revision == 1
    assert world.embedded == []


def test_a_renamed_or_copied_file_is_not_embedded_again(world, town):
    camera, old = world.camera(town["a"]), town["a"][0]
    world.files["copy.png"] = world.files["renamed.png"] = world.files.pop(old)
    world.update()
    assert (world.camera(["copy.png", "renamed.png"]), world.embedded) == (camera, [])


def test_later_evidence_merges_and_the_retired_id_is_not_used_again(world, town):
    night = world.add("night", 3)
    world.update()
    kept, retired = world.camera(town["a"]), world.camera(night)
    assert kept != retired
    dusk = world.add("a", 8, night=1.0)
    world.update()
    assert world.camera(town["a"] + night + dusk) == kept
    assert world.events("merged") == [(retired, kept, 3)]
    later = world.add("z", 3)
    world.update()
    assert world.camera(later) not in (kept, retired)


def test_later_evidence_divides_and_followers_go_the_right_way(world, town):
    # The network takes two streets for one, and a single frame could well be a stray.
    first, second = world.add("x", 40, scene="fog"), world.add("y", 1, scene="fog")
    world.update()
    together = world.camera(first + second)
    world.scenes |= {world.files[name]: world.look("y") for name in second}
    world.use_model(2)
    world.update()
    assert world.camera(first) == together
    assert world.events("divided") == [(together, world.camera(second), 1)]
    assert len(world.of(first, "anchor")) == METHOD.lasting.exemplars


def test_a_camera_is_not_divided_without_news_of_it(world, town, monkeypatch):
    joined = world.add("x", 8, scene="fog") + world.add("y", 1, scene="fog")
    world.update()
    monkeypatch.setitem(vars(METHOD.joining), "still_one_above", 1.1)
    world.add("a", 1)
    world.update()
    assert len(world.of(joined)) == 1
    world.add("x", 1)
    world.update()
    assert len(world.of(joined)) == 2


def test_a_refit_parts_what_the_order_of_arrival_had_joined(world, town, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(vars(METHOD.views), "joined_above", 0.07)
        first, second = world.add("x", 30, fog=0.35), world.add("y", 20, fog=0.35)
        world.update()
    together = world.camera(first + second)
    world.update(refit=True)
    assert world.camera(first) == together
    assert world.events("divided") == [(together, world.camera(second), 20)]


def test_serial_numbers_part_cameras_and_hold_a_split_together(world, town):
    twins = [world.add("box", 5, device=serial) for serial in "12"]
    stripped = world.add("box", 2)
    moved = [name for look in "pqrs" for name in world.add(look, 6, device="3")]
    world.update()
    assert world.camera(twins[0]) != world.camera(twins[1])
    assert world.of(stripped) <= world.of(twins[0] + twins[1])
    home = world.of(moved, "partition")
    assert (len(world.of(moved)), len(home)) == (4, 1)
    assert "serial number" in current_split(world.ledger).notes[0]
    world.delete(moved)
    later = [name for look in "tuvw" for name in world.add(look, 9, device="3")]
    world.update()
    assert world.of(later, "partition") == home


@pytest.mark.parametrize("change", ["nothing", "refit", "model"])
def test_a_camera_and_its_split_outlive_all_its_frames(world, town, change):
    held = next(names for names in town.values() if world.of(names, "partition") == {"test"})
    camera = world.camera(held)
    world.delete(held)
    if change == "model":
        world.use_model(5)
    world.update(refit=change == "refit")
    assert len(world.events("refitted", "model")) == (change != "nothing")
    assert camera not in world.ledger.result().cameras["camera"]
    back = world.add(held[0][0], 2)
    world.update()
    assert (world.camera(back), world.of(back, "partition")) == (camera, {"test"})


def test_frames_of_known_views_never_meet_the_network(world, town):
    assert len(world.embedded) == len(town)
    for look in town:
        world.add(look, 40)
    assert world.update().updates["embedded"][-1] == 0
    assert world.embedded == []


def test_a_file_overwritten_by_another_camera_is_recorded(world, town):
    (other,), name = world.add("b", 1), town["a"][0]
    (world.root / other).replace(world.root / name)
    world.files[name] = world.files.pop(other)
    world.update()
    assert world.events("replaced") == [(world.camera(town["a"][1:]), world.camera(town["b"]), 1)]


def test_blocks_and_few_exemplars_group_as_all_at_once_does(world, monkeypatch):
    for look, count in zip("abcd", (70, 40, 5, 1), strict=True):
        world.add(look, count)
    empty = world.ledger
    monkeypatch.setitem(vars(METHOD.lasting), "exemplars", 1000)
    plain = world.update().usable.group_by("camera").agg(pl.col("image").sort())["image"]
    world.ledger = empty
    monkeypatch.setitem(vars(METHOD.lasting), "exemplars", 16)
    monkeypatch.setitem(vars(METHOD.views), "block", (7, 25))
    bounded = world.update().usable.group_by("camera").agg(pl.col("image").sort())["image"]
    assert sorted(bounded.to_list()) == sorted(plain.to_list())
    assert (len(plain), world.ledger.exemplars.height) == (4, 16 + 16 + 5 + 1)


def test_labels_name_cameras_and_stand_without_being_given_again(world, town):
    old = world.camera(town["a"])
    labels = {town["a"][0]: Label("north"), town["b"][0]: Label("north")}
    world.update(labels=labels)
    assert (old, "north", 6) in world.events("merged")
    more = world.add("b", 2)
    world.update()
    assert world.camera(town["a"] + town["b"] + more) == "north"


def test_a_label_that_looks_like_the_next_id_is_not_given_out(world, town):
    labelled, other = world.add("y", 2), world.add("z", 3)
    world.update(labels={labelled[0]: Label("cam-0011")})
    assert (world.camera(labelled), world.camera(other)) == ("cam-0011", "cam-0012")


@pytest.mark.parametrize("seed", range(6))
def test_whatever_happens_ids_are_explained_and_splits_stay(world, monkeypatch, seed):
    monkeypatch.setitem(vars(METHOD.lasting), "exemplars", 6)
    monkeypatch.setitem(vars(METHOD.lasting), "recent", 2)
    rng, looks = np.random.default_rng(seed), list("abcdef")
    split = SplitSettings(folds=3) if seed % 2 else SplitSettings()
    retired, said = set(), {}
    world.add("a", 3)
    world.update(split)
    for step in range(22):
        before, names = world.ledger, sorted(world.files)
        cameras = before.images["camera"].unique().sort().to_list()
        action = rng.choice(["add"] * 4 + ["delete", "model", "merge", "move", "rename"])
        try:
            if action == "add":
                blend = {str(rng.choice(looks)): rng.uniform(0, 1.2)}
                world.add(
                    str(rng.choice(looks)), rng.integers(1, 12), rng.uniform(0.5, 1.6), **blend
                )
            elif action == "delete":
                world.delete(name for name in names[1:] if rng.random() < 0.6)
            elif action == "model":
                world.use_model(step)
            elif action == "merge":
                world.correct(corrections.merge, rng.choice(cameras, 2).tolist())
            elif action == "move":
                image = str(rng.choice(names))
                world.correct(corrections.move, [image], str(rng.choice([*cameras, "new"])))
                said[world.files[image]] = world.camera([image])
            else:
                world.correct(corrections.rename, str(rng.choice(cameras)), f"gate {step}")
        except VeriCamError as error:
            assert "two different cameras" in str(error)  # noqa: PT017
        after = world.update(split) if world.ledger is before else world.ledger
        both = before.images.join(after.images, on="content", suffix="_now")
        assert both.height == before.images.height
        assert both["partition"].equals(both["partition_now"])
        assert not after.images["partition"].has_nulls()
        changes = set(
            both.filter(pl.col("camera") != pl.col("camera_now"))["camera", "camera_now"].rows()
        )
        recorded = after.events.filter(pl.col("revision") > before.revision)
        assert changes == set(recorded.drop_nulls("from_camera")["from_camera", "camera"].rows())
        now = dict(after.images["content", "camera"].rows())
        assert not retired & set(now.values())
        retired |= set(cameras) - set(now.values())
        assert retired == set(after.successors)
        assert all(now[c] == after.successors.get(camera, camera) for c, camera in said.items())
        assert after.result().images.height == len(world.files)
