"""One finished run, seen from its files, from Dagster and from MLflow."""

import os
import re
import shutil
import subprocess
import sys

import dagster as dg
import mlflow
import numpy as np
import polars as pl
import pytest
from PIL import Image
from sklearn.metrics import adjusted_rand_score

from vericam_assets import discover
from vericam_assets.benchmark.methods import METHODS
from vericam_assets.clustering.groups import renumber
from vericam_assets.definitions import defs
from vericam_assets.embedding.batch_embedder import BatchEmbedder
from vericam_assets.pipeline.runtime.instance import dagster_home, open_instance
from vericam_assets.sources.protocols import SCENARIOS
from vericam_assets.synthetic import generate_dataset
from vericam_assets.tracking.store import Store
from vericam_assets.tracking.versions import find_version
from vericam_assets.workflow import benchmark
from vericam_assets.workflow.results import current_result
from vericam_assets_tests.support import put_frames, scores_in, snapshot, vericam


def latest(asset, partition):
    with open_instance() as instance:
        chosen = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[partition])
        return instance.fetch_materializations(chosen, limit=1).records[0].asset_materialization


def test_the_definitions_load_and_describe_every_asset():
    dg.Definitions.validate_loadable(defs)
    specs = defs.resolve_all_asset_specs()
    assert len(specs) == 43
    assert all(spec.description for spec in specs)


def test_metrics_hold_every_table(finished):
    scores = scores_in(finished.out)
    for scenario in SCENARIOS:
        for metric in ("accuracy", "precision", "recall", "f1", "roc_auc"):
            assert 50 < scores[scenario, "verification", metric] <= 100
        for method in METHODS:
            found = {key[2] for key in scores if key[:2] == (scenario, method)}
            extra = {"correct_attributions"} if "naive" in method else set()
            assert (
                found
                == {"homogeneity", "completeness", "v_measure", "ari", "bcubed_f", "groups"} | extra
            )
    assert str(finished.out / "report.html") in finished.printed
    assert os.environ["VERICAM_HOME"] in finished.printed


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_cameras_csv_gives_the_reported_score(finished, streets, scenario):
    found = pl.read_csv(finished.out / scenario / "cameras.csv")
    test = pl.read_parquet(finished.out / scenario / "splits.parquet").filter(split="test")
    assert found["image"].to_list() == test["image"].to_list()
    assert (streets / found["image"][0]).is_file()
    ari = 100 * adjusted_rand_score(test["camera"], found["camera"])
    assert ari == pytest.approx(scores_in(finished.out)[scenario, "two-stage", "ari"], abs=1e-3)


def test_every_csv_has_a_parquet_twin(finished):
    tables = list(finished.out.rglob("*.csv"))
    assert len(tables) == 6
    for path in tables:
        twin = pl.read_parquet(path.with_suffix(".parquet"))
        assert pl.read_csv(path, schema=twin.schema).equals(twin)


def test_dropped_images_are_counted(finished):
    assert "Dropped 3: camera has fewer than 10 images" in finished.printed
    assert "Dropped 2: no camera label" in finished.printed
    assert pl.read_csv(finished.out / "skipped.csv").height == 5


def test_assets_show_rows_schemas_scores_and_plots(finished):
    partition = f"{finished.key}|cross-device"
    embeddings = latest("embeddings", partition).metadata
    assert embeddings["dagster/row_count"].value == 116
    assert "embedding" in [
        column.name for column in embeddings["dagster/column_schema"].value.columns
    ]
    verification = latest("verification_metrics", partition).metadata
    f1 = scores_in(finished.out)["cross-device", "verification", "f1"]
    assert verification["f1"].value == pytest.approx(f1)
    assert "data:image/png;base64" in verification["plot/verification"].value
    assert "enabled: false" in (dagster_home() / "dagster.yaml").read_text()


def test_a_score_traces_back_to_its_checkpoint_split_and_images(finished):
    partition = f"{finished.key}|cross-device"
    shown = latest("cluster_metrics", partition)
    with Store.current().client() as client, open_instance() as instance:
        run = client.get_run(re.search(r"/runs/(\w+)", shown.metadata["mlflow_run"].value)[1])
        tags = run.data.tags
        assert tags["data_version"] == shown.tags["dagster/data_version"]
        assert instance.get_run_by_id(tags["dagster.run_id"]).is_success
        assert (
            run.data.metrics["leiden_prior/groups"] == shown.metadata["leiden+prior/groups"].value
        )
        catalogue = current_result("image_catalogue", finished.key)
        assert tags["input_version.image_catalogue"] == catalogue.version
        for parent in ("embeddings", "checkpoint"):
            run = client.get_run(run.data.tags[f"input_run.cross-device/{parent}"])
        assert run.data.params["network.backbone"] == "vit_tiny_patch16_224"
        splits = client.get_run(run.data.tags["input_run.cross-device/splits"])
        assert splits.data.tags["data_version"] == tags["input_version.cross-device/splits"]
        assert splits.data.metrics["test_cameras"] == 2


def test_a_repeat_trains_embeds_and_registers_nothing(finished, tmp_path, monkeypatch):
    def tracked():
        with Store.current().client() as client:
            experiment = client.get_experiment_by_name(finished.key).experiment_id
            versions = client.search_model_versions("name = 'vericam-streets-grid'")
            return len(client.search_runs([experiment])), len(versions)

    before = tracked()
    monkeypatch.setattr(benchmark, "train", lambda *_: pytest.fail("trained again"))
    monkeypatch.setattr(BatchEmbedder, "embed", lambda *_: pytest.fail("embedded again"))
    vericam(*finished.command, "--out", tmp_path)
    assert snapshot(tmp_path) == snapshot(finished.out)
    assert tracked() == before
    assert latest("checkpoint", f"{finished.key}|intra-device").metadata["reused"].value


def test_the_champion_embeds_in_a_fresh_process(finished, streets, tmp_path):
    partition = f"{finished.key}|cross-device"
    expected = current_result("embeddings", partition).table("embeddings").head(3)
    script = """
import sys, mlflow, numpy, pandas
model = mlflow.pyfunc.load_model("models:/vericam-streets-grid@champion")
paths = sys.argv[1:]
inputs = paths, pandas.DataFrame({"image": paths})
numpy.save("vectors.npy", [model.predict(given) for given in inputs])
print(model.unwrap_python_model().thresholds["pair"])
"""
    command = [sys.executable, "-c", script, *(streets / image for image in expected["image"])]
    environment = os.environ | {"MLFLOW_TRACKING_URI": Store.current().uri}
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    for vectors in np.load(tmp_path / "vectors.npy"):
        np.testing.assert_allclose(vectors, expected["embedding"].to_numpy(), atol=2e-3)
    assert float(printed) == current_result("calibrated_model", partition).metrics["threshold.pair"]


def test_a_second_experiment_replaces_nothing(finished, tmp_path):
    before = current_result("report", finished.key)
    vericam(*finished.command, "--seed", 1, "--scenario", "cross-device", "--out", tmp_path)
    assert {key[0] for key in scores_in(tmp_path)} == {"cross-device"}
    assert current_result("report", finished.key) == before
    with Store.current().client() as client:
        assert len(client.search_model_versions("name = 'vericam-streets-grid'")) == 2
        champion = client.get_model_version_by_alias("vericam-streets-grid", "champion")
    assert champion.tags["experiment"] == finished.key


def test_another_folder_of_the_same_name_gets_a_model_of_its_own(finished, presets, tmp_path):
    generate_dataset(other := tmp_path / "streets", [4] * 6, seed=2)
    champion = find_version(Store.current(), uri := "models:/vericam-streets-grid@champion")
    options = ["--preset", presets["grid"], "--min-images", 2, "--scenario", "cross-device"]
    printed = vericam("run", other, *options, "--out", tmp_path / "out")
    (name,) = re.findall(r"registered as models:/(vericam-streets-grid-\w+)/1", printed)
    assert find_version(Store.current(), f"models:/{name}@champion").tags["dataset"] == str(other)
    assert find_version(Store.current(), uri) == champion


def test_the_two_stage_row_is_what_discover_finds_with_the_model(finished, streets, tmp_path):
    reported = pl.read_csv(finished.out / "cross-device" / "cameras.csv").sort("image")
    for image in reported["image"]:
        (tmp_path / image).parent.mkdir(exist_ok=True)
        shutil.copyfile(streets / image, tmp_path / image)
    model = current_result("calibrated_model", f"{finished.key}|cross-device")
    found = discover(tmp_path, model=model.file("checkpoint.safetensors")).cameras
    assert renumber(found["camera"]).tolist() == renumber(reported["camera"]).tolist()
    assert found["confidence"].to_list() == pytest.approx(reported["confidence"].to_list())


@pytest.mark.filterwarnings("error:.*Add type hints")
def test_the_registered_model_takes_paths_pictures_and_arrays(finished, tmp_path):
    paths = [frame.path for frame in put_frames(tmp_path, 2)]
    with Store.current().client():
        model = mlflow.pyfunc.load_model("models:/vericam-streets-grid@champion")
    vectors, pictures = model.predict(list(map(str, paths))), list(map(Image.open, paths))
    for given in (pictures, list(map(np.asarray, pictures))):
        assert (np.sum(model.predict(given) * vectors, axis=1) > 0.99).all()
    for given in (pictures[0], np.asarray(pictures[0]), np.stack(pictures[:1])):
        assert (model.predict(given) @ vectors[0]).item() > 0.99
