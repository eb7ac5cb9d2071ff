"""Saying "two cameras", undoing, tables of corrections, and cameras that wait."""

import numpy as np
import pytest

from vericam_assets.core.errors import VeriCamError
from vericam_assets.ledger.book import SplitSettings
from vericam_assets.ledger.correction_tables import apply_table, read_corrections
from vericam_assets.ledger.corrections import merge, move, separate
from vericam_assets.ledger.journal import Correction, taken_up
from vericam_assets.ledger.lasting_split import current_split, resplit
from vericam_assets.ledger.undoing import undo
from vericam_assets.parameters import METHOD
from vericam_assets.splitting.result import WAITING


def test_two_cameras_stay_two_whatever_comes_between_them(world, town):
    night = world.add("night", 4)
    world.update()
    cameras = world.camera(town["a"]), world.camera(night)
    world.correct(separate, *cameras)
    world.add("a", 8, night=1.0)
    world.update(refit=True)
    assert (world.camera(town["a"]), world.camera(night)) == cameras
    assert world.ledger.result().apart.rows() == [tuple(sorted(cameras))]
    world.correct(merge, cameras)
    assert world.camera(town["a"] + night) == cameras[0]


def test_two_views_of_one_camera_are_parted_and_one_view_is_not(world, town):
    world.correct(merge, [town["a"][0], town["b"][0]])
    world.correct(separate, town["a"][0], town["b"][0])
    assert world.camera(town["a"]) != world.camera(town["b"])
    with pytest.raises(VeriCamError, match="show one view"):
        world.correct(separate, *town["a"][:2])


def test_frames_that_were_moved_out_of_a_view_do_not_leak_from_it(world, town):
    parts = {look: world.of(frames, "partition").pop() for look, frames in town.items()}
    trained, tested = (next(k for k in parts if parts[k] == part) for part in ("train", "test"))
    world.correct(move, town[trained][:2], world.camera(town[tested]))
    assert current_split(world.ledger).leaks["test"].visible > 0.4
    assert current_split(world.correct(resplit)).leaks["test"].visible == 0


@pytest.mark.parametrize("seed", range(5))
def test_undoing_goes_back_through_every_state(world, town, seed):
    rng, contents, states = np.random.default_rng(seed), list(world.files.values()), []
    while len(states) < 8:
        action = str(rng.choice(["merge", "separate", "move", "rename"]))
        first, second = rng.choice(contents, 2, replace=False).tolist()
        second = {"rename": f"name {len(states)}", "move": rng.choice([second, "new"])}.get(
            action, second
        )
        before = world.ledger
        try:
            world.correct(Correction(action, [first], str(second)).apply)
        except VeriCamError:
            continue
        states.append(before)
    for before in reversed(states):
        after = world.correct(undo)
        assert (after.images.equals(before.images), after.apart.equals(before.apart)) == (
            True,
            True,
        )
        assert after.successors.keys().isdisjoint(after.live)
        assert set(after.successors.values()) <= after.live
    with pytest.raises(VeriCamError, match="no correction to undo"):
        undo(world.ledger)


def test_frames_that_came_after_a_merge_go_back_with_their_view(world, town):
    kept, gone = world.camera(town["a"]), world.camera(town["b"])
    world.correct(Correction("merge", [kept], gone).apply)
    later = {look: town[look] + world.add(look, 3) for look in "ab"}
    world.update()
    world.correct(undo)
    assert (world.camera(later["a"]), world.camera(later["b"])) == (kept, gone)
    later["b"] += world.add("b", 3)
    world.update()
    assert (world.camera(later["a"]), world.camera(later["b"])) == (kept, gone)


def test_a_journal_is_taken_up_once_and_a_stale_entry_stops_nothing(world, town, caplog):
    a, b = (world.files[town[look][0]] for look in "ab")
    entries = [
        Correction("rename", [a], "gate"),
        Correction("rename", [b], "gate"),
        Correction("move", [b], "new"),
    ]
    once = taken_up(world.ledger, entries)
    assert (len(once.live), "no longer applies: gate is taken" in caplog.text) == (11, True)
    assert taken_up(once, entries) is once


def table_of(world, *rows):
    (file := world.folder / "corrections.csv").write_text("\n".join(["Action,first,second", *rows]))
    return read_corrections(file)


def test_a_table_does_all_four_and_follows_its_own_changes(world, town):
    a, b, c, d = (world.camera(town[look]) for look in "abcd")
    table = table_of(
        world,
        f"merge,{a},{b}",
        f"Merge,{b},images/{town['c'][0]}",
        f"merge,{b},{c}",
        f"rename,{c},North gate",
        f"separate,North gate,{d}",
        f"move,{town['e'][0]},new",
        f"move,{town['e'][1]},{town['e'][0]}",
        f"move,{town['e'][2]},{town['e'][0]}",
    )
    world.correct(apply_table, table)
    assert world.camera(town["a"] + town["b"] + town["c"]) == "North gate"
    assert world.camera(town["e"][:3]) == "cam-0011" != world.camera(town["e"][3:])
    assert ("North gate", d) in world.ledger.cameras_apart.rows()


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("join,cam-0001,cam-0002", "'join' is not one of merge"),
        ("merge,cam-0001,", "give both"),
        ("merge,cam-0001,cam-0099", "There is no camera cam-0099"),
        ("move,absent.png,cam-0002", "absent.png is not among"),
    ],
)
def test_a_bad_row_is_named(world, town, row, cause):
    with pytest.raises(VeriCamError, match=f"corrections.csv, line 3: {cause}"):
        apply_table(world.ledger, table_of(world, "merge,cam-0003,cam-0004", row))


def test_a_camera_waits_until_it_is_settled_or_the_option_ends(world, town, monkeypatch):
    monkeypatch.setitem(vars(METHOD.splitting), "wait_above", 0)
    first, second = world.add("x", 6), world.add("y", 6)
    split = current_split(world.update(SplitSettings(wait=True)))
    assert sorted(split.skipped.filter(reason=WAITING)["image"]) == sorted(first + second)
    assert set(split.table["image"]) == world.files.keys() - {*first, *second}
    assert "Cameras that wait in no partition: 2, with 12 images" in split.notes[-1]
    assert world.update(None).revision == 2
    world.correct(merge, [town["a"][0], first[0]])
    world.update(None)
    assert (world.of(first, "partition"), world.of(second, "partition")) == (
        world.of(town["a"], "partition"),
        {None},
    )
    assert not world.update(SplitSettings(wait=False)).images["partition"].has_nulls()
