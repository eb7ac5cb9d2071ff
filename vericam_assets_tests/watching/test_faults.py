import errno
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import LEDGER
from vericam_assets.discovery import network
from vericam_assets.ledger import update as ledger_update
from vericam_assets.ledger.ledger_file import load_ledger
from vericam_assets.watching import status, update
from vericam_assets.watching.attempts import UPDATE, Attempts
from vericam_assets.watching.update import update_watch
from vericam_assets_tests.support import free_port, snapshot, vericam


def state(watch):
    return status.statuses([watch])[0].verdict


@pytest.mark.parametrize("file", [LEDGER, "cameras.csv", "splits.parquet", "current"])
def test_a_full_disk_leaves_the_results_whole_and_the_next_update_ends(
    feed, watched, monkeypatch, file
):
    before, move = snapshot(feed.out / "current"), os.replace
    feed.deliver([0, 5], 2)

    def full(source, target):
        if os.path.basename(target) == file:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", full)
        with pytest.raises(OSError, match="No space"):
            update_watch(watched.key, "cpu")
    assert snapshot(feed.out / "current") == before
    assert len(list((feed.out / ".revisions").iterdir())) == 1
    assert state(watched) == ("failing", "[Errno 28] No space left on device")
    assert update_watch(watched.key, "cpu").ledger.revision == 2
    assert (feed.is_right(), state(watched)) == (True, ("current", None))


def test_without_mlflow_the_results_are_published_and_tracked_later(feed, watched, monkeypatch):
    feed.deliver([0], 1)
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
        patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        with pytest.raises(VeriCamError, match="MLflow at"):
            update_watch(watched.key, "cpu")
    assert (feed.is_right(), state(watched)[0]) == (True, "failing")
    assert not update_watch(watched.key, "cpu").changed
    assert state(watched) == ("current", None)


def test_two_updates_at_once_take_turns(feed, watched):
    feed.deliver([0, 5], 2)
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(lambda _: update_watch(watched.key, "cpu"), range(2)))
    assert sorted(outcome.changed for outcome in outcomes) == [False, True]
    assert (load_ledger(watched.folder / LEDGER).revision, feed.is_right()) == (2, True)


def test_an_image_deleted_during_an_update_does_not_fail_it(feed, watched, monkeypatch):
    (_, name), embed = feed.deliver([0, 7], 1), network.embed

    def delete_first(model, frames, device):
        (feed.images / name).unlink(missing_ok=True)
        return [frame.read() for frame in frames] and embed(model, frames, device)

    monkeypatch.setattr(network, "embed", delete_first)
    vericam("update")
    assert feed.is_right()


def test_old_results_are_served_until_a_refit_ends(feed, watched, monkeypatch):
    before, fit, served = snapshot(feed.out / "current"), ledger_update.regrouped, []
    monkeypatch.setattr(
        ledger_update,
        "regrouped",
        lambda *a: served.append(snapshot(feed.out / "current")) or fit(*a),
    )
    cameras = feed.column()
    feed.deliver(range(8), 2)
    ledger = update_watch(watched.key, "cpu", refit=True).ledger
    assert (served, ledger.events.filter(event="refitted").height) == ([before], 1)
    assert feed.is_right()
    assert cameras.items() < feed.column().items()


def test_an_attempt_that_was_killed_shows_until_one_succeeds(feed, watched, monkeypatch):
    attempts, seen = Attempts(watched, UPDATE), []
    with pytest.raises(KeyboardInterrupt), attempts.attempt():
        raise KeyboardInterrupt
    assert state(watched) == ("failing", "The last update was stopped before it ended.")
    monkeypatch.setattr(
        update, "_update", lambda *_: seen.append((attempts.running, attempts.error))
    )
    update_watch(watched.key, "cpu")
    assert (seen, attempts.error) == (
        [(True, "The last update was stopped before it ended.")],
        None,
    )
