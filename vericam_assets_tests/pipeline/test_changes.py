"""Datasets that change, and runs that fail."""

import json

import dagster as dg
import polars as pl
import pytest
from dagster._core.test_utils import create_test_daemon_workspace_context
from dagster._core.workspace.load_target import ModuleTarget
from dagster_graphql.test.utils import execute_dagster_graphql

from vericam_assets.definitions import defs
from vericam_assets.pipeline.runtime.instance import open_instance
from vericam_assets.workflow import benchmark
from vericam_assets.workflow.experiments import Experiment
from vericam_assets.workflow.partition_settings import join_key
from vericam_assets.workflow.results import current_result
from vericam_assets_tests.support import put_image, snapshot, vericam


class Study:
    """A cross-device experiment on a dataset that the test may change."""

    def __init__(self, root, preset, out):
        self.root, self.preset, self.out = root, preset, out
        self.key = Experiment(str(root), str(preset)).key
        self.partition = join_key(self.key, "cross-device")

    def run(self, **expect):
        options = ["--preset", self.preset, "--scenario", "cross-device", "--out", self.out]
        return vericam("run", self.root, *options, **expect)

    def splits(self):
        return pl.read_parquet(self.out / "cross-device" / "splits.parquet")

    def add_image(self, split):
        camera = self.splits().filter(split=split)["camera"][0]
        path = self.root / "annotations_v2.json"
        path.write_text(
            json.dumps(json.loads(path.read_text()) | {f"{split}.png": {"cam": camera}})
        )
        put_image(self.root / "images" / f"{split}.png", len(split))

    def materialise(self, job, partition, **options):
        with open_instance() as instance:
            job = defs.resolve_job_def(job)
            return job.execute_in_process(instance=instance, partition_key=partition, **options)

    def observe(self):
        with open_instance() as instance:
            defs.resolve_implicit_global_asset_job_def().execute_in_process(
                instance=instance,
                asset_selection=[dg.AssetKey("source_dataset")],
                partition_key=self.key,
            )


@pytest.fixture
def study(own_streets, presets, tmp_path, fresh_home):
    study = Study(own_streets, presets["grid"], tmp_path / "out")
    study.run()
    return study


def test_a_changed_dataset_shows_as_stale_until_the_next_run(study):
    target = ModuleTarget("vericam_assets.definitions", None, None, "vericam")
    query = """query($key: AssetKeyInput!, $partition: String) {
        assetNodeOrError(assetKey: $key) { ... on AssetNode { staleStatus(partition: $partition) } }
    }"""
    with open_instance() as instance, create_test_daemon_workspace_context(target, instance) as ui:

        def statuses():
            """What the UI asks of each materialised asset."""
            found = set()
            for spec in defs.resolve_all_asset_specs():
                if spec.deps and spec.group_name == "benchmark":
                    by_scenario = isinstance(spec.partitions_def, dg.MultiPartitionsDefinition)
                    partition = study.partition if by_scenario else study.key
                    variables = {"key": {"path": spec.key.path}, "partition": str(partition)}
                    answer = execute_dagster_graphql(ui.create_request_context(), query, variables)
                    found.add(answer.data["assetNodeOrError"]["staleStatus"])
            return found

        next((study.root / "images").iterdir()).touch()
        study.observe()
        assert statuses() == {"FRESH"}
        study.add_image("train")
        study.observe()
        assert statuses() == {"STALE"}
        study.run()
        assert statuses() == {"FRESH"}


def test_new_images_extend_the_split_and_retrain_only_if_they_train(study):
    splits, checkpoint = study.splits(), current_result("checkpoint", study.partition)
    study.add_image("test")
    assert "Training" not in study.run()
    assert current_result("checkpoint", study.partition).version == checkpoint.version
    study.add_image("train")
    assert "Training" in study.run()
    added = {row[0::2] for row in study.splits().rows()} - {row[0::2] for row in splits.rows()}
    assert added == {("images/test.png", "test"), ("images/train.png", "train")}


def test_a_failed_run_leaves_earlier_results_whole_and_unmixed(study, monkeypatch):
    published, report = snapshot(study.out), current_result("report", study.key)
    study.add_image("train")

    def full_disk(job, target, *_):
        target.write_text("half")
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(benchmark, "train", full_disk)
        assert "No space left on device" in study.run(fails=True)
    assert snapshot(study.out) == published
    assert current_result("report", study.key) == report
    with pytest.raises(dg.Failure, match="splits and cross-device/checkpoint rest on different"):
        study.materialise(
            "run_scenario", study.partition, asset_selection=[dg.AssetKey("embeddings")]
        )
    study.run()
    assert snapshot(study.out) != published


@pytest.mark.parametrize("check", ["no_image_in_two_partitions", "no_camera_in_two_partitions"])
def test_a_leaking_split_blocks_training(study, monkeypatch, check):
    honest = current_result("splits", study.partition).table("splits")
    new_column = "camera" if "image" in check else "content"
    leak = (
        honest.filter(split="train")
        .head(1)
        .with_columns(pl.lit("x").alias(new_column), split=pl.lit("test"))
    )
    monkeypatch.setattr(benchmark, "seeded_split", lambda *_: pl.concat([honest, leak]))
    result = study.materialise("run_scenario", study.partition, raise_on_error=False)
    assert [e.check_name for e in result.get_asset_check_evaluations() if not e.passed] == [check]
    assert [event.asset_key.path for event in result.get_asset_materialization_events()] == [
        ["splits"]
    ]


def test_an_edited_preset_is_recalibrated_without_training(own_streets, presets, tmp_path):
    (preset := tmp_path / "mine.toml").write_text(presets["grid"].read_text())
    study = Study(own_streets, preset, tmp_path / "out")
    study.run()
    preset.write_text(
        preset.read_text() + '[thresholds]\nresolution = 1.0\n[clustering]\nmethod = "leiden"\n'
    )
    assert "Training" not in study.run()
    found = pl.read_csv(study.out / "cross-device" / "cameras.csv")
    assert found["camera"].n_unique() == found.height
