from dataclasses import replace

import polars as pl
import pytest
from playwright.sync_api import expect

from vericam_assets import discover
from vericam_assets.core.files import content_digest
from vericam_assets.reports.gallery import CAMERAS_PER_PAGE, write_discovery
from vericam_assets_tests.support import draw_streets, encoded, made_up_result, picture

pytestmark = pytest.mark.system


def pictures_load(page):
    return page.locator("img").evaluate_all("all => all.length && all.every(i => i.naturalWidth)")


def test_the_gallery_shows_cameras_and_runs_no_file_name(page, tmp_path):
    root, hostile = tmp_path / "<i>images", '"><img src=x onerror=alert(1)>'
    (root / next(iter(draw_streets(root, [1, 4, 4])))).rename(root / f"{hostile}.jpg")
    (root / f"{hostile}.png").touch()
    discover(root, out=tmp_path / "out")
    events = []
    for kind in ("dialog", "console", "pageerror"):
        page.on(kind, lambda event: events.append(event))
    page.goto((tmp_path / "out" / "report.html").as_uri())
    expect(page.locator("h1")).to_have_text("Cameras in <i>images")
    expect(page.locator(".camera")).to_have_count(3)
    expect(page.get_by_text(f"{hostile}.png")).to_be_visible()
    expect(page.locator("#cam-0003 img")).to_have_attribute("alt", f"{hostile}.jpg")
    assert pictures_load(page)
    assert events == []
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_thousands_of_cameras_open_a_page_at_a_time(page, tmp_path):
    discovery, contents = made_up_result([1] * 3000, tmp_path, links=[(0, 2999, 0.5)]), {}
    for seed, image in enumerate(discovery.catalogue["image"]):
        (tmp_path / image).parent.mkdir()
        (tmp_path / image).write_bytes(data := encoded(picture(seed), "JPEG"))
        contents[image] = content_digest(data)
    real = pl.col("content").replace_strict(contents)
    discovery = replace(
        discovery,
        catalogue=discovery.catalogue.with_columns(real),
        found=discovery.found.with_columns(real),
    )
    write_discovery(discovery, out := tmp_path / "out")
    assert max(path.stat().st_size for path in out.rglob("*.html")) < 1_000_000
    page.goto((out / "report.html").as_uri())
    expect(page.locator(".camera")).to_have_count(CAMERAS_PER_PAGE)
    expect(page.get_by_text("cam-0001 and cam-3000")).to_be_visible()
    page.get_by_role("link", name="2941").first.click()
    expect(page.locator("#cam-3000")).to_be_visible()
    assert pictures_load(page)
    page.get_by_role("link", name="Back to the summary").click()
    expect(page.get_by_role("heading", name="Skipped")).to_be_visible()
