"""The real daemon, with its own stores and with real servers."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import polars as pl
import psutil
import pytest
from sqlalchemy import create_engine, text

from vericam_assets.pipeline.runtime.instance import open_instance
from vericam_assets.watching.attempts import UPDATE, Attempts
from vericam_assets.watching.watches import find_watches
from vericam_assets.workflow.experiments import Experiment
from vericam_assets_tests.support import TINY_POOLED, VERICAM, free_port, vericam, wait_for

pytestmark = pytest.mark.system


def command(*arguments):
    """In a process of its own, as MLflow keeps its connections for as long as one lives."""
    return subprocess.run([*VERICAM, *map(str, arguments)], capture_output=True, text=True)


def states():
    return [watch["state"] for watch in json.loads(command("status", "--json").stdout)["watches"]]


def runs(job):
    with open_instance() as instance:
        return [run.status.value for run in instance.get_runs(dg.RunsFilter(job_name=job))]


@contextmanager
def running(name, folder):
    with (output := folder / f"{name}.txt").open("w") as file:
        process = subprocess.Popen([*VERICAM, name], stdout=file, stderr=file, cwd=folder)
    try:
        wait_for(lambda: "Ctrl-C" in output.read_text() or process.poll() is not None, name)
        assert process.poll() is None, output.read_text()
        yield process
    finally:
        process.terminate()
        process.wait(120)


def test_images_dropped_into_a_watched_folder_are_filed(fresh_home, feed, tmp_path, monkeypatch):
    vericam("watch", feed.images, "--out", feed.out, "--settle", 2)
    with running("serve", tmp_path) as serve:
        assert "running for" in command("serve").stderr
        feed.deliver(range(5), 3)
        wait_for(lambda: feed.column() and feed.is_right(), "the first images")
        first = feed.column()

        wait_for(lambda: runs("update") == ["SUCCESS"], "the run's end")
        time.sleep(35)
        assert (runs("update"), states()) == (["SUCCESS"], ["current"])

        feed.deliver([0, 5], 2)
        wait_for(lambda: Attempts(find_watches(None)[0], UPDATE).running, "the next run")
        family = psutil.Process(serve.pid).children(recursive=True)
        lock = str(Attempts(find_watches(None)[0], UPDATE).lock)
        (worker,) = [p for p in family if p.is_running() and lock in open_files(p)]
        worker.kill()
        wait_for(feed.is_right, "the retry")
        assert first.items() < feed.column().items()
        wait_for(lambda: runs("update") == ["SUCCESS", "FAILURE", "SUCCESS"], "the retry's end")

        away = feed.images.rename(tmp_path / "unmounted")
        wait_for(lambda: runs("update")[0] == "FAILURE", "the error")
        assert (states(), len(feed.column())) == (["failing"], 19)
        away.rename(feed.images)
        wait_for(lambda: states() == ["current"], "the recovery")

        for name in ("DAGSTER", "MLFLOW", "REPORT"):
            monkeypatch.setenv(f"VERICAM_{name}_PORT", str(free_port()))
        with running("ui", tmp_path):
            assert "starts the UIs alone" in (tmp_path / "ui.txt").read_text()

        family = psutil.Process(serve.pid).children(recursive=True)
        serve.kill()
        _, alive = psutil.wait_procs(family, timeout=60)
        assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


def open_files(process):
    try:
        return [file.path for file in process.open_files()]
    except psutil.Error:
        return []


@pytest.fixture
def postgres():
    """The URL of a server with the databases `dagster` and `mlflow`, less the database's name."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if not (
        initdb := shutil.which(
            "initdb", path=os.pathsep.join([os.environ["PATH"], *map(str, debian)])
        )
    ):
        pytest.fail("This test needs PostgreSQL's initdb on PATH.")
    # PostgreSQL refuses to run as root.
    user, port = "nobody" if os.geteuid() == 0 else None, str(free_port())
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            program = Path(initdb).resolve().with_name(program)
            subprocess.run([program, *arguments], user=user, cwd=folder, check=True)

        run("initdb", "-D", "data", "-U", "vericam", "--auth=trust", "--no-sync", "-E", "UTF8")
        options = f"-h 127.0.0.1 -p {port} -k {folder}"
        run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)
        try:
            for name in ("dagster", "mlflow"):
                run("createdb", "-h", "127.0.0.1", "-p", port, "-U", "vericam", name)
            yield f"postgresql://vericam:secret@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "-D", "data", "-m", "immediate")


@contextmanager
def mlflow_server(database, port, folder):
    arguments = ["--backend-store-uri", database, "--artifacts-destination", folder / "artifacts"]
    arguments += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    with (folder / "mlflow.txt").open("a") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", "mlflow", "server", *arguments],
            stdout=log,
            stderr=log,
            env=os.environ | quiet,
            start_new_session=True,
        )

    def is_up():
        assert server.poll() is None, (folder / "mlflow.txt").read_text()
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/health").status == 200
        except OSError:
            return False

    try:
        wait_for(is_up, "MLflow")
        yield
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def count(database, table):
    with create_engine(database).connect() as connection:
        return connection.execute(text(f"SELECT count(*) FROM {table}")).scalar()


def test_it_retrains_and_watches_on_postgresql_and_an_mlflow_server(
    fresh_home, feed, postgres, own_streets, presets, tmp_path, monkeypatch
):
    (dagster_home := tmp_path / "dagster").mkdir()
    settings = {"storage": {"postgres": {"postgres_url": {"env": "DAGSTER_POSTGRES_URL"}}}}
    (dagster_home / "dagster.yaml").write_text(json.dumps(settings))
    monkeypatch.setenv("DAGSTER_HOME", str(dagster_home))
    monkeypatch.setenv("DAGSTER_POSTGRES_URL", f"{postgres}/dagster")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{(port := free_port())}")
    monkeypatch.setenv("VERICAM_RETRAIN_CRON", "* * * * *")
    model = "models:/vericam-own-grid"
    options = ["--preset", presets["grid"], "--out", tmp_path / "labelled", "--settle", 0]
    vericam("watch", own_streets, "--retrain", *options)
    feed.deliver(range(5), 3)

    with running("serve", tmp_path):
        with mlflow_server(f"{postgres}/mlflow", port, tmp_path):
            wait_for(lambda: "SUCCESS" in runs("retrain"), "the schedule", 600)
            assert f"{model}/1 @champion" in command("models").stdout
            options = ["--model", f"{model}@champion", "--out", feed.out, "--settle", 0]
            assert command("watch", feed.images, *options).returncode == 0
            wait_for(lambda: states() == ["current"] * 2, "both watches")
        before = feed.column()
        assert (
            json.loads((feed.out / "current" / "current.json").read_text())["model"] == f"{model}/1"
        )

        feed.deliver([0], 2)
        wait_for(lambda: runs("update")[0] == "FAILURE", "a run without MLflow")
        assert ("failing" in states(), feed.column()) == (True, before)
        with mlflow_server(f"{postgres}/mlflow", port, tmp_path):
            wait_for(lambda: len(feed.column()) == 17 and states() == ["current"] * 2, "recovery")
    assert runs("retrain").count("SUCCESS") == 1
    assert count(f"{postgres}/dagster", "runs") > 4
    assert count(f"{postgres}/mlflow", "model_versions") == 1
    assert not [*fresh_home.rglob("*.db"), *dagster_home.rglob("*.db")]
    assert pl.read_csv(feed.out / "current" / "splits.csv").height == 17

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{postgres}/mlflow")
    assert f"{model}/1 @champion" in command("models").stdout
    down = f"postgresql://vericam:secret@127.0.0.1:{free_port()}/absent"
    for variable, arguments in (
        ("MLFLOW_TRACKING_URI", "models"),
        ("DAGSTER_POSTGRES_URL", "update"),
    ):
        monkeypatch.setenv(variable, down)
        said = command(arguments).stderr
        assert "failed" in said
        assert "Traceback" not in said
        assert "secret" not in said


def graphql(port, query, **variables):
    body = json.dumps({"query": query, "variables": variables}).encode()
    address, kind = f"http://127.0.0.1:{port}/graphql", {"Content-Type": "application/json"}
    with urllib.request.urlopen(urllib.request.Request(address, body, kind)) as answer:
        return json.load(answer)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_stopping_the_ui_during_training_leaves_no_run_under_way(
    fresh_home, streets, tmp_path, monkeypatch, stop
):
    endless = "epochs = 4000\nearly_stopping_patience = 4000"
    (preset := tmp_path / "long.toml").write_text(TINY_POOLED.replace("epochs = 4", endless))
    vericam("pack", streets, "--preset", preset, "--out", tmp_path / "job")
    key = Experiment(str(streets), str(preset)).key
    monkeypatch.setenv("VERICAM_DAGSTER_PORT", str(port := free_port()))
    monkeypatch.setenv("VERICAM_MLFLOW_PORT", str(free_port()))
    monkeypatch.setenv("VERICAM_REPORT_PORT", str(free_port()))
    launch = "mutation($p: LaunchBackfillParams!)"
    launch += " {launchPartitionBackfill(backfillParams: $p) {__typename}}"
    chosen = {
        "assetSelection": [{"path": ["checkpoint"]}],
        "partitionNames": [f"{key}|cross-device"],
    }
    with running("ui", tmp_path) as ui:
        graphql(port, launch, p=chosen)
        wait_for(lambda: list(fresh_home.glob("resume/*.safetensors")), "the training")
        family = psutil.Process(ui.pid).children(recursive=True)
        (worker,) = [p for p in family if any("assets/checkpoint" in f for f in open_files(p))]
        # As in a long step of a large network, it cannot answer a signal.
        worker.suspend()
        ui.send_signal(stop)
        ui.wait(120)
        psutil.wait_procs(family, timeout=20)
    assert runs("__ASSET_JOB") == ["FAILURE" if stop == signal.SIGINT else "STARTED"]

    def backfill_has_ended():
        with open_instance() as instance:
            return instance.get_backfills()[0].status.value == "COMPLETED_FAILED"

    with running("serve", tmp_path):
        assert runs("__ASSET_JOB") == ["FAILURE"]
        wait_for(backfill_has_ended, "the backfill's end")
