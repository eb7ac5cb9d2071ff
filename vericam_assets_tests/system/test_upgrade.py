"""What version 0.1.0 stored, written by its own code from the repository's history."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from vericam_assets import compare, discover, read
from vericam_assets.plates.training import ReaderTrainer
from vericam_assets.tracking.store import Store
from vericam_assets.workflow import benchmark
from vericam_assets_tests.review.test_review import Page
from vericam_assets_tests.support import TINY_READER, Feed, put_image, vericam

pytestmark = pytest.mark.system
RELEASED = "bed6722"
MODELS = ("streets-grid", "crops-reader-tiny-scratch", "fronts-verifier")
URIS = [f"models:/vericam-{name}@champion" for name in MODELS]
# Runs a command for each line of its input, in one process, with short vehicle trials.
COMMANDS = """
import json, sys
from vericam_assets import cli
from vericam_assets.vehicles import fitting, trials
fitting.VALIDATION_CASES, trials._COMPOSITES, trials._OTHERS = 4, 4, 1
assert "released" in cli.__file__
for line in sys.stdin:
    cli.main(json.loads(line), standalone_mode=False)
"""
PREDICTIONS = """
import json, sys, mlflow, pandas, vericam_assets
cameras, reader, verifier = (mlflow.pyfunc.load_model(uri) for uri in sys.argv[1:4])
photos = sys.argv[4:]
scores = verifier.predict(pandas.DataFrame([photos], columns=["a", "b"]))["score"]
found = cameras.predict(photos)[0], reader.predict(photos)["confidence"], scores
print(json.dumps([vericam_assets.__file__, *(list(map(float, each)) for each in found)]))
"""


def python(script, *arguments, cwd, given=""):
    environment = os.environ | {"MLFLOW_TRACKING_URI": Store.current().uri}
    command = [sys.executable, *(["-c"] if "\n" in script else ["-m"]), script, *arguments]
    options = {"cwd": cwd, "env": environment, "input": given, "text": True}
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout


@pytest.fixture(scope="module")
def old(streets, presets, deliveries, fronts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    repository = Path(__file__).parents[2]
    source = subprocess.check_output(["git", "archive", RELEASED, "vericam_assets"], cwd=repository)
    (code := folder / "released").mkdir()
    subprocess.run(["tar", "-x"], input=source, cwd=code, check=True)
    watched, corrected = (Feed(*deliveries, folder / name) for name in ("watched", "corrected"))
    for feed in (watched, corrected):
        feed.deliver(range(6), 4)
    for n in range(30):
        put_image(folder / "crops" / f"{n}.png", n)
    rows = [f"{n}.png,AB{n}" for n in range(30)]
    (folder / "crops" / "labels.csv").write_text("\n".join(["image,text", *rows]))
    (reader := folder / "tiny.toml").write_text(TINY_READER)
    pooled = "--preset", presets["pooled"], "--max-steps", 2, "--scenario", "cross-device"
    commands = {
        "run": ("run", streets, "--preset", presets["grid"], "--out", folder / "run"),
        "watch": ("watch", watched.images, "--out", watched.out, "--settle", 0),
        "update": ("update",),
        "split": ("split", corrected.images, "--out", corrected.out),
        "merge": ("cameras", "merge", "cam-0001", "cam-0002", "--out", corrected.out),
        "pack": ("pack", streets, *pooled, "--out", folder / "job"),
        "ocr": (
            "ocr",
            folder / "crops",
            "--reader",
            reader,
            "--start",
            "scratch",
            "--out",
            folder / "ocr",
        ),
        "vehicles": (
            "vehicles",
            fronts,
            "--max-steps",
            1,
            "--against",
            "none",
            "--out",
            folder / "vehicles",
        ),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VERICAM_HOME", str(folder / "home"))
        lines = (json.dumps(list(map(str, command))) for command in commands.values())
        python(COMMANDS, cwd=code, given="\n".join(lines))
        photos = [fronts / "vehicle-001" / f"{n}.jpg" for n in (0, 1)]
        feeds = {"watched": watched, "corrected": corrected}
        yield SimpleNamespace(
            folder=folder, code=code, photos=photos, pooled=pooled, **feeds, **commands
        )


def test_its_registered_models_predict_the_same_beside_todays_package(old):
    (then, *before), (now, *after) = (
        json.loads(python(PREDICTIONS, *URIS, *old.photos, cwd=cwd).splitlines()[-1])
        for cwd in (old.code, old.folder)
    )
    assert ("released" in then, "released" in now) == (True, False)
    for earlier, later in zip(before, after, strict=True):
        np.testing.assert_allclose(later, earlier, atol=1e-3)
    assert discover(old.watched.images, model=URIS[0]).cameras.height == 24
    assert read(old.photos, model=URIS[1]).height == 2
    assert compare(*old.photos, model=URIS[2]).score == pytest.approx(after[2][0], abs=1e-3)


def test_its_home_spares_the_training(old, monkeypatch):
    monkeypatch.setattr(benchmark, "train", lambda *_: pytest.fail("trained again"))
    monkeypatch.setattr(ReaderTrainer, "run", lambda *_: pytest.fail("trained again"))
    splits = (old.folder / "run" / "cross-device" / "splits.csv").read_bytes()
    vericam(*old.run)
    vericam(*old.ocr)
    assert (old.folder / "run" / "cross-device" / "splits.csv").read_bytes() == splits
    assert "vericam-streets-grid/2" not in vericam("models")


def test_its_watch_goes_on_under_the_same_ids_and_splits(old):
    cameras, parts = old.watched.column(), old.watched.column("splits", "split")
    old.watched.deliver(range(8), 3)
    vericam("update")
    assert old.watched.is_right()
    assert cameras.items() < old.watched.column().items()
    assert parts.items() < old.watched.column("splits", "split").items()


def test_its_results_can_be_reviewed(old, tmp_path):
    page = Page(out := shutil.copytree(old.corrected.out, tmp_path / "out"))
    assert (page.get("state")["cameras"], page.get("state")["undo"]) == (5, None)
    page.post("merge", camera="cam-0004", into="cam-0003")
    page.post("publish", resplit=True)
    assert pl.read_csv(out / "splits.csv")["camera"].n_unique() == 4
    assert page.get("state")["divided"] == 0


def test_its_corrections_hold_when_the_folder_is_extended(old):
    feed = old.corrected
    cameras = feed.column(folder="")
    assert len(set(cameras.values())) == 5
    feed.deliver(range(6), 3)
    vericam("split", feed.images, "--extend", feed.out, "--out", feed.out)
    assert cameras.items() < feed.column(folder="").items()
    assert set(feed.column(folder="").values()) == set(cameras.values())


def test_its_packed_job_trains_and_comes_back(old, streets, tmp_path):
    python("vericam_assets.embedding.standalone", cwd=(job := old.folder / "job"))
    trained = job / "checkpoint.safetensors"
    vericam("run", streets, *old.pooled, "--checkpoint", trained, "--out", tmp_path)
    assert "ari" in pl.read_csv(tmp_path / "metrics.csv")["metric"]
