"""The plate study in processes of its own, and at full size."""

import os
import signal
import subprocess
import sys

import polars as pl
import pytest
import torch

import vericam_assets
from vericam_assets.plates.parseq import PARSeq
from vericam_assets.plates.presets import READERS
from vericam_assets.synthetic.gates import generate_gates
from vericam_assets.tracking.store import Store
from vericam_assets_tests.support import TINY_READER, VERICAM, put_image, vericam, wait_for

pytestmark = pytest.mark.system
ONE_READER = "--scenario", "cross-device", "--min-images", "2"


@pytest.fixture(scope="module")
def gates(tmp_path_factory):
    generate_gates(root := tmp_path_factory.mktemp("gates") / "gates", 6, 4, biased=True)
    return root


def test_a_killed_study_resumes(gates, tmp_path, fresh_home):
    (reader := tmp_path / "endless.toml").write_text(
        TINY_READER.replace("steps = 2", "steps = 99999")
    )
    command = [*VERICAM, "ocr", gates, *ONE_READER, "--reader", reader]

    def run_until(condition, stop):
        with (output := tmp_path / "output.txt").open("w") as file:
            process = subprocess.Popen(command, stdout=file, stderr=file, cwd=tmp_path)
        try:
            wait_for(lambda: condition(output.read_text()) or process.poll(), "training")
        finally:
            process.send_signal(stop)
        return process.wait(60), output.read_text()

    run_until(lambda _: list(fresh_home.glob("resume/*.safetensors")), signal.SIGKILL)
    status, printed = run_until(lambda text: "Resuming training at step" in text, signal.SIGINT)
    assert status == 130, printed
    assert "Traceback" not in printed


def test_the_full_size_reader_is_tuned_from_a_file_and_reads_through_mlflow(
    gates, tmp_path, fresh_home
):
    torch.save(PARSeq(READERS.load("paper").network).state_dict(), weights := tmp_path / "tiny.pt")
    (reader := tmp_path / "full.toml").write_text('base = "paper"\n[fine_tuning]\nbatch = 8\n')
    options = "--start", "pretrained", "--weights", weights, "--max-steps", 2, "--out", tmp_path
    assert "do not fit the reader" in vericam("ocr", gates, *ONE_READER, *options, fails=True)
    vericam("ocr", gates, *ONE_READER, "--reader", reader, *options)
    assert pl.read_csv(tmp_path / "plates" / "readings.csv").height > 20

    put_image(crop := tmp_path / "crop.png", 0)
    script = """
import sys, mlflow
model = mlflow.pyfunc.load_model("models:/vericam-gates-reader-full-pretrained@champion")
print(model.predict(sys.argv[1:]).to_csv(index=False))
"""
    environment = os.environ | {"MLFLOW_TRACKING_URI": Store.current().uri}
    printed = subprocess.check_output(
        [sys.executable, "-c", script, crop], cwd=tmp_path, env=environment
    )
    text, confidence = printed.decode().splitlines()[1].split(",")
    ours = vericam_assets.read(crop).row(0, named=True)
    assert (text, float(confidence)) == (ours["text"], pytest.approx(ours["confidence"], abs=1e-4))
