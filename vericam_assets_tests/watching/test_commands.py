"""A watch from the command line, without a daemon."""

import json
import shutil
import zipfile
from dataclasses import replace

import dagster as dg
import polars as pl
import pytest
from click.testing import CliRunner

import vericam_assets
from vericam_assets.cli import main
from vericam_assets.discovery import network
from vericam_assets.ledger.drift_and_leaks import LEAK
from vericam_assets.pipeline.runtime.instance import open_instance
from vericam_assets.sources import examining
from vericam_assets.tracking.store import Store
from vericam_assets.watching.status import heartbeat
from vericam_assets.watching.update import update_watch
from vericam_assets_tests.support import snapshot, vericam


def status():
    result = CliRunner().invoke(main, ["status", "--json"], catch_exceptions=False)
    (watch,) = json.loads(result.stdout)["watches"]
    return result.exit_code, watch["state"], watch["reason"]


def test_a_watch_goes_from_empty_to_stale_to_current(feed):
    assert "Results go to" in vericam("watch", feed.images, "--out", feed.out, "--settle", 0.5)
    assert status() == (0, "empty", None)
    assert "no image yet" in vericam("update")
    feed.deliver(range(5), 3)
    (feed.images / "<b>.jpg").write_text("<html>")
    assert status()[:2] == (1, "stale")
    heartbeat().touch()
    assert status() == (0, "updating", None)
    assert "15 images from 5 cameras" in vericam("update")
    assert status() == (0, "current", None)
    assert feed.is_right()
    assert feed.column("splits", "camera") == feed.column()
    assert feed.column("skipped", "reason") == {"<b>.jpg": "not an image"}
    assert pl.read_csv(feed.out / "current" / "events.csv")["event"].to_list() == ["opened"] * 5
    assert "split-report.html" in (feed.out / "current" / "report.html").read_text()

    vericam("watch", feed.images, "--stale-after", 1)
    feed.deliver([0], 1)
    assert status()[:2] == (1, "stale")
    assert "No longer watching" in vericam("unwatch", feed.images)
    assert "No folder is watched" in vericam("status")
    before = feed.column()
    vericam("watch", feed.images)
    assert "1 files new" in vericam("update", feed.images)
    assert before.items() < feed.column().items()


def test_only_new_images_are_checked_and_embedded(feed, watched, monkeypatch):
    examined, embedded = [], []
    examine, embed = examining._examine, network.embed
    monkeypatch.setattr(examining, "_examine", lambda p, s: examined.append(s) or examine(p, s))
    monkeypatch.setattr(
        network,
        "embed",
        lambda s, fs, *a: embedded.extend(f.path.name for f in fs) or embed(s, fs, *a),
    )
    new = feed.deliver([1, 6], 1)
    outcome = update_watch(watched.key, "cpu")
    assert (sorted(examined), embedded) == (sorted(new), new[1:])
    assert feed.is_right()
    with Store.current().client() as client:
        history = client.get_metric_history(outcome.run.id, "embedded")
    assert [(point.step, point.value) for point in history] == [(1, 5), (2, 1)]

    results = (feed.out / "current").resolve()
    (feed.images / new[0]).touch()
    assert not update_watch(watched.key, "cpu").changed
    assert ((feed.out / "current").resolve(), len(embedded)) == (results, 1)
    assert status()[0] == 0


def test_files_that_have_not_settled_wait_and_filed_ones_stay(feed, watched):
    before, (name,) = feed.column(), feed.deliver([0], 1)
    replace(watched, settle=1000).save()
    (feed.images / name).write_bytes((feed.images / name).read_bytes()[:900])
    update_watch(watched.key, "cpu")
    assert (feed.column(), feed.column("skipped", "reason")) == (before, {})


def test_corrections_are_published_at_once_and_a_leak_fails_the_check(feed, watched):
    cameras = {part: feed.column()[image] for image, part in feed.column("splits", "split").items()}
    vericam("cameras", "rename", cameras["train"], "=<i>gate")
    printed = vericam(
        "cameras", "merge", "=<i>gate", cameras["test"], "--out", feed.out / "current"
    )
    assert "The published split leaks: =<i>gate (in train, with 3 in test)" in printed
    assert list(feed.column().values()).count("=<i>gate") == 6
    for file in ("cameras.csv", "events.csv", "splits.csv"):
        assert ",=<i>" not in (feed.out / "current" / file).read_text()
    assert "<i>gate" not in (feed.out / "current" / "report.html").read_text()
    assert status()[:2] == (3, "leaking")

    assert "=<i>gate" in vericam("update")
    with open_instance() as instance:
        key = dg.AssetCheckKey(dg.AssetKey("current_results"), LEAK)
        evaluation = instance.get_latest_asset_check_evaluation_record(key).evaluation
    assert (evaluation.passed, evaluation.severity) == (False, dg.AssetCheckSeverity.ERROR)
    assert evaluation.metadata["cameras"].value == ["=<i>gate"]

    assert "from test to train" in vericam("cameras", "mend")
    image = next(iter(feed.column()))
    vericam("cameras", "move", image, "new")
    assert (feed.column()[image], status()[0]) == ("cam-0006", 0)
    vericam_assets.discover(feed.images, out=feed.out)
    assert "cam-0006" in vericam("cameras", "list")


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_a_folder_that_vanishes_is_an_error_and_not_a_deletion(feed, watched, mount_point_stays):
    before = snapshot(feed.out / "current")
    away = feed.images.rename(feed.images.with_name("away"))
    if mount_point_stays:
        feed.images.mkdir()
    assert status()[:2] == (1, "failing")
    assert "mount" in vericam("update", fails=True)
    assert snapshot(feed.out / "current") == before
    away.replace(feed.images)
    assert "0 files new or changed, 0 removed, 0 embedded" in vericam("update")
    assert status()[0] == 0


def test_a_lost_or_older_home_gives_out_no_id_again(feed, watched):
    backup = shutil.copytree(watched.folder, feed.out.with_name("backup"))
    (first,) = feed.deliver([5], 1)
    update_watch(watched.key, "cpu")
    (feed.images / first).unlink()
    shutil.copytree(backup, watched.folder, dirs_exist_ok=True)
    (second,) = feed.deliver([6], 1)
    update_watch(watched.key, "cpu")
    assert feed.column()[second] == "cam-0007"

    shutil.rmtree(watched.folder)
    command = ("watch", feed.images, "--out", feed.out, "--settle", 0)
    assert "holds the results of another watch" in vericam(*command, fails=True)
    vericam(*command, "--extend", feed.out)
    assert "0 embedded" in vericam("update")
    assert feed.column()[second] == "cam-0007"


@pytest.mark.parametrize("store", ["watch.json", "ledger.zip", "current.json"])
def test_a_store_from_a_newer_version_is_refused_and_left_alone(feed, watched, store):
    file = (feed.out / "current" if store == "current.json" else watched.folder) / store
    if file.suffix == ".zip":
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("ledger.json", '{"format": 99}')
    else:
        file.write_text('{"format": 2}')
    before = file.read_bytes()
    for command in ("update", "status"):
        assert "A newer VeriCam wrote it" in vericam(command, fails=True)
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--ratios", "9/9"], "Cannot read the ratios"),
        (["--model", "models:/absent@champion"], "Cannot get models:/absent@champion"),
        (["--model", "absent.safetensors"], "absent.safetensors"),
        (["--preset", "gpu"], "need --retrain"),
        (["--retrain"], "has no camera labels"),
        (["--extend", "."], "has no ledger.zip"),
        (["--out", "mine"], "is not VeriCam's"),
    ],
)
def test_a_mistake_is_named_and_registers_nothing(feed, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    feed.deliver([0], 1)
    (tmp_path / "mine" / "current").mkdir(parents=True)
    assert message in vericam("watch", feed.images, *options, fails=True)
    assert "No folder is watched" in vericam("update", fails=True)
