import pytest

from vericam_assets.core.errors import VeriCamError
from vericam_assets.ledger.corrections import merge, move, rename
from vericam_assets.parameters import METHOD
from vericam_assets.sources.labels import Label


def test_a_merge_outlives_new_frames_another_model_and_the_frames_it_named(
    world, town, monkeypatch
):
    monkeypatch.setitem(vars(METHOD.lasting), "exemplars", 8)
    kept, gone = world.camera(town["a"]), world.camera(town["b"])
    world.correct(merge, [kept, gone])
    assert world.events("merged") == [(gone, kept, 6)]
    world.delete(town["a"] + town["b"])
    for seed in range(3):
        world.use_model(seed)
        later = world.add("a", 20) + world.add("b", 20)
        world.update()
        assert world.camera(later) == kept
        world.delete(later)


def test_a_moved_image_stays_and_takes_no_others_with_it(world, town):
    source, target = world.camera(town["a"]), world.camera(town["b"])
    moved, *rest = town["a"]
    world.correct(move, [str(world.root / moved)], target)
    assert world.events("moved") == [(source, target, 1)]
    later = world.add("a", 10)
    world.update(refit=True, labels={moved: Label("elsewhere")})
    assert (world.camera([moved]), world.camera(rest + later)) == (target, source)


def test_look_alikes_that_were_moved_apart_keep_their_later_frames_apart(world, town):
    first, second = world.add("x", 6, fog=1.2), world.add("y", 4, fog=1.2)
    world.update()
    together = world.camera(first + second)
    world.correct(move, second, "new")
    assert world.events("divided") == [(together, "cam-0012", 4)]
    first += world.add("x", 5, fog=1.2)
    second += world.add("y", 5, fog=1.2)
    world.update()
    assert (world.camera(first), world.camera(second)) == (together, "cam-0012")


def test_a_name_survives_a_merge_with_a_larger_camera(world, town):
    night = world.add("night", 2)
    world.update()
    world.correct(rename, world.camera(night), " North  gate ")
    dusk = world.add("a", 8, night=1.0)
    world.update()
    assert world.camera(town["a"] + night + dusk) == "North gate"


@pytest.mark.parametrize(
    ("correction", "arguments", "message"),
    [
        (merge, [["cam-0003", "cam-0003"]], "two different cameras"),
        (merge, [["cam-0003", "cam-0099"]], "There is no camera cam-0099"),
        (merge, [["cam-0003", "cam-0002"]], "cam-0002 is now gate"),
        (move, [["absent.png"], "gate"], "absent.png is not among"),
        (rename, ["cam-0003", "gate"], "taken or reserved"),
        (rename, ["cam-0003", "cam-0002"], "taken or reserved"),
        (rename, ["cam-0003", "cam-0500"], "taken or reserved"),
        (rename, ["cam-0003", "unknown"], "cannot be a camera's name"),
        (rename, ["cam-0003", "a\x1b[2J"], "cannot be a camera's name"),
    ],
)
def test_a_mistake_is_named(world, town, correction, arguments, message):
    world.correct(merge, ["cam-0001", "cam-0002"])
    world.correct(rename, "cam-0001", "gate")
    with pytest.raises(VeriCamError, match=message):
        world.correct(correction, *arguments)
