"""The rules of an output folder, on made-up results."""

import json
import shutil
from pathlib import Path

import pytest

from vericam_assets.core.errors import VeriCamError
from vericam_assets.outputs.folder import claim
from vericam_assets.outputs.record import RECORD
from vericam_assets_tests.support import snapshot


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def fill(folder, text, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def publish(out, text, *names, inputs=(), **facts):
    source = out.with_name("source")
    shutil.rmtree(source, ignore_errors=True)
    with claim(out, names, inputs, adds=True) as output:
        output.publish(fill(source, text, *names), facts or {"split": text})


def visible(out):
    return {name: data.decode() for name, data in snapshot(out).items() if "/." not in f"/{name}"}


def test_our_files_are_replaced_or_removed_and_the_users_stay(out):
    fill(out, "mine", "gallery/page-holiday.html", "yolo/train.txt")
    publish(out, "old", "report.html", "gallery/page-2.html", "yolo/val-fold-0.txt", "a/b.json")
    publish(out, "new", "report.html")
    mine = dict.fromkeys(("gallery/page-holiday.html", "yolo/train.txt"), "mine")
    assert visible(out) == mine | {"report.html": "new"}
    assert not (out / "a").exists()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda out: fill(out, "mine", "yolo/train.txt"), "train.txt, which VeriCam did not write"),
        (lambda out: fill(out, "mine", "yolo/train.txt/a"), "train.txt/a, which VeriCam did not"),
        (lambda out: fill(out, "mine", "ledger.zip"), "ledger.zip, which VeriCam did not write"),
        (lambda out: fill(out, "mine", "yolo"), "yolo is a file or a link"),
        (lambda out: (out / "yolo").symlink_to(out.parent), "yolo is a file or a link"),
        (lambda out: (out / "ledger.zip").symlink_to("absent"), "ledger.zip, which VeriCam did"),
    ],
)
def test_a_name_that_is_taken_is_refused_before_any_work(out, make, message):
    out.mkdir()
    make(out)
    with pytest.raises(VeriCamError, match=message), claim(out, ["yolo/train.txt", "ledger.zip"]):
        pytest.fail("the work began")


def test_a_file_that_appears_during_the_work_is_safe_too(out, tmp_path):
    with claim(out, ["report.html"]) as output:
        fill(out, "mine", "report.html")
        with pytest.raises(VeriCamError, match="did not write"):
            output.publish(fill(tmp_path / "source", "new", "report.html"))
    assert snapshot(out) == {"report.html": b"mine"}


def test_an_edited_file_is_neither_replaced_nor_left_beside_another_result(out):
    publish(out, "old", "report.html", "yolo/train.txt")
    fill(out, "edited", "yolo/train.txt")
    with pytest.raises(VeriCamError, match=r"train\.txt changed after VeriCam wrote"):
        publish(out, "new", "report.html")
    publish(out, "new", "report.html", inputs=[out / "yolo/train.txt"])
    publish(out, "newer", "report.html")
    assert visible(out) == {"report.html": "newer", "yolo/train.txt": "edited"}


def test_an_input_is_never_replaced_under_any_of_its_names(out, tmp_path):
    publish(out, "old", "splits.csv")
    (tmp_path / "link.csv").symlink_to(out / "splits.csv")
    for name in (out / "splits.csv", out / ".." / "out" / "splits.csv", tmp_path / "link.csv"):
        with pytest.raises(VeriCamError, match="which is their own input"):
            publish(out, "new", "splits.csv", inputs=[name])


def test_another_kind_of_result_is_kept_aside_unless_it_is_added_to(out):
    publish(out, "run", "metrics.csv", "report.html", "a/splits.csv", experiment="1")
    publish(out, "bias", "bias.csv", "report.html", inputs=[out / "a/splits.csv"], bias="1")
    assert visible(out).keys() == {"metrics.csv", "report.html", "a/splits.csv", "bias.csv"}
    publish(out, "compare", "result.json", comparison="1")
    (kept,) = (out / "replaced").iterdir()
    assert visible(kept).keys() == {"metrics.csv", "a/splits.csv", "bias.csv"}
    assert {path.name for path in out.iterdir()} == {RECORD, "replaced", "result.json"}


def test_a_full_disk_replaces_nothing(out, monkeypatch):
    publish(out, "old", "a.csv", "b.csv")
    before, copy, copied = snapshot(out), shutil.copyfile, []

    def second_fails(source, target):
        if copied:
            raise OSError(28, "No space left on device")
        copied.append(copy(source, target))

    monkeypatch.setattr(shutil, "copyfile", second_fails)
    with pytest.raises(OSError, match="No space"):
        publish(out, "new", "a.csv", "b.csv")
    assert snapshot(out) == before


@pytest.mark.parametrize("stop", range(1, 10))
def test_a_stop_at_any_step_leaves_no_export_beside_another_split(out, monkeypatch, stop):
    files, steps = ("splits.csv", "yolo/train.txt", "report.html"), []
    publish(out, "old", *files, "protocol.json")

    def stopping(move):
        def counted(*arguments):
            steps.append(move)
            if len(steps) == stop:
                raise KeyboardInterrupt
            return move(*arguments)

        return counted

    with monkeypatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(Path, name, stopping(getattr(Path, name)))
        with pytest.raises(KeyboardInterrupt):
            publish(out, "new", *files[:2], "report.html", "b.csv")
    left = visible(out)
    exports = {left[name] for name in ("yolo/train.txt", "protocol.json") if name in left}
    assert exports <= {left["splits.csv"]}
    publish(out, "newer", *files)
    found = visible(out)
    assert {k: v for k, v in found.items() if "replaced" not in k} == dict.fromkeys(files, "newer")
    assert "old" in {text for name, text in found.items() if name.endswith("splits.csv")}


def test_a_record_cannot_reach_outside_its_folder(out, tmp_path):
    publish(out, "same", "a.csv")
    record = json.loads((out / RECORD).read_text())
    victim = fill(tmp_path, "same", "victim.csv") / "victim.csv"
    (out / "link").symlink_to(tmp_path)
    for name in ("../victim.csv", str(victim), "link/victim.csv"):
        record["files"][name] = record["files"]["a.csv"]
    (out / RECORD).write_text(json.dumps(record))
    publish(out, "new", "a.csv")
    assert victim.read_text() == "same"


def test_a_newer_record_is_refused_and_left_alone(out):
    fill(out, '{"format": 2}', RECORD)
    with pytest.raises(VeriCamError, match="A newer VeriCam wrote it"):
        publish(out, "new", "a.csv")
    assert snapshot(out) == {RECORD: b'{"format": 2}'}
