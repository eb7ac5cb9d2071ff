"""Commands that share one output folder, with each other and with a user's files."""

import json
import random
import shlex
import shutil

import dagster as dg
import polars as pl
import pytest
from click.testing import CliRunner

import vericam_assets
from vericam_assets.cli import main
from vericam_assets.definitions import defs
from vericam_assets.discovery import network
from vericam_assets.ledger.ledger_file import read_summary
from vericam_assets.outputs.record import RECORD
from vericam_assets.pipeline.runtime.failures import QUIET
from vericam_assets.pipeline.runtime.instance import open_instance
from vericam_assets.workflow.collections import Collection
from vericam_assets.workflow.results import current_result
from vericam_assets_tests.outputs.agreement import assert_one_result
from vericam_assets_tests.support import DAMAGES, draw_streets, snapshot, spoil, vericam

EXPORTS = ["--export", "yolo", "--export", "protocol", "--export", "imagefolder"]
BYSTANDERS = ["notes.txt", "gallery/page-holiday.html", "yolo/classes.txt", "protocol-mine.json"]
IN_THE_WAY = [
    "yolo/train.txt",
    "report.html",
    "events.csv",
    "protocol.json",
    "audit.json",
    "splits.parquet",
    "cameras.csv",
    "imagefolder/mine.txt",
]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    draw_streets(root := tmp_path_factory.mktemp("images"), [3] * 6)
    (root / "broken.jpg").write_text("<html>")
    return root


@pytest.fixture
def out(tmp_path):
    return tmp_path / "my results"


def put(out, *names):
    for name in names:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text(f"my {name}")
    return {name: f"my {name}".encode() for name in names}


def parts_in(out):
    return dict(pl.read_parquet(out / "splits.parquet")["image", "split"].rows())


def leaking_pair(out):
    table = pl.read_parquet(out / "splits.parquet")
    return [table.filter(split=part)["camera"][0] for part in ("train", "test")]


def advised(printed):
    return shlex.split(printed.rpartition("run: vericam ")[2].splitlines()[0])


def random_command(rng, root, out, scratch):
    table = rng.choice([out / "splits.csv", out / "splits.parquet", scratch / "scores.csv"])
    extend = rng.choice([[], ["--extend", out]])
    plan = rng.choice([[], [], ["--folds", 3], ["--ratios", "50/50"], ["--seed", rng.randrange(9)]])
    exports = [word for kind in EXPORTS[1::2] if rng.random() < 0.5 for word in ("--export", kind)]
    labels = rng.choice([[], [], [], ["--labels", out / rng.choice(["splits.csv", "cameras.csv"])]])
    return rng.choice(
        [
            ["discover", root, *extend],
            *[["split", root, *plan, *exports, *extend, *labels]] * 3,
            ["audit", root, "--splits", table],
            ["bias", scratch / "scores.csv", "--splits", table],
            ["cameras", "merge", *rng.sample([f"cam-000{n}" for n in range(1, 7)], 2)],
            ["cameras", "rename", f"cam-000{rng.randint(1, 6)}", f"gate {rng.random()}"],
            ["cameras", "mend"],
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_any_sequence_of_commands_spares_the_users_files_and_leaves_one_result(root, out, seed):
    rng, scratch, done = random.Random(seed), out.parent, 0
    scores = vericam_assets.split(root, seed=11).table.with_columns(correct=1)
    scores.write_csv(scratch / "scores.csv")
    users = put(out, *BYSTANDERS)
    for _ in range(16):
        if rng.random() < 0.2 and not (out / (name := rng.choice(IN_THE_WAY))).exists():
            users |= put(out, name)
        before, arguments = snapshot(out), [*random_command(rng, root, out, scratch), "--out", out]
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        after = snapshot(out)
        assert users.items() <= after.items(), arguments
        if result.exit_code:
            assert after == before, arguments
            # The user does as the message says.
            for name in [name for name in users if f"{out / name}" in result.output]:
                (out / name).unlink()
                del users[name]
            continue
        done += 1
        assert_one_result(out, root, users)
        changes_it = arguments[0] == "cameras" or "--extend" in arguments
        assert changes_it or before.get("splits.csv") in (None, *after.values()), arguments
    assert done >= 5


def test_the_users_files_are_named_before_any_work(root, out, monkeypatch, fresh_home):
    monkeypatch.setattr(network, "embed", lambda *_: pytest.fail("the work began"))
    users = put(out, "report.html", "events.csv", "yolo/train.txt", "gallery/page-holiday.html")
    printed = vericam("split", root, "--folds", 3, "--export", "yolo", "--out", out, fails=True)
    assert f"{out / 'events.csv'}, {out / 'report.html'}, which VeriCam did not write" in printed
    with pytest.raises(vericam_assets.VeriCamError, match=r"report\.html"):
        vericam_assets.discover(root, out=out)
    for command in ("run", "ocr", "vehicles"):
        assert "report.html, which" in vericam(command, root, "--out", out, fails=True)
    assert snapshot(out) == users


def test_a_second_split_keeps_a_copy_of_the_first_and_none_of_its_exports(root, out):
    users = put(out, "yolo/train.txt", "gallery/page-holiday.html")
    vericam("split", root, "--folds", 3, *EXPORTS, "--out", out)
    vericam("audit", root, "--splits", out / "splits.csv", "--out", out)
    assert_one_result(out, root, users)
    first = (out / "splits.csv").read_bytes()
    assert "their own input" in vericam(
        "split", root, "--labels", out / "splits.csv", "--out", out, fails=True
    )
    printed = vericam("split", root, "--out", out)
    assert_one_result(out, root, users)
    assert users.items() < snapshot(out).items()
    assert not [*out.glob("protocol*"), *out.glob("audit*"), *out.glob("imagefolder")]
    (kept,) = (out / "replaced").iterdir()
    assert (kept / "splits.csv").read_bytes() == first
    vericam(*advised(printed))
    assert (out / "splits.csv").read_bytes() == first


def test_results_that_agree_share_the_folder(root, out):
    vericam("discover", root, "--out", out)
    vericam("split", root, "--seed", 5, "--export", "yolo", "--out", out)
    vericam("split", root, "--seed", 5, "--export", "protocol", "--out", out)
    vericam("discover", root, "--out", out)
    for name in ("cameras.csv", "splits.csv", "yolo/train.txt", "protocol.json"):
        assert (out / name).exists()
    assert_one_result(out, root)
    assert not (out / "replaced").exists()
    vericam("split", root, "--extend", out, "--out", out)
    vericam_assets.split(root, extend=out, out=out)
    assert read_summary(out / "ledger.zip")["split"]["seed"] == 5


def test_the_advice_mends_the_split_that_leaks_and_its_exports(root, out, feed):
    feed.deliver(range(4), 2)
    vericam("watch", feed.images, "--out", feed.out, "--settle", 0, "--ratios", "50/50")
    vericam("update")
    assert "Changed the watch of" in vericam(
        "cameras", "merge", *leaking_pair(feed.out / "current")
    )
    watched = snapshot(feed.out)
    vericam("split", root, "--ratios", "50/50", "--export", "yolo", "--out", out)
    before = parts_in(out)
    printed = vericam("cameras", "merge", *leaking_pair(out), "--out", out)
    assert f"Changed the results in {out}" in printed
    assert f"vericam cameras mend --out &#39;{out}&#39;" in (out / "report.html").read_text()
    assert "from test to train" in vericam(*advised(printed))
    assert (parts_in(out) != before, snapshot(feed.out)) == (True, watched)
    assert_one_result(out, root)
    assert "partition" in vericam(
        *advised(vericam("cameras", "mend", "x", "--out", out, fails=True))
    )

    assert "holds a watch's results" in vericam(
        "discover", root, "--out", feed.out / "current", fails=True
    )
    vericam("discover", root, "--out", feed.out)
    assert "results of its own too" in vericam("cameras", "mend", "--out", feed.out, fails=True)
    assert "cam-0006" in vericam("cameras", "list", "--out", feed.out / "ledger.zip")


def test_what_the_user_saves_among_a_watchs_results_stays_there(feed):
    vericam("watch", feed.images, "--out", feed.out, "--settle", 0)
    feed.deliver(range(3), 2)
    vericam("update")
    users = put(feed.out / "current", "notes.txt", "gallery/page-holiday.html", "runs/1.txt")
    for number in range(3):
        vericam("cameras", "rename", f"cam-000{number + 1}", f"gate {number}")
    assert users.items() < snapshot(feed.out / "current").items()
    assert len(list((feed.out / ".revisions").iterdir())) == 2


def test_a_folder_without_a_record_is_recognised_by_its_content(root, out, tmp_path):
    """As version 0.1.0 left it, with an earlier split's exports and a discovery's ledger."""
    vericam("split", root, "--folds", 3, *EXPORTS, "--out", out)
    vericam("split", root, "--ratios", "50/50", "--out", tmp_path / "split")
    vericam("discover", root, "--out", tmp_path / "cameras")
    for later in ("split", "cameras"):
        shutil.copytree(tmp_path / later, out, dirs_exist_ok=True)
    (out / RECORD).unlink()
    users, parts = put(out, "yolo/test.txt", "protocol.json", "audit.json"), parts_in(out)
    fresh = shutil.copytree(out, tmp_path / "copy", symlinks=True)

    assert "test.txt, which" in vericam(
        "cameras", "rename", "cam-0001", "x", "--out", out, fails=True
    )
    (out / "yolo/test.txt").unlink()
    vericam("split", root, "--extend", out, "--out", out)
    assert parts_in(out) == parts
    assert_one_result(out, root, {"protocol.json", "audit.json"})
    vericam("split", root, "--out", fresh)
    assert_one_result(fresh, root, users)
    assert users.items() < snapshot(fresh).items()


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_ledger_is_set_aside_by_a_fresh_run(root, out, damage, recorded):
    vericam_assets.discover(root, out=out)
    whole = (out / "ledger.zip").read_bytes()
    spoil(out / "ledger.zip", damage)
    damaged = (out / "ledger.zip").read_bytes()
    if not recorded:
        spoil(out / RECORD, damage)
    with pytest.raises(vericam_assets.VeriCamError, match="not a whole VeriCam ledger"):
        vericam_assets.discover(root, extend=out)
    vericam("discover", root, "--out", out)
    assert (out / "ledger.zip").read_bytes() == whole
    assert [path.read_bytes() for path in out.glob("replaced/*/ledger.zip")] == [damaged]


@pytest.mark.parametrize("noted", [True, False], ids=["with its options", "from 0.1.0"])
def test_materialising_without_options_keeps_the_chosen_split(root, out, noted):
    vericam("split", root, "--ratios", "50/25/25", "--seed", 3, "--out", out)
    vericam("audit", root, "--splits", out / "splits.csv", "--out", out)
    key = Collection(str(root)).key
    if not noted:
        manifest = current_result("fair_split", key).file(".result.json")
        stored = json.loads(manifest.read_text())
        manifest.write_text(json.dumps({k: v for k, v in stored.items() if k != "settings"}))
    with open_instance() as instance:
        for job in ("split", "audit"):
            run = defs.resolve_job_def(job).execute_in_process(QUIET, instance, key)
            assert instance.get_run_by_id(run.run_id).status == dg.DagsterRunStatus.SUCCESS
    assert parts_in(current_result("fair_split", key).folder) == parts_in(out)
    vericam("split", root, "--out", out)
    assert json.loads((out / "split.json").read_text())["partitions"]["val"]["share_asked"] == 0.2
