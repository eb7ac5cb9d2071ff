import json
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import polars as pl
import pytest

from vericam_assets.core.files import LEDGER
from vericam_assets.ledger.ledger_file import load_ledger
from vericam_assets.watching.watches import find_watches, watches_folder
from vericam_assets_tests.support import (
    VERICAM,
    Feed,
    free_port,
    scores_in,
    snapshot,
    vericam,
    wait_for,
)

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
    second = run_until(lambda printed: "Step " in printed, "second.txt")
    assert "Step 10 (" in first
    assert "Resuming training at step" in second
    assert "Step 10 (" not in second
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


def test_twenty_kills_lose_nothing_and_change_nothing(
    fresh_home, feed, deliveries, tmp_path, monkeypatch
):
    def deliver(folder, batch):
        """Each batch adds a camera or two, and from the third on the oldest frames go."""
        folder.deliver(range(4 + batch), 2)
        if batch > 1:
            for name in sorted(folder.column())[:4]:
                (folder.images / name).unlink()

    def start_update():
        """Returns once the work has begun, as a kill among the imports would prove nothing."""
        record = find_watches(None)[0].folder / "update-attempt.json"
        record.unlink(missing_ok=True)
        process = subprocess.Popen([*VERICAM, "update"], stdout=subprocess.DEVNULL)
        while not record.exists() and process.poll() is None:
            time.sleep(0.01)
        return process, record

    def results(folder):
        tables = ("cameras", "splits", "events")
        read = [pl.read_parquet(folder.out / "current" / f"{name}.parquet") for name in tables]
        return [table.drop("time", "confidence", strict=False).rows() for table in read]

    vericam("watch", feed.images, "--out", feed.out, "--settle", 0)
    expected, seconds = [], []
    for batch in range(5):
        deliver(feed, batch)
        process, record = start_update()
        begun = time.time()
        assert process.wait(600) == 0
        seconds.append(record.stat().st_mtime - begun)
        expected.append(results(feed))

    monkeypatch.setenv("VERICAM_HOME", str(tmp_path / "disturbed"))
    other, rng, kills = Feed(*deliveries, tmp_path / "other"), np.random.default_rng(0), 0
    vericam("watch", other.images, "--out", other.out, "--settle", 0)
    for batch in range(5):
        deliver(other, batch)
        while kills < 4 * (batch + 1):
            kept = {watches_folder(): tmp_path / "kept-watches", other.out: tmp_path / "kept-out"}
            for folder, copy in kept.items():
                shutil.rmtree(copy, ignore_errors=True)
                shutil.copytree(folder, copy, symlinks=True)
            process, record = start_update()
            time.sleep(rng.uniform(0, seconds[batch]))
            process.kill()
            process.wait()
            if not json.loads(record.read_text())["begun"]:
                # The update had ended, so this kill does not count, and the work is undone.
                for folder, copy in kept.items():
                    shutil.rmtree(folder)
                    copy.rename(folder)
                seconds[batch] *= 0.7
                continue
            kills += 1
            if batch or (other.out / "current").exists():
                assert results(other) in expected[max(batch - 1, 0) : batch + 1]
                assert load_ledger(other.out / "current" / LEDGER).revision in (batch, batch + 1)
        assert start_update()[0].wait(600) == 0
        assert results(other) == expected[batch]
    assert '"ok": true' in vericam("status", "--json")


# Under the larger limit only MLflow's database cannot grow, and that is written last.
@pytest.mark.parametrize(("limit", "published"), [(70_000, False), (200_000, True)])
def test_writes_that_the_system_refuses_leave_the_results_whole(fresh_home, feed, limit, published):
    feed.deliver(range(5), 3)
    vericam("watch", feed.images, "--out", feed.out, "--settle", 0)
    vericam("update")
    before = snapshot(feed.out / "current")
    feed.deliver([0, 5], 2)
    refused = subprocess.run(
        [*VERICAM, "update"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (refused.returncode, "Traceback" in refused.stderr) == (1, False), refused.stderr
    assert feed.is_right() if published else snapshot(feed.out / "current") == before
    vericam("update")
    assert feed.is_right()
