import json
import re
import signal
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from vericam_assets_tests.support import TINY_READER, draw_streets, put_image, vericam, wait_for

pytestmark = pytest.mark.system
MANUAL = Path(__file__).parents[2] / "docs" / "pipeline.md"


class Reader:
    """Follows the manual's steps, and clicks nothing but its bold words, in their order."""

    def __init__(self, page, servers):
        steps = MANUAL.read_text().partition("## Working from the UI")[2].partition("\n## ")[0]
        self.page, self.words = page, iter(re.findall(r"\*\*(.+?)\*\*", steps))
        page.goto(servers.dagster)

    def next(self, role, whole=False):
        name = next(self.words)
        name = re.compile(f"^{name}$" if whole else rf"\b{name}\b")
        return self.page.get_by_role(role, name=name).first

    def add(self, job, op, settings):
        page = self.page
        self.next("link").click()
        page.get_by_role("link", name=job).first.click()
        self.next("tab").click()
        page.get_by_text("/path/to/").first.click()
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(json.dumps({"ops": {op: {"config": settings}}}))
        # The editor hands its text over after a pause.
        page.wait_for_timeout(3000)
        self.next("button").click()
        page.get_by_text("Added the partition").wait_for()

    def show_group(self):
        self.lineage.click()
        self.page.locator(".CodeMirror").click()
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.type(f"group:{self.group}")
        self.page.wait_for_timeout(1000)
        self.page.keyboard.press("Enter")
        self.page.wait_for_url(f"**{self.group}*/")

    def materialise(self, group, confirming=False):
        page, self.group, self.lineage = self.page, group, self.next("link")
        self.show_group()
        button, every_partition = self.next("button"), self.next("button", whole=True)

        def dialog_is_open():
            # A click is lost while the graph is still being laid out.
            page.wait_for_timeout(3000)
            if confirming and (confirm := page.get_by_role("button", name="Confirm")).is_visible():
                return confirm.click()
            return every_partition.is_visible() or button.click()

        wait_for(dialog_is_open, "the partition dialog")
        every_partition.click()
        self.next("button").click()
        self.catalog = self.next("link")
        assert not list(self.words)

    def open_report(self, asset, home):
        wait_for(lambda: list(home.glob(f"*/*/{asset}.json")), "the report", seconds=900)
        self.show_group()
        self.page.get_by_text(asset, exact=True).first.click()
        self.catalog.click()
        with self.page.context.expect_page() as opened:
            self.page.get_by_role("row", name="open_report").get_by_role(
                "link", name="http"
            ).click()
        return opened.value


def test_the_graph_materialises_from_the_ui_and_its_report_opens(
    page, servers, streets, presets, fresh_home
):
    settings = {"dataset": str(streets), "preset": str(presets["grid"])}
    (reader := Reader(page, servers)).add("add_experiment", "register_experiment", settings)
    reader.materialise("benchmark")
    report = reader.open_report("report", fresh_home)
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


def test_discovery_materialises_from_the_ui(page, servers, tmp_path, fresh_home):
    draw_streets(streets := tmp_path / "streets", [2] * 70)
    (reader := Reader(page, servers)).add(
        "add_collection", "register_collection", {"dataset": str(streets)}
    )
    reader.materialise("discovery")
    gallery = reader.open_report("camera_gallery", fresh_home)
    gallery.get_by_role("link", name=re.compile("^61")).first.click()
    expect(gallery.locator("#cam-0061 img").first).to_be_visible()
    gallery.get_by_role("link", name="Back to the summary").click()
    with gallery.expect_download() as table:
        gallery.get_by_role("link", name="cameras.csv").click()
    assert len(table.value.path().read_text().splitlines()) == 141
    split = reader.open_report("fair_split", fresh_home)
    split.get_by_text("Estimated leak into test").wait_for()


def test_the_plate_study_materialises_from_the_ui(page, servers, tmp_path, fresh_home):
    """Without cameras, so that most readers have nothing to do."""
    for n in range(30):
        put_image(tmp_path / "crops" / f"{n}.png", n)
    rows = [f"{n}.png,AB{n}" for n in range(30)]
    (tmp_path / "crops" / "labels.csv").write_text("\n".join(["image,text", *rows]))
    (tiny := tmp_path / "tiny.toml").write_text(TINY_READER)
    settings = {"dataset": str(tmp_path / "crops"), "reader": str(tiny)}
    (reader := Reader(page, servers)).add("add_plate_study", "register_plate_study", settings)
    reader.materialise("plates", confirming=True)
    report = reader.open_report("plate_report", fresh_home)
    for start in ("scratch", "pretrained"):
        report.get_by_role("heading", name=f"By-text, {start}").wait_for()


def follow_link(page, servers):
    page.goto(f"{servers.dagster}/assets/current_results")
    page.wait_for_timeout(5000)
    if (link := page.get_by_role("link", name="report.html").first).is_visible():
        with page.context.expect_page():
            link.click()


def test_a_watch_is_added_from_the_ui_and_kept_current(page, servers, feed):
    settings = {"images": str(feed.images), "out": str(feed.out), "settle": 1}
    Reader(page, servers).add("add_watch", "register_watch", settings)
    feed.deliver(range(5), 3)
    wait_for(lambda: feed.column() and feed.is_right(), "the results")
    wait_for(lambda: len(page.context.pages) > 1 or follow_link(page, servers), "the link")
    page = page.context.pages[-1]
    page.get_by_role("link", name="The split").click()
    page.get_by_text("Estimated leak into test").wait_for()
    page.goto(f"{servers.dagster}/assets/current_results?view=checks")
    page.get_by_text("no_camera_across_partitions").first.wait_for()
