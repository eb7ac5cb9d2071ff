"""Real Ultralytics trains on what `split` writes."""

import json
import os
import subprocess
import sys

import polars as pl
import pytest

from vericam_assets_tests.support import vericam

pytestmark = pytest.mark.system

# The model is built from its YAML, and no font is fetched, so nothing is downloaded.
TRAINING = """
import json, sys
from ultralytics import YOLO, settings
from ultralytics.data import utils
settings.update(sync=False, mlflow=False, raytune=False)
utils.check_font = lambda *_: None
model = YOLO("yolo11n.yaml")
model.train(data=sys.argv[1], epochs=1, imgsz=64, batch=16, workers=0, amp=False, plots=False)
trainer = model.trainer
test = trainer.build_dataset(trainer.data["test"], "val", 16)
sets = trainer.train_loader.dataset, trainer.test_loader.dataset, test
print(json.dumps([sum(len(label["cls"]) for label in each.labels) for each in sets]))
"""


@pytest.mark.parametrize("name", ["singapore-boxes", "roboflow-sample"])
def test_ultralytics_trains_for_an_epoch_and_finds_every_box(real_data, tmp_path, name):
    root = real_data / name
    vericam("split", root, "--out", tmp_path / "out")
    expected = dict.fromkeys(("train", "val", "test"), 0)
    for image, part in pl.read_csv(tmp_path / "out/splits.csv")["image", "split"].rows():
        file = (root / image.replace("images/", "labels/")).with_suffix(".txt")
        # Ultralytics drops a row that a file has twice.
        expected[part] += len(set(file.read_text().splitlines())) if file.exists() else 0
    quiet = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(tmp_path)}
    command = [sys.executable, "-c", TRAINING, str(tmp_path / "out/yolo/data.yaml")]
    run = subprocess.run(
        command, env=os.environ | quiet, cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout.splitlines()[-1]) == list(expected.values())
    # What it left in the export does not stand in the way of another split.
    vericam("split", root, "--seed", "1", "--out", tmp_path / "out")
