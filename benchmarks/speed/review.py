"""The review page in Chromium, on 1,000 and on 100,000 generated images, 50 to a camera."""

import io
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.measuring import row, seconds, table
from vericam_assets import split
from vericam_assets.core.home import environment
from vericam_assets.synthetic.scenes import Street

COUNTS, EACH, ROUNDS = (1_000, 100_000), 50, 15
_SHOWN = """() => document.images.length > 1
    && [...document.querySelectorAll('main img')].slice(0, 12).every(i => i.complete)"""
_FIGURED = "() => document.querySelector('.leak') && !document.body.classList.contains('stale')"


def write_frames(folder: Path, count: int) -> None:
    """A camera has two pictures, in files that differ in their last bytes."""
    for camera in range(count // EACH):
        street = Street(rng := np.random.default_rng(camera))
        (own := folder / str(camera)).mkdir(parents=True)
        for time in ("afternoon", "evening"):
            frame = street.photograph(time, False, rng)[0].resize((320, 180))
            frame.save(buffer := io.BytesIO(), "JPEG")
            for number in range(EACH // 2):
                (own / f"{time}-{number}.jpg").write_bytes(buffer.getvalue() + bytes([number]))


def wait(page: Page, condition: str) -> None:
    page.wait_for_function(condition, polling=5)


def opened(page: Page, address: str) -> None:
    page.goto(address)
    wait(page, _SHOWN)
    wait(page, _FIGURED)


def shown_anew(page: Page, act: Callable[[], object]) -> None:
    page.evaluate("window.before = document.querySelector('main').firstChild")
    act()
    wait(page, "() => window.before != document.querySelector('main').firstChild")
    wait(page, _SHOWN)


def one_round(page: Page, address: str) -> dict[str, float]:
    def go(place: str) -> float:
        return seconds(lambda: shown_anew(page, lambda: page.goto(f"{address}#{place}")))

    page.goto("about:blank")
    times = {"Open the page": seconds(partial(opened, page, address))}
    for key, name in (("2", "two"), ("1", "one")):
        answer = partial(shown_anew, page, partial(page.keyboard.press, key))
        times[f"Answer {name!r}, and see the next question"] = (took := seconds(answer))
        times[f"Answer {name!r}, and see the new figure"] = took + seconds(
            partial(wait, page, _FIGURED)
        )
    times["Undo"] = seconds(partial(shown_anew, page, partial(page.keyboard.press, "u")))
    wait(page, _FIGURED)
    times["Open a camera"] = go("view=camera&name=cam-0002")
    times["Search"] = go("view=search&text=evening-1")
    return times


def main() -> None:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(environment(VERICAM_HOME=str(scratch / "home")))
        addresses, starts = [], []
        for count in COUNTS:
            write_frames(folder := scratch / str(count), count)
            split(folder, balance="none", out=(out := scratch / f"out-{count}"))
            words = [sys.executable, "-m", "vericam_assets.cli", "review", str(out)]
            server = stack.enter_context(subprocess.Popen(words, stdout=subprocess.PIPE, text=True))
            stack.callback(server.kill)
            assert server.stdout
            starts.append(seconds(server.stdout.readline))
            addresses += re.findall(r"http\S+", server.stdout.readline())
        browser = stack.enter_context(sync_playwright()).chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        pages = [browser.new_page(viewport={"width": 1440, "height": 900}) for _ in COUNTS]
        rounds = [list(map(one_round, pages, addresses)) for _ in range(ROUNDS)]
    table("Milliseconds", *(f"{count:,} images" for count in COUNTS), "Ratio")
    medians = {
        task: [statistics.median(each[size][task] for each in rounds) for size in (0, 1)]
        for task in rounds[0][0]
    }
    for task, (small, large) in {"Start the command": starts, **medians}.items():
        row(task, f"{1000 * small:,.0f}", f"{1000 * large:,.0f}", large / small)


if __name__ == "__main__":
    main()
