import json
import subprocess
import sys

import polars as pl
import pytest

from vericam_assets.cli import benchmark
from vericam_assets.embedding import standalone
from vericam_assets.embedding.presets import PRESETS
from vericam_assets.sources.protocols import SCENARIOS
from vericam_assets_tests.support import scores_in, snapshot, vericam

PROTOCOL = {"train": [0, 1, 2, 3, 4], "val": [5, 6], "test": [7, 8, 10]}


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from vericam_assets.cli import main;"
        "main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    *_, modules = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert "click" in modules.split()
    assert not set(modules.split()) & {"torch", "dagster", "mlflow", "polars"}
    assert benchmark.SCENARIOS == SCENARIOS


def test_a_preset_prints_as_its_file():
    assert vericam("preset", "paper") == PRESETS.shipped["paper"].read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--preset", "papr"], "No preset 'papr'"),
        (["--min-images", "12"], "Too few cameras to split"),
        (["--min-images", "99"], "camera has fewer than 99 images: 119"),
        (["--protocol", "unknown.json"], "unknown.json names cameras that the dataset lacks: 77"),
        (["--protocol", "overlap.json"], "overlap.json puts camera 0 in both train and test"),
        (["--protocol", "broken.json"], "broken.json is not valid JSON"),
        (["--protocol", "unknown.json", "--protocol", "good.json"], "one file a scenario"),
        (["--checkpoint", "good.json"], "good.json is not a whole VeriCam checkpoint"),
        (["--device", "gpu"], "Unknown device 'gpu'"),
        (["--out", "good.json/out"], "Cannot write to good.json/out"),
        (["--min-image", "2"], "--min-images"),
    ],
)
def test_a_mistake_is_named_before_any_training(streets, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "good.json").write_text(json.dumps(PROTOCOL))
    (tmp_path / "unknown.json").write_text(json.dumps(PROTOCOL | {"test": [77]}))
    (tmp_path / "overlap.json").write_text(json.dumps(PROTOCOL | {"test": [0]}))
    (tmp_path / "broken.json").write_text("{")
    printed = vericam("run", streets, *options, fails=True)
    assert message in printed
    assert "Training" not in printed
    assert not (tmp_path / "out").exists()


def test_hostile_names_and_broken_files_stay_harmless(streets, presets, tmp_path, monkeypatch):
    root = tmp_path / "Meine Straße [1], 'alt'"
    cameras = json.loads((streets / "cams.json").read_text())
    for camera in map(str, range(10)):
        # Pairs of folders share a street, so that the report has merges and splits to show.
        (folder := root / f"=<img onerror=x>{camera}").mkdir(parents=True)
        for index, name in enumerate(
            cameras[camera][:5] + cameras[str((int(camera) + 1) % 10)][5:10]
        ):
            (folder / f'"><script>{index}.jpg').write_bytes(
                (streets / "images" / name).read_bytes()
            )
    (folder / "cut.jpg").write_bytes((streets / "images" / name).read_bytes()[:3000])
    before = snapshot(root)
    monkeypatch.setenv("VERICAM_HOME", str(tmp_path / "état [x] #1"))
    monkeypatch.chdir(tmp_path)
    printed = vericam("run", root, "--preset", presets["grid"], "--scenario", "intra-device")
    assert "cut.jpg: truncated or damaged" in printed
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;img onerror=x&gt;" in page
    assert "&lt;script&gt;" in page
    assert "<img onerror" not in page
    assert "<script" not in page
    for table in (tmp_path / "out").rglob("*.csv"):
        for row in pl.read_csv(table, infer_schema=False).rows():
            assert not any(cell.startswith("=") for cell in row)
    assert snapshot(root) == before
    assert {path.name for path in tmp_path.iterdir()} == {root.name, "état [x] #1", "out"}


def test_a_packed_job_comes_back_into_the_graph(streets, presets, tmp_path):
    (protocol := tmp_path / "protocol.json").write_text(json.dumps(PROTOCOL))
    experiment = [streets, "--preset", presets["pooled"], "--protocol", protocol]
    vericam("pack", *experiment, "--out", tmp_path / "job")
    job = standalone.unpack(tmp_path / "job")
    assert {frame.camera for frame in job.train + job.val} == set("0123456")
    standalone.main([str(tmp_path / "job"), "--max-steps", "12"])
    brought = ["--checkpoint", tmp_path / "job" / standalone.CHECKPOINT, "--out", tmp_path / "out"]
    printed = vericam("run", *experiment, *brought)
    assert "Training" not in printed
    assert "protocol leaves out 10 images" in printed
    assert scores_in(tmp_path / "out")["cross-device", "every-image-alone", "groups"] == 20
    assert "trained for 12 steps" in (tmp_path / "out" / "report.html").read_text()
    assert "trained on another split" in vericam("run", *experiment[:3], *brought, fails=True)
