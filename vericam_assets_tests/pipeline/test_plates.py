"""The plate study from end to end, with readers too small to read."""

import json
import shutil
from types import SimpleNamespace

import polars as pl
import pytest
import torch

import vericam_assets
from vericam_assets.plates import challenge
from vericam_assets.plates.checkpoints import load_reader
from vericam_assets.plates.training import ReaderTrainer
from vericam_assets.synthetic.gates import generate_gates
from vericam_assets.tracking.store import Store
from vericam_assets.workflow.experiments import Experiment
from vericam_assets.workflow.results import current_result
from vericam_assets_tests.support import TINY_READER, put_image, snapshot, vericam


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The whole study, in a home of its own."""
    folder = tmp_path_factory.mktemp("study")
    generate_gates(root := folder / "gates", 7, 8, biased=True)
    (reader := folder / "tiny.toml").write_text(TINY_READER)
    options, out = ("--reader", reader, "--min-images", 2), folder / "out"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VERICAM_HOME", str(folder / "home"))
        printed = vericam("ocr", root, *options, "--out", out)
        key = Experiment(str(root), min_images=2, reader=str(reader)).key
        yield SimpleNamespace(root=root, options=options, out=out, printed=printed, key=key)


def table(out, name):
    return pl.read_parquet(out / "plates" / f"{name}.parquet")


def put_crops(root, cameras):
    for n in range(36):
        put_image(root / f"{n}.png", n)
    rows = [f"{n}.png,AB{n % 30},{n % 6 if cameras else ''}" for n in range(36)]
    (root / "labels.csv").write_text("\n".join(["image,text,camera", *rows, "=<b>.png,<i>,"]))


def test_the_table_has_every_cell_and_agrees_with_the_readings(study):
    scores, readings = table(study.out, "metrics"), table(study.out, "readings")
    overall = scores.filter(subset="overall", metric="character_accuracy")
    assert overall.height == 6
    assert set(overall["scenario"]) == {"intra-device", "cross-device", "label-free"}
    assert {"perfect", "good", "poor", "illegible"} < set(scores["subset"])
    for row in overall.iter_rows(named=True):
        own = readings.filter(scenario=row["scenario"], start=row["start"])
        test = table(study.out, "splits").filter(scenario=row["scenario"], split="test")
        assert own["image", "plate", "text"].equals(test["image", "plate", "text"])
        assert row["value"] == pytest.approx(own["character_accuracy"].mean(), abs=1e-3)
    skipped = table(study.out, "skipped")
    assert f"Left out {skipped.height}: the placeholder UNKNOWN" in study.printed
    assert table(study.out, "splits").filter(scenario="cross-device").height + skipped.height == 224
    page = (study.out / "report.html").read_text()
    assert all(part in page for part in ("is generated", "Table VI", "data:image/jpeg"))


def test_the_study_uses_the_benchmarks_splits_and_the_split_command(study, tmp_path):
    ours = table(study.out, "splits")
    theirs = {
        name: current_result("splits", f"{study.key}|{name}").table("splits")
        for name in ("intra-device", "cross-device")
    }
    for name, images in (theirs | {"label-free": vericam_assets.split(study.root).table}).items():
        assert set(ours.filter(scenario=name)["image", "split"].rows()) == set(
            images["image", "split"].rows()
        )


def test_a_reader_traces_back_to_its_start_and_has_its_curves(study):
    result = current_result("reader_checkpoint", f"{study.key}|cross-device.pretrained")
    with Store.current().client() as client:
        tags = client.get_run(result.mlflow_run).data.tags
        losses = client.get_metric_history(result.mlflow_run, "train_loss")
    start = current_result("pretrained_checkpoint", study.key)
    assert tags["input_run.pretrained_checkpoint"] == start.mlflow_run
    assert [each.step for each in losses] == [1, 2]
    tuned, before = (load_reader(r.file("checkpoint.safetensors"))[0] for r in (result, start))
    assert 0 < (tuned.head.weight - before.head.weight).abs().max() < 0.005
    scratch = current_result("reader_checkpoint", f"{study.key}|cross-device.scratch")
    assert "pretrained_checkpoint" not in scratch.lineage


def test_read_takes_the_pretrained_champion_and_names_a_bad_file(study, tmp_path):
    put_image(tmp_path / "a.png", 0)
    (tmp_path / "b.jpg").write_text("<html>")
    printed = vericam("read", tmp_path, fails=True)
    assert "models:/vericam-gates-reader-tiny-pretrained/1" in printed
    assert f"Cannot read {tmp_path / 'b.jpg'}: not an image." in printed
    ((_, text, confidence, _),) = vericam_assets.read(tmp_path / "a.png").rows()
    assert f"{tmp_path / 'a.png'}\t{text}\t{confidence:.3f}\n" in printed


def test_a_reader_is_not_taken_for_a_model_of_cameras(study, tmp_path):
    name = "vericam-gates-reader-tiny-scratch"
    assert "validation plates" in vericam("models", "list", name)
    options = "--model", f"models:/{name}@champion", "--out", tmp_path
    assert "is a plate reader" in vericam("discover", study.root, *options, fails=True)


def test_run_adds_the_study_to_its_report_and_trains_no_reader_again(
    study, presets, tmp_path, monkeypatch
):
    monkeypatch.setattr(ReaderTrainer, "run", lambda *_: pytest.fail("trained again"))
    options = "--preset", presets["grid"], "--scenario", "cross-device", "--out", tmp_path
    vericam("run", study.root, *study.options, "--ocr", *options)
    assert table(tmp_path, "readings").equals(
        table(study.out, "readings").filter(scenario="cross-device")
    )
    page = (tmp_path / "report.html").read_text()
    assert page.index("Table V:") < page.index("Table VI:")


def test_a_corrected_test_label_is_scored_again_without_training(study, tmp_path, monkeypatch):
    root = shutil.copytree(study.root, tmp_path / "copy")
    image, plate = (
        table(study.out, "readings").filter(scenario="cross-device")["image", "plate"].row(0)
    )
    entries = json.loads((root / "annotations_v2.json").read_text())
    entries[image.split("/")[1]]["anns"][plate]["ocr"] = "MENDED1"
    (root / "annotations_v2.json").write_text(json.dumps(entries))
    monkeypatch.setattr(ReaderTrainer, "run", lambda *_: pytest.fail("trained again"))
    chosen = "--scenario", "cross-device", "--start", "scratch", "--out", tmp_path / "out"
    vericam("ocr", root, *study.options, *chosen)
    assert table(tmp_path / "out", "readings")["text"][0] == "MENDED1"


def test_crops_without_cameras_are_split_by_text_and_start_from_given_weights(study, tmp_path):
    put_crops(root := tmp_path / "crops", cameras=False)
    before = snapshot(root)
    reader, _ = load_reader(
        current_result("pretrained_checkpoint", study.key).file("checkpoint.safetensors")
    )
    torch.save(reader.state_dict(), weights := tmp_path / "given.pt")
    options = "--start", "pretrained", "--weights", weights, "--alike", "o0", "--out", tmp_path
    printed = vericam("ocr", root / "labels.csv", *study.options, *options)
    assert "split by text" in printed
    assert "Pre-training" not in printed
    assert set(table(tmp_path, "splits")["scenario"]) == {"by-text"}
    assert table(tmp_path, "shared-texts").is_empty()
    assert pl.read_csv(tmp_path / "plates" / "skipped.csv")["image"].to_list() == ["./=<b>.png"]
    assert "trained on given.pt, then" in (page := (tmp_path / "report.html").read_text())
    assert "O and 0 count as one" in page
    assert snapshot(root) == before
    # Real plates come before generated ones.
    assert "vericam-crops-reader-tiny-pretrained/1" in vericam("read", root / "0.png")


def test_a_better_reader_takes_over_from_a_trial_and_a_worse_one_does_not(
    study, tmp_path, monkeypatch
):
    put_crops(root := tmp_path / "contest", cameras=False)
    scores = iter([80, 10, 50, 80])
    monkeypatch.setattr(
        challenge, "mean_accuracies", lambda *_: {"character_accuracy": next(scores)}
    )
    command = "ocr", root, *study.options, "--start", "scratch", "--out", tmp_path
    vericam(*command, "--max-steps", 1)
    assert "/2, and promoted: characters 80.0 against 10.0 for version 1" in vericam(*command)
    assert "/3, and refused: characters 50.0 against 80.0" in vericam(*command, "--seed", 1)
    name = "vericam-contest-reader-tiny-scratch"
    assert f"{name}/2 @champion" in vericam("models", "list", name)
    assert "add --force" in vericam("models", "promote", name, fails=True)


def test_crops_with_cameras_have_no_label_free_split(study, tmp_path):
    put_crops(root := tmp_path / "crops", cameras=True)
    command = "ocr", root, *study.options, "--start", "scratch", "--out", tmp_path, "--scenario"
    assert "ready crops show no scene" in vericam(*command, "label-free", fails=True)
    vericam(*command, "cross-device")
    assert table(tmp_path, "splits")["camera", "split"].n_unique() == 6


def test_a_dataset_without_plates_skips_the_study_and_runs_the_rest(study, presets, tmp_path):
    for n in range(60):
        put_image(tmp_path / "set" / f"camera{n % 6}" / f"{n}.png", n)
    options = "--min-images", 2, "--preset", presets["grid"], "--scenario", "intra-device"
    printed = vericam("run", tmp_path / "set", "--ocr", *options, "--out", tmp_path)
    assert "The plate study is skipped: the dataset has no plates." in printed
    assert "This study is skipped" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "metrics.csv").exists()


def test_the_study_leaves_stored_keys_as_they_were():
    assert Experiment("/data/streets").key == "streets-default-b4aa39de"
    assert Experiment("/data/streets", reader="paper").key != Experiment("/data/streets").key
