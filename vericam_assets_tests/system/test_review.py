import re
import subprocess

import pytest
from playwright.sync_api import expect

from vericam_assets import split
from vericam_assets_tests.outputs.agreement import assert_one_result
from vericam_assets_tests.support import VERICAM

pytestmark = pytest.mark.system
HOSTILE = '"><img src=x onerror=alert(1)>'


@pytest.fixture
def server(feed):
    name, *_ = feed.deliver(range(8), 6)
    (feed.images / name).rename(feed.images / f"{HOSTILE}.jpg")
    split(feed.images, export=["yolo"], out=feed.out)
    with subprocess.Popen(
        [*VERICAM, "review", feed.out], stdout=subprocess.PIPE, text=True
    ) as process:
        process.stdout.readline()
        yield process, re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
        process.kill()


def test_a_user_answers_undoes_moves_reloads_and_splits_again(page, feed, server):
    (process, address), events, requests = server, [], []
    for kind in ("dialog", "console", "pageerror"):
        page.on(kind, lambda event: events.append(event))
    page.on("request", lambda request: requests.append(request.url))
    counts, message = page.locator("#counts"), page.locator("#message")
    page.goto(address)
    expect(page.get_by_role("heading", name="One camera or two?")).to_be_visible()
    expect(page.locator(".side img")).to_have_count(12)
    page.wait_for_function(
        "() => [...document.querySelectorAll('.side img')].every(i => i.naturalWidth)"
    )

    page.keyboard.press("2")
    expect(message).to_contain_text("apart")
    asked = page.locator(".side h3 a").all_inner_texts()
    page.keyboard.press("1")
    expect(counts).to_contain_text("1 camera in two partitions. 48 images, 7 cameras")
    page.keyboard.press("u")
    expect(message).to_contain_text("Undone: merged")
    assert page.locator(".side h3 a").all_inner_texts() == asked
    page.get_by_role("button", name="One camera").click()
    expect(counts).to_contain_text("7 cameras")

    page.keyboard.press("/")
    page.keyboard.type("ONERROR\n")
    expect(page.locator(".tile")).to_have_count(1)
    expect(page.locator(".tile")).to_contain_text(HOSTILE)
    page.locator(".tile a").click()
    expect(page.get_by_placeholder("New name")).to_be_visible()
    tiles = page.locator(".tile").count()
    page.locator(".tile").nth(1).click()
    page.locator(".tile").nth(3).click(modifiers=["Shift"])
    moved = page.locator(".tile:has(:checked) img").evaluate_all("all => all.map(i => i.alt)")
    page.get_by_role("button", name="Move to a new camera").click()
    expect(page.locator(".tile")).to_have_count(tiles - 3)
    expect(message).to_contain_text("moved 3")
    page.get_by_placeholder("New name").fill(HOSTILE)
    page.keyboard.press("Enter")
    expect(page.locator("h2")).to_have_text(HOSTILE)

    page.reload()
    expect(page.locator("h2")).to_have_text(HOSTILE)
    expect(counts).to_contain_text("8 cameras. 6 changes stored")
    page.get_by_role("button", name="Re-split and export").click()
    expect(message).to_contain_text("Written to", timeout=60_000)
    expect(counts).to_have_text("48 images, 8 cameras.")
    cameras = feed.column(folder=".")
    assert [cameras[image] for image in moved] == ["cam-0009"] * 3
    assert HOSTILE in cameras.values()
    assert_one_result(feed.out, feed.images)

    page.keyboard.press("u")
    expect(message).to_contain_text("Undone: renamed")
    page.get_by_role("link", name="Questions").click()
    expect(page.locator(".side")).to_have_count(2)
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert [event.text for event in events] == []
    assert all(url.startswith(address) for url in requests)
    process.terminate()
    assert ("Wrote your corrections" in process.stdout.read(), process.wait()) == (True, 0)
    assert HOSTILE not in feed.column(folder=".").values()
