"""The review's server, without a browser."""

import io
import re

import polars as pl
import pytest
from fastapi.testclient import TestClient
from PIL import Image

from vericam_assets import correct, discover, split
from vericam_assets.ledger.folders import read_earlier
from vericam_assets.review.server import TOKEN, build_app
from vericam_assets.review.session import Session
from vericam_assets.watching.registration import register
from vericam_assets.watching.update import update_watch
from vericam_assets.workflow.correcting import Results
from vericam_assets_tests.outputs.agreement import assert_one_result
from vericam_assets_tests.support import snapshot, vericam


class Page:
    def __init__(self, out):
        self.session = Session(Results.named(str(out)))
        self.client = TestClient(build_app(self.session), base_url="http://127.0.0.1:1234")
        self.token = re.search(r'"token" content="(.+)"', self.client.get("/").text)[1]

    def get(self, path, **query):
        return self.client.get(f"/api/{path}", params=query).json()

    def post(self, path, status=200, **body):
        response = self.client.post(f"/api/{path}", json=body, headers={TOKEN: self.token})
        assert response.status_code == status, response.text
        return response.json()

    def answer(self, one):
        """Returns an image of each side."""
        first, second = (side["frames"][0] for side in self.get("questions")[0]["sides"])
        self.post("answer", first=first["content"], second=second["content"], one=one)
        return first["image"], second["image"]


@pytest.fixture
def page(feed):
    feed.deliver(range(8), 4)
    split(feed.images, export=["yolo"], out=feed.out)
    return Page(feed.out)


def hidden(page):
    return sum(leak["estimate"] for leak in page.get("state")["leaks"])


def test_each_pair_is_asked_once_and_the_figure_falls(page):
    asked, figures = [], [hidden(page)]
    assert page.get("questions")[0]["at_stake"] == 4
    while page.get("questions"):
        asked.append(frozenset(side["camera"] for side in page.get("questions")[0]["sides"]))
        page.answer(None if len(asked) == 3 else False)
        figures += [hidden(page)] if len(asked) < 5 else []
    assert len(asked) == len(set(asked)) == 8 * 7 // 2
    assert figures[0] > figures[1] > figures[2] == figures[3] > figures[4] > hidden(page)


@pytest.mark.parametrize("resplit", [True, False])
def test_the_button_removes_the_leak_that_an_answer_showed(page, feed, resplit):
    before, (a, b) = feed.column("splits", "split", "."), page.answer(True)
    state = page.get("state")
    assert (state["divided"], state["unpublished"]) == (1, 1)
    assert max(leak["visible"] for leak in state["leaks"]) >= 0.5
    assert page.post("publish", resplit=resplit)["moved"] >= 4
    after, state = feed.column("splits", "split", "."), page.get("state")
    assert (before[a] != before[b], after[a] == after[b]) == (True, True)
    assert (state["divided"], state["unpublished"]) == (0, 0)
    assert len(list(feed.out.glob("replaced/*/splits.csv"))) == resplit
    assert_one_result(feed.out, feed.images)
    assert page.post("undo").startswith("merged")
    assert page.get("state")["cameras"] == 8


def test_answers_outlive_a_server_that_was_killed(page, feed):
    one, two = page.answer(True), page.answer(False)
    assert Page(feed.out).get("state") == page.get("state")
    feed.deliver(range(8), 2)
    split(feed.images, extend=feed.out, out=feed.out)
    cameras, ledger = feed.column(folder="."), read_earlier(feed.out)
    assert cameras[one[0]] == cameras[one[1]]
    assert ledger.cameras_apart.rows() == [tuple(sorted(cameras[image] for image in two))]
    assert (page.get("state")["images"], page.get("state")["unpublished"]) == (48, 0)


def test_a_run_from_scratch_keeps_a_copy_with_the_answers(page, feed):
    page.answer(True)
    assert "A copy of it" in vericam("split", feed.images, "--out", feed.out)
    (kept,) = feed.out.glob("replaced/*")
    assert (len(read_earlier(kept).live), len(read_earlier(feed.out).live)) == (7, 8)
    assert page.get("state")["cameras"] == 8


def test_a_watch_goes_on_beside_it(feed):
    feed.deliver(range(6), 3)
    watch = register(str(feed.images), {"out": str(feed.out), "settle": 0})
    update_watch(watch.key, "cpu")
    page = Page(feed.out)
    a, b = page.answer(True)
    feed.deliver(range(8), 2)
    update_watch(watch.key, "cpu")
    assert feed.column()[a] == feed.column()[b]
    assert (page.get("state")["images"], page.get("state")["cameras"]) == (34, 7)
    page.post("undo")
    assert "keeps its published partitions" in page.post("publish", 409, resplit=True)["detail"]
    page.post("publish", resplit=False)
    assert feed.is_right()


def test_frames_are_found_moved_and_renamed_and_written_on_leaving(feed):
    name, *_ = feed.deliver(range(3), 4)
    (feed.images / name).rename(feed.images / "Caf\u0065\u0301 (1).jpg")
    discover(feed.images, out=feed.out)
    page = Page(feed.out)
    (found,) = page.get("search", text="caf\u00e9 (")["rows"]
    assert len(page.get("camera", name=found["camera"])["rows"]) == 4
    page.post("move", contents=[found["content"]], camera="new")
    page.post("rename", camera="cam-0004", name=" =Gate ")
    assert "taken" in page.post("rename", 409, camera="cam-0001", name="=Gate")["detail"]
    assert (
        "no camera x" in page.post("move", 409, contents=[found["content"]], camera="x")["detail"]
    )
    page.post("merge", camera="cam-0003", into="cam-0002")
    assert page.get("camera", name="cam-0003")["camera"] == "cam-0002"
    assert page.session.close()
    assert feed.column(folder=".")[found["image"]] == "=Gate"
    assert not list(feed.out.glob(".vericam-corrections*"))


def test_it_obeys_only_its_own_page(page, feed):
    before, body = snapshot(feed.out), {"camera": "cam-0001", "name": "taken over"}
    for headers in ({}, {TOKEN: "guess"}, {TOKEN: page.token, "Origin": "http://example.test"}):
        assert page.client.post("/api/rename", json=body, headers=headers).status_code == 403
    assert page.client.get("/", headers={"Host": "example.test"}).status_code == 400
    assert page.client.get("/api/undo").status_code == 405
    assert "frame-ancestors 'none'" in page.client.get("/").headers["Content-Security-Policy"]
    assert snapshot(feed.out) == before


def test_it_serves_only_the_collections_pictures(page, feed):
    frame = page.get("camera", name="cam-0001")["rows"][0]
    served = page.client.get(f"/pictures/{frame['content']}")
    assert max(Image.open(io.BytesIO(served.content)).size) <= 480
    for name in (frame["image"], "0" * 32, "z", "..%2Fresults%2Fledger.zip"):
        assert page.client.get(f"/pictures/{name}").status_code == 404
    (feed.images / frame["image"]).write_text("something else")
    assert page.client.get(f"/pictures/{frame['content']}").status_code == 409


def test_the_same_corrections_come_from_python_and_from_commands(page, feed):
    parts = feed.column("splits", "split", ".")
    train, test = (next(i for i in parts if parts[i] == part) for part in ("train", "test"))
    table = pl.DataFrame({"action": "merge", "first": train, "second": test})
    assert correct(feed.out, table).leaks["test"].visible >= 0.5
    assert "undone" in vericam("cameras", "undo", "--out", feed.out)
    assert "separated" in vericam("cameras", "separate", train, test, "--out", feed.out)
    table.write_csv(file := feed.out.parent / "table.csv")
    assert "The published split leaks" in vericam("cameras", "apply", file, "--out", feed.out)
    assert "resplit" in vericam("cameras", "resplit", "--out", feed.out)
    assert correct(feed.out, mend=True).leaks["test"].visible == 0
    assert_one_result(feed.out, feed.images)
