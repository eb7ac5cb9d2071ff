import json
import re
import signal

import psutil
import pytest
from playwright.sync_api import expect

from vericam_assets_tests.support import TINY_READER, put_image, vericam, wait_for

pytestmark = pytest.mark.system
LOCATION = "locations/vericam_assets.definitions"


def launch_job(page, servers, job, op, settings):
    page.goto(f"{servers.dagster}/{LOCATION}/jobs/{job}/playground")
    page.get_by_text("/path/to/").first.click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(json.dumps({"ops": {op: {"config": settings}}}))
    # The editor hands its text over after a pause.
    page.wait_for_timeout(3000)
    page.get_by_role("button", name="Launch Run").click()
    page.get_by_text("Added the partition").wait_for()


def materialise_group(page, servers, group, confirming=False):
    page.goto(f"{servers.dagster}/{LOCATION}/asset-groups/{group}")
    button = page.get_by_role("button", name=re.compile(r"Materialize all \(\d+\)"))
    every_partition = page.get_by_role("button", name="All", exact=True)

    def dialog_is_open():
        # A click is lost while the graph is still being laid out.
        page.wait_for_timeout(3000)
        if confirming and (confirm := page.get_by_role("button", name="Confirm")).is_visible():
            return confirm.click()
        return every_partition.is_visible() or button.click()

    wait_for(dialog_is_open, "the partition dialog")
    every_partition.click()
    page.get_by_role("button", name=re.compile("^Launch")).click()


def open_report(page, servers, asset, fresh_home):
    wait_for(lambda: list(fresh_home.glob(f"*/*/{asset}.json")), "the report", seconds=900)
    page.goto(f"{servers.dagster}/assets/{asset}")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="artifacts/report.html").first.click()
    assert opened.value.url.startswith(servers.mlflow)
    return opened.value.frame_locator("iframe")


def test_the_graph_materialises_from_the_ui_and_its_report_opens(
    page, servers, streets, presets, fresh_home
):
    settings = {"dataset": str(streets), "preset": str(presets["grid"])}
    launch_job(page, servers, "add_experiment", "register_experiment", settings)
    materialise_group(page, servers, "benchmark")
    report = open_report(page, servers, "report", fresh_home)
    report.get_by_text("Table V: Leiden").wait_for()
    for scenario in ("Cross-device", "Intra-device"):
        expect(report.get_by_role("heading", name=f"{scenario} in detail")).to_be_visible()
    widths = report.locator("img").evaluate_all("all => all.map(image => image.naturalWidth)")
    assert len(widths) >= 7
    assert all(widths)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "terminate"])
def test_the_servers_stay_on_loopback_and_stop_cleanly(servers, tmp_path, stop):
    family = psutil.Process(servers.process.pid).children(recursive=True)
    listening = {
        connection.laddr
        for connection in psutil.net_connections()
        if connection.status == "LISTEN" and connection.pid in {child.pid for child in family}
    }
    assert {servers.dagster, servers.mlflow} <= {f"http://{ip}:{port}" for ip, port in listening}
    assert {ip for ip, _ in listening} <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "VERICAM_DAGSTER_PORT" in vericam("ui", fails=True)
    servers.process.send_signal(stop)
    assert servers.process.wait(120) == 0
    _, alive = psutil.wait_procs(family, timeout=20)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
    assert "Traceback" not in (tmp_path / "ui.txt").read_text()


def test_discovery_materialises_from_the_ui(page, servers, streets, fresh_home):
    launch_job(page, servers, "add_collection", "register_collection", {"dataset": str(streets)})
    materialise_group(page, servers, "discovery")
    gallery = open_report(page, servers, "camera_gallery", fresh_home)
    gallery.get_by_text("Cameras, largest first").wait_for()
    split = open_report(page, servers, "fair_split", fresh_home)
    split.get_by_text("Estimated leak into test").wait_for()


def test_the_plate_study_materialises_from_the_ui(page, servers, tmp_path, fresh_home):
    """Without cameras, so that most readers have nothing to do."""
    for n in range(30):
        put_image(tmp_path / "crops" / f"{n}.png", n)
    rows = [f"{n}.png,AB{n}" for n in range(30)]
    (tmp_path / "crops" / "labels.csv").write_text("\n".join(["image,text", *rows]))
    (reader := tmp_path / "tiny.toml").write_text(TINY_READER)
    settings = {"dataset": str(tmp_path / "crops"), "reader": str(reader)}
    launch_job(page, servers, "add_plate_study", "register_plate_study", settings)
    materialise_group(page, servers, "plates", confirming=True)
    report = open_report(page, servers, "plate_report", fresh_home)
    for start in ("scratch", "pretrained"):
        report.get_by_role("heading", name=f"By-text, {start}").wait_for()


def test_a_watch_is_added_from_the_ui_and_kept_current(page, servers, feed):
    settings = {"images": str(feed.images), "out": str(feed.out), "settle": 1}
    launch_job(page, servers, "add_watch", "register_watch", settings)
    feed.deliver(range(5), 3)
    wait_for(lambda: feed.column() and feed.is_right(), "the results")
    page.goto((feed.out / "current" / "report.html").as_uri())
    page.get_by_role("link", name="The split").click()
    page.get_by_text("Estimated leak into test").wait_for()
    page.goto(f"{servers.dagster}/assets/current_results?view=checks")
    page.get_by_text("no_camera_across_partitions").first.wait_for()
