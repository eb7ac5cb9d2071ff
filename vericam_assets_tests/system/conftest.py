import shutil
import signal
import subprocess
from dataclasses import dataclass

import pytest
from playwright.sync_api import sync_playwright

from vericam_assets_tests.support import VERICAM, free_port, wait_for

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def page():
    """A Chromium page that can reach only this machine."""
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (chromium := next(filter(None, map(shutil.which, names)), None)):
        pytest.fail("The browser tests need Chromium on PATH.")
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=[*_QUIET, only_loopback]
        )
        context = browser.new_context(viewport={"width": 1600, "height": 1000})
        context.set_default_timeout(120_000)
        yield context.new_page()
        browser.close()


@dataclass(frozen=True)
class Servers:
    process: subprocess.Popen
    dagster: str
    mlflow: str


@pytest.fixture
def servers(fresh_home, tmp_path, monkeypatch):
    """`vericam ui`, on free ports."""
    ports = free_port(), free_port()
    monkeypatch.setenv("VERICAM_DAGSTER_PORT", str(ports[0]))
    monkeypatch.setenv("VERICAM_MLFLOW_PORT", str(ports[1]))
    monkeypatch.setenv("VERICAM_REPORT_PORT", str(free_port()))
    with (output := tmp_path / "ui.txt").open("w") as file:
        process = subprocess.Popen([*VERICAM, "ui"], stdout=file, stderr=file, cwd=tmp_path)
    try:
        wait_for(lambda: "Ctrl-C" in output.read_text() or process.poll() is not None, "the UIs")
        assert process.poll() is None, output.read_text()
        yield Servers(process, *(f"http://127.0.0.1:{port}" for port in ports))
    finally:
        process.send_signal(signal.SIGINT)
        process.wait(120)
