"""`--extend`, and `gc`."""

import os
import shutil

import vericam_assets
from vericam_assets.core.home import home
from vericam_assets.workflow.results import locations_in_use
from vericam_assets_tests.support import snapshot, vericam


def test_a_split_is_extended_in_place_and_in_another_home(feed, tmp_path, monkeypatch):
    old = feed.deliver(range(5), 4)
    vericam("split", feed.images, "--folds", 2, "--out", feed.out)
    cameras, folds = (feed.column("splits", column, ".") for column in ("camera", "fold"))
    # The default --out is the same for both commands, so this must not cost the split.
    vericam("discover", feed.images, "--out", feed.out)
    for name in old[:4]:
        (feed.images / name).unlink()
    back, _ = feed.deliver([0, 6], 1)
    monkeypatch.setenv("VERICAM_HOME", str(tmp_path / "another home"))
    printed = vericam(
        "split", feed.images, "--extend", feed.out, "--out", feed.out, "--export", "yolo"
    )
    assert "Embedded 1 images" in printed
    assert feed.is_right(".")
    for column, before in (("camera", cameras), ("fold", folds)):
        after = feed.column("splits", column, ".")
        assert [after[name] for name in [back, *old[4:]]] == [before[n] for n in [old[0], *old[4:]]]
    assert (feed.out / "yolo" / "val-fold-1.txt").exists()
    refused = vericam("split", feed.images, "--extend", feed.out, "--ratios", "80/20", fails=True)
    assert "cannot be extended into train, test" in refused


def test_corrections_outlive_an_extension_and_are_not_overwritten(feed, tmp_path):
    (name, *_) = feed.deliver(range(3), 3)
    vericam_assets.discover(feed.images, out=feed.out)
    vericam("cameras", "rename", feed.column(folder=".")[name], "gate", "--out", feed.out)
    (later,) = feed.deliver([0], 1)
    before = snapshot(feed.out)

    moved = shutil.copytree(feed.images, tmp_path / "moved")
    assert "Embedded 0 images" in vericam(
        "discover", moved, "--extend", feed.out, "--out", tmp_path / "next"
    )
    table = vericam_assets.split(moved, extend=tmp_path / "next").table
    assert set(table.filter(camera="gate")["image"]) >= {name, later}
    assert table["split"].n_unique() == 3
    assert snapshot(feed.out) == before

    assert "--extend" in vericam("discover", feed.images, "--out", feed.out)
    assert "gate" not in feed.column(folder=".").values()
    (kept,) = (feed.out / "replaced").iterdir()
    assert "gate" in vericam_assets.discover(feed.images, extend=kept).cameras["camera"]


def test_gc_frees_caches_and_old_results_and_the_rest_still_works(feed, fresh_home):
    feed.deliver(range(3), 2)
    vericam("discover", feed.images, "--out", feed.out)
    superseded = locations_in_use()
    feed.deliver([0], 1)
    vericam("discover", feed.images, "--out", feed.out)
    results, current = snapshot(feed.out), locations_in_use()
    (draft := home() / "assets" / "cameras" / "0.draft").mkdir()
    before = snapshot(home() / "cache")
    assert "Would free 0.0 MB of superseded" in vericam("gc", "--dry-run")
    assert snapshot(home() / "cache") == before != {}
    for folder in home().glob("assets/*/*"):
        os.utime(folder, (1, 1))
    vericam("gc")
    assert (snapshot(home() / "cache"), draft.exists()) == ({}, False)
    assert (
        {place for place in superseded | current if (home() / place).exists()}
        == current
        != superseded
    )
    vericam("discover", feed.images, "--out", feed.out)
    assert snapshot(feed.out) == results


def test_gc_spares_a_watch_and_forgets_its_runs_only_when_asked(fresh_home, feed):
    feed.deliver(range(3), 2)
    vericam("watch", feed.images, "--out", feed.out, "--settle", 0)
    vericam("update")
    before = snapshot(home() / "watches"), snapshot(home() / "cache" / "files")
    for days, said in ((1, "Deleted 0"), (0, "Deleted 1"), (0, "Deleted 0")):
        assert said in vericam("gc", "--runs-older-than", days)
    assert (snapshot(home() / "watches"), snapshot(home() / "cache" / "files")) == before
