import signal
import subprocess

import pytest

from vericam_assets_tests.support import VERICAM, free_port, scores_in, vericam, wait_for

pytestmark = pytest.mark.system


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_training_resumes_after_the_process_is_stopped(
    streets, presets, tmp_path, fresh_home, stop
):
    endless = presets["pooled"].read_text().replace("epochs = 4", "epochs = 9999")
    (preset := tmp_path / "long.toml").write_text(endless + "early_stopping_patience = 9999\n")
    command = [*VERICAM, "run", streets, "--preset", preset, "--scenario", "cross-device"]

    def run_until(condition, name):
        with (output := tmp_path / name).open("w") as file:
            process = subprocess.Popen(command, stdout=file, stderr=file, cwd=tmp_path)
        try:
            wait_for(lambda: condition(output.read_text()) or process.poll(), "training")
        finally:
            process.send_signal(stop)
        assert process.wait(60) == (130 if stop == signal.SIGINT else -stop), output.read_text()
        return output.read_text()

    first = run_until(lambda _: list(fresh_home.glob("resume/*.safetensors")), "first.txt")
    second = run_until(lambda printed: "Epoch" in printed, "second.txt")
    assert "Epoch 1:" in first
    assert "Resuming training at step" in second
    assert "Epoch 1:" not in second
    assert "Traceback" not in first + second


def test_two_runs_at_once_in_a_new_home_train_once(streets, presets, tmp_path, fresh_home):
    command = [*VERICAM, "run", streets, "--preset", presets["grid"], "--scenario", "cross-device"]
    runs = [
        subprocess.Popen([*command, "--out", tmp_path / name], stderr=subprocess.PIPE, text=True)
        for name in "ab"
    ]
    printed = "".join(run.communicate(timeout=600)[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0], printed
    assert printed.count("Training on") == 1
    assert scores_in(tmp_path / "a") == scores_in(tmp_path / "b")


def test_an_unreachable_mlflow_server_is_named(streets, fresh_home, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"http://127.0.0.1:{free_port()}")
    assert f"MLflow at {uri} failed" in vericam("run", streets, "--out", tmp_path, fails=True)
