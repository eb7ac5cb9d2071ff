"""Our definitions among a user's own, and what the UI shows of them."""

import os

import dagster as dg
import polars as pl
import pytest
from starlette.testclient import TestClient

from vericam_assets import build_definitions
from vericam_assets.definitions import defs
from vericam_assets.pipeline.runtime.failures import QUIET
from vericam_assets.pipeline.runtime.report_server import app
from vericam_assets.pipeline.scope import in_config_words
from vericam_assets.watching.watches import watch_keys
from vericam_assets.workflow.results import Result, current_result
from vericam_assets_tests.support import put_image, vericam


def add(definitions, instance, job, op, **config):
    settings = QUIET | {"ops": {op: {"config": config}}}
    job = definitions.resolve_job_def(job)
    return job.execute_in_process(settings, instance, raise_on_error=False)


def test_our_assets_merge_with_a_users_own_and_both_materialise(streets, presets, tmp_path):
    @dg.asset
    def report() -> str:
        return "theirs"

    @dg.asset(
        ins={"kept": dg.AssetIn(["cams", "filtered_metadata"])},
        partitions_def=dg.DynamicPartitionsDefinition(name="cams_experiment"),
    )
    def camera_count(kept: Result) -> int:
        return kept.table()["camera"].n_unique()

    own = dg.Definitions(
        assets=[report, camera_count],
        jobs=[dg.define_asset_job("split", [report])],
        resources={"io_manager": dg.FilesystemIOManager(base_dir=str(tmp_path)), "compute": 1},
        executor=dg.multiprocess_executor,
    )
    store, before = f"sqlite:///{tmp_path}/tracked.db", dict(os.environ)
    ours = build_definitions(key_prefix="cams", home=tmp_path / "state", mlflow_uri=store)
    dg.Definitions.validate_loadable(merged := dg.Definitions.merge(own, ours))
    instance, settings = dg.DagsterInstance.ephemeral(), {"preset": str(presets["grid"])}
    job, op = "cams_add_experiment", "cams_register_experiment"
    assert add(merged, instance, job, op, dataset=str(streets), **settings).success
    (key,) = instance.get_dynamic_partitions("cams_experiment")
    for job, partition in (
        ("split", None),
        ("cams_prepare_dataset", key),
        ("cams_run_scenario", f"{key}|intra-device"),
        ("cams_write_report", key),
    ):
        merged.resolve_job_def(job).execute_in_process(QUIET, instance, partition)
    counted = merged.resolve_implicit_global_asset_job_def().execute_in_process(
        QUIET, instance, key, asset_selection=[camera_count.key]
    )
    assert counted.asset_value("camera_count") == 10
    assert merged.load_asset_value("report") == "theirs"
    assert len(list(tmp_path.glob("state/assets/report/*/report.html"))) == 1
    assert (tmp_path / "tracked.db").exists()
    assert not (tmp_path / "state" / "mlflow" / "mlflow.db").exists()
    for name in ("VERICAM_HOME", "MLFLOW_TRACKING_URI"):
        assert os.environ.get(name) == before.get(name)


def test_they_merge_without_a_prefix_and_twice_with_two():
    own = dg.Definitions(resources={"io_manager": dg.InMemoryIOManager(), "home": 1})
    sets = [build_definitions(prefix) for prefix in (None, "a", ["b", "c"])]
    dg.Definitions.validate_loadable(dg.Definitions.merge(own, *sets))


@pytest.mark.parametrize(
    ("dataset", "sentence"), [("/no/such/folder", "/no/such/folder"), ("", "Name ")]
)
def test_a_mistake_fails_with_our_sentence_alone(dataset, sentence):
    instance = dg.DagsterInstance.ephemeral()
    run = add(defs, instance, "add_collection", "register_collection", dataset=dataset)
    error = run.failure_data_for_node("register_collection").error
    assert (error.cls_name, error.cause, error.context) == ("Failure", None, None)
    assert sentence in error.message
    assert not instance.get_dynamic_partitions("collection")


def test_messages_name_settings_and_commands_keep_their_flags():
    said = "Lower --min-images in a--b, or try `vericam run --seed 1`. Then: vericam watch --out x"
    assert in_config_words(said) == said.replace("--min-images", "`min_images`")


def test_a_dataset_too_small_for_one_scenario_reports_the_other(presets, tmp_path):
    for n in range(45):
        put_image(tmp_path / "three" / f"camera{n % 3}" / f"{n}.png", n)
    instance = dg.DagsterInstance.ephemeral()
    settings = {"dataset": str(tmp_path / "three"), "preset": str(presets["grid"])}
    assert add(defs, instance, "add_experiment", "register_experiment", **settings).success
    (key,) = instance.get_dynamic_partitions("experiment")
    scenarios = [("run_scenario", f"{key}|{name}-device") for name in ("cross", "intra")]
    for job, partition in (("prepare_dataset", key), *scenarios, ("write_report", key)):
        defs.resolve_job_def(job).execute_in_process(QUIET, instance, partition)
    report = current_result("report", key)
    assert "There is no cross-device result" in report.file("report.html").read_text()
    assert set(pl.read_csv(report.file("metrics.csv"))["scenario"]) == {"intra-device"}


def test_a_split_shows_its_own_table_and_its_links_open(streets):
    instance = dg.DagsterInstance.ephemeral()
    settings = {"dataset": str(streets), "model": "built-in"}
    assert add(defs, instance, "add_collection", "register_collection", **settings).success
    (key,) = instance.get_dynamic_partitions("collection")
    job = defs.resolve_job_def("split")
    options = job.partitioned_config.get_run_config_for_partition_key(key)["ops"]["fair_split"][
        "config"
    ]
    assert set(options) == {"ratios", "folds", "seed", "labels", "balance", "keep_together", "wait"}
    run = job.execute_in_process(instance=instance, partition_key=key)
    shown = run.asset_materializations_for_node("fair_split")[0].metadata
    assert "split" in [column.name for column in shown["dagster/column_schema"].schema.columns]
    sizes = [shown[f"{part}/images"].value for part in ("train", "val", "test")]
    assert (sum(sizes), shown["ratios"].value) == (shown["dagster/row_count"].value, "60/20/20")
    browser = TestClient(app)
    assert "Estimated leak into test" in browser.get(shown["open_report"].url).text
    assert browser.get(shown["table/splits"].url).text.startswith("image,")
    assert browser.get(shown["open_report"].url, headers={"Host": "a.example"}).status_code == 400
    assert browser.get("http://127.0.0.1/assets/%2e%2e/mlflow/mlflow.db").status_code == 404


def test_a_watchs_report_is_served(feed):
    feed.deliver(range(5), 3)
    vericam("watch", feed.images, "--out", feed.out, "--settle", 0)
    vericam("update")
    (key,) = watch_keys()
    page = TestClient(app).get(f"http://127.0.0.1/watches/{key}/report.html")
    assert page.content == (feed.out / "current" / "report.html").read_bytes()
    assert TestClient(app).get("http://127.0.0.1/watches/other/report.html").status_code == 404
