"""`discover`, `split` and `audit` as commands."""

import json
import shutil
import subprocess
import sys

import dagster as dg
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from PIL import Image

import vericam_assets
from vericam_assets.cli import main
from vericam_assets.discovery import network
from vericam_assets.nn.model_kinds import EMBEDDER
from vericam_assets.parameters import METHOD
from vericam_assets.pipeline.runtime.instance import open_instance
from vericam_assets.tracking.models import resolve
from vericam_assets.tracking.store import Store
from vericam_assets.workflow.collections import Collection
from vericam_assets.workflow.results import current_result
from vericam_assets_tests.support import draw_streets, scores_in, snapshot, spoil, vericam

HOSTILE = ("=1+1.jpg", "<img onerror=x>.jpg")


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    root = tmp_path_factory.mktemp("unlabelled")
    for name, hostile in zip(draw_streets(root, [4] * 10, seed=8), HOSTILE, strict=False):
        (root / name).rename(root / hostile)
    (root / "<b>.jpg").write_text("<html>")
    return root


def test_discover_writes_what_the_function_does_and_shows_in_dagster(images, tmp_path, monkeypatch):
    printed = vericam("discover", images, "--out", tmp_path / "command")
    assert "Cameras: 10, in 40 images." in printed
    assert "Skipped <b>.jpg: not an image" in printed
    vericam_assets.discover(images, out=tmp_path / "function")
    assert snapshot(tmp_path / "command") == snapshot(tmp_path / "function")
    lines = (tmp_path / "command" / "cameras.csv").read_text().splitlines()
    assert lines[0] == "image,camera,confidence"
    assert any(line.startswith("./=1+1.jpg,") for line in lines)
    page = (tmp_path / "command" / "report.html").read_text()
    assert "&lt;b&gt;.jpg" in page
    assert "<img onerror" not in page
    with open_instance() as instance:
        assert instance.get_runs(dg.RunsFilter(job_name="discover"))[0].is_success
    monkeypatch.setattr(network, "embed", lambda *_: pytest.fail("embedded again"))
    vericam("discover", images, "--out", tmp_path / "again")
    assert snapshot(tmp_path / "again") == snapshot(tmp_path / "command")


def test_a_split_feeds_audit_and_the_benchmark(images, presets, tmp_path):
    exports = ["--export", "imagefolder", "--export", "protocol"]
    out = tmp_path / "s"
    assert "estimated leak" in vericam("split", images, "--seed", 3, *exports, "--out", out)
    table = pl.read_parquet(out / "splits.parquet")
    assert table.equals(vericam_assets.split(images, ratios=(60, 20, 20), seed=3).table)
    assert dict(table["split"].value_counts().rows()) == {"train": 24, "val": 8, "test": 8}

    vericam(
        "audit",
        images,
        "--splits",
        out / "splits.csv",
        "--fail-above",
        0.1,
        "--out",
        tmp_path / "a",
    )
    audit = json.loads((tmp_path / "a" / "audit.json").read_text())
    assert audit["skipped_images"] == 0
    said = json.loads((out / "split.json").read_text())["partitions"]["test"]
    for figure in ("leaked_fraction", "leaked_fraction_upper"):
        assert 0 <= audit[figure] == said[figure] < 0.1
    by_folders = vericam_assets.audit(out / "imagefolder")
    assert by_folders.leaked_fraction == pytest.approx(audit["leaked_fraction"], abs=1e-4)

    given = ["--labels", out / "splits.csv", "--protocol", out / "protocol.json", "--min-images", 2]
    vericam(
        "run",
        images,
        *given,
        "--preset",
        presets["grid"],
        "--scenario",
        "cross-device",
        "--out",
        tmp_path / "r",
    )
    assert scores_in(tmp_path / "r")["cross-device", "every-image-alone", "groups"] == 8


def test_the_gate_fails_on_a_leak_and_still_reports(images, tmp_path):
    found = vericam_assets.discover(images).cameras
    first = pl.int_range(pl.len()).over("camera") == 0
    leaky = found.select(
        "image", split=pl.when(first).then(pl.lit("test")).otherwise(pl.lit("train"))
    )
    leaky.write_csv(table := tmp_path / "leaky.csv")
    arguments = ["audit", images, "--splits", table, "--fail-above", 0.5, "--out", tmp_path]
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert (result.exit_code, "is above 0.5" in result.output) == (3, True)
    assert json.loads((tmp_path / "audit.json").read_text())["leaked_fraction"] > 0.9
    assert "<img onerror" not in (tmp_path / "report.html").read_text()


def test_changed_images_and_labels_are_noticed(images, tmp_path):
    root = shutil.copytree(images, tmp_path / "images")
    for camera in ("north", "south"):
        (labels := tmp_path / "labels.csv").write_text(f"image,camera\n./=1+1.jpg,{camera}\n")
        vericam("split", root, "--labels", labels, "--folds", 2, "--out", root / "out")
        table = pl.read_parquet(root / "out" / "splits.parquet")
        assert (table.columns, table.filter(camera=camera).height) == (
            ["image", "camera", "fold"],
            4,
        )
    (root / HOSTILE[1]).unlink()
    assert "in 39 images" in vericam("discover", root, "--out", root / "out")


def test_a_trained_model_is_used_only_when_named(finished, images, tmp_path):
    checkpoint = current_result("calibrated_model", f"{finished.key}|cross-device").file(
        "checkpoint.safetensors"
    )
    vericam(
        "discover", images, "--model", "models:/vericam-streets-grid@champion", "--out", tmp_path
    )
    by_file = vericam_assets.discover(images, model=checkpoint)
    assert by_file.model.endswith("trained with labels")
    assert pl.read_parquet(tmp_path / "cameras.parquet").equals(by_file.cameras)
    assert vericam_assets.discover(images).model.startswith("built-in")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["discover", "--model", "models:/nothing@champion"],
            "Cannot get models:/nothing@champion",
        ),
        (["discover", "--model", "absent.safetensors"], "absent.safetensors"),
        (["split", "--ratios", "60/60/60"], "Cannot read the ratios '60/60/60'"),
        (["split", "--folds", "11"], "Too few cameras to split"),
        (["split", "--folds", "2", "--export", "protocol"], "A protocol needs"),
        (["audit"], "has no train folder"),
        (["audit", "--fail-above", "5"], "--fail-above"),
    ],
)
def test_a_mistake_is_named(images, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert message in vericam(*arguments, images, fails=True)
    assert not (tmp_path / "out").exists()


def gate(*arguments):
    result = CliRunner().invoke(main, ["audit", *map(str, arguments), "--fail-above", "0.1"])
    return result.exit_code, result.output


@pytest.mark.parametrize(
    ("folder", "suffix", "said"),
    [
        ("train", ".avif", "estimated leak 100%"),
        ("train2017", "", "estimated leak 100%"),
        ("train_extra", ".jpg", "Images in no partition: 4, in train_extra/ (4)"),
        ("train", ".mp4", "could not be judged: 4"),
        ("train", "\udce9.jpg", "could not be judged: 4"),
    ],
)
def test_no_leak_passes_the_gate_unseen(deliveries, tmp_path, folder, suffix, said):
    source, truth = deliveries
    root = tmp_path / "data"
    for camera in range(6):
        for number, name in enumerate([name for name in truth if truth[name] == camera][:4]):
            leaking = camera < 2 and number < 2
            part = folder if leaking else "test2017" if camera < 2 else "train"
            (root / part).mkdir(parents=True, exist_ok=True)
            path = root / part / f"{camera}-{number}{suffix if leaking else '.jpg'}"
            Image.open(source / name).save(path, "AVIF" if path.suffix == ".avif" else "JPEG")
    status, printed = gate(root, "--out", tmp_path / "out")
    assert (status, said in printed.replace("99%", "100%")) == (3, True), printed
    summary = json.loads((tmp_path / "out" / "audit.json").read_text())
    skipped = pl.read_csv(tmp_path / "out" / "skipped.csv").height
    assert summary["train_images"] + summary["partitions"]["test"]["images"] + skipped == 24
    for path in [path for path in root.rglob("[01]-[01]*") if path.is_file()]:
        path.unlink()
    assert gate(root, "--out", tmp_path / "out")[0] == 0


def test_odd_files_are_read_or_listed_by_every_command(images, tmp_path):
    root, rng = shutil.copytree(images, tmp_path / "odd"), np.random.default_rng(0)
    for width, height in ((1, 1), (2, 2), (3, 3000), (3000, 3), (40, 9000), (17, 13)):
        noise = rng.integers(256, size=(height, width, 3), dtype=np.uint8)
        Image.fromarray(noise).save(root / f"{width}x{height}.png")
    (root / "caf\udce9").mkdir()
    for number, name in enumerate(["two\nlines.jpg", " space.jpg", "caf\udce9/1.jpg", "clip.mov"]):
        (root / name).write_bytes((root / HOSTILE[0]).read_bytes() + bytes(number))
    out, count = tmp_path / "out", sum(path.is_file() for path in root.rglob("*"))
    for command, table in (("discover", "cameras"), ("split", "splits")):
        vericam(command, root, "--out", out)
        assert sum(pl.read_csv(out / f"{name}.csv").height for name in (table, "skipped")) == count
    audit = vericam_assets.audit(root, out / "splits.csv")
    assert audit.skipped.equals(pl.read_parquet(out / "skipped.parquet"))
    assert audit.unjudged_fraction == 0


@pytest.mark.parametrize("damage", ["cut", "zeroed after its header"])
def test_damaged_caches_and_results_are_made_again(feed, fresh_home, damage):
    feed.deliver(range(8), 2)
    vericam("discover", feed.images, "--out", feed.out)
    before = snapshot(feed.out)
    for file in (*fresh_home.glob("cache/**/*"), *fresh_home.glob("assets/*/*/*")):
        if file.is_file():
            spoil(file, damage)
    vericam("discover", feed.images, "--out", feed.out)
    assert (snapshot(feed.out), feed.is_right(".")) == (before, True)


def test_another_precision_makes_another_result(feed, monkeypatch):
    feed.deliver(range(2), 2)
    # int8 is slow on a processor that lacks the instructions.
    monkeypatch.setitem(vars(METHOD.built_in), "neutral_images", 2)
    vectors = []
    for precision in ("fp32", "int8", "fp32"):
        monkeypatch.setenv("VERICAM_CPU_PRECISION", precision)
        vericam("discover", feed.images, "--out", feed.out)
        result = current_result("collection_transform", Collection(str(feed.images)).key)
        vectors.append(result.file("views.zip").read_bytes())
    assert vectors[0] == vectors[2] != vectors[1]


def test_a_damaged_copy_of_a_registered_model_is_fetched_again(finished):
    uri = "models:/vericam-streets-grid@champion"
    whole = (checkpoint := resolve(uri, EMBEDDER).checkpoint).read_bytes()
    checkpoint.write_bytes(whole[:-1000] + bytes(1000))
    assert resolve(uri, EMBEDDER).checkpoint.read_bytes() == whole


def test_a_repeat_loads_no_network_and_no_mlflow_until_its_runs_are_deleted(feed, fresh_home):
    feed.deliver(range(2), 2)
    arguments = ["discover", str(feed.images), "--out", str(feed.out)]
    vericam(*arguments)
    script = (
        "import sys; from vericam_assets.cli import main\n"
        f"main({arguments}, standalone_mode=False)\n"
        "print({'torch._C', 'mlflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")
    run = current_result("cameras", key := Collection(str(feed.images)).key).mlflow_run
    with Store.current().client() as client:
        client.delete_run(run)
    vericam(*arguments)
    assert current_result("cameras", key).mlflow_run not in (run, "")
