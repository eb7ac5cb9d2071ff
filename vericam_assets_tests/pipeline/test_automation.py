"""The sensor, evaluated tick by tick."""

import os
import shutil
import threading
import time
from dataclasses import replace

import dagster as dg
import pytest

from vericam_assets.definitions import defs
from vericam_assets.pipeline import automation
from vericam_assets.watching import listing, status
from vericam_assets.watching.attempts import UPDATE, Attempts
from vericam_assets.watching.listing import Listing
from vericam_assets.watching.registration import register
from vericam_assets.watching.status import Status
from vericam_assets.watching.update import update_watch
from vericam_assets_tests.support import vericam, wait_for


class Sensor:
    def __init__(self, instance):
        self.instance, self.cursor = instance, None

    def tick(self):
        context = dg.build_sensor_context(
            cursor=self.cursor,
            definitions=defs,
            resources=defs.resources,
            instance_ref=self.instance.get_ref(),
        )
        with context:
            result = defs.resolve_sensor_def("new_images").evaluate_tick(context)
        self.cursor = result.cursor
        return [request.partition_key for request in result.run_requests]


@pytest.fixture
def sensor(tmp_path):
    with dg.DagsterInstance.local_temp(str(tmp_path)) as instance:
        yield Sensor(instance)


@pytest.fixture
def watch(feed):
    return register(str(feed.images), {"out": str(feed.out), "settle": 0})


def test_it_launches_for_added_changed_and_removed_files_and_for_nothing_else(feed, watch, sensor):
    assert sensor.tick() == []
    first, second, *_ = feed.deliver(range(3), 2)
    changes = [
        lambda: None,
        lambda: shutil.copyfile(feed.images / first, feed.images / second),
        (feed.images / second).unlink,
        lambda: (feed.out / "current").unlink(),
        lambda: vericam("cameras", "rename", "cam-0001", "gate"),
        lambda: replace(watch, ratios="70/15/15").save(),
    ]
    for change in changes:
        change()
        assert sensor.tick() == [watch.key]
        update_watch(watch.key, "cpu")
        (feed.images / "notes.txt").write_text(str(time.time()))
        assert sensor.tick() == []


def test_it_waits_for_files_that_are_being_copied(feed, watch, sensor):
    replace(watch, settle=1000).save()
    for name in feed.deliver([0], 2):
        # As `cp -p` leaves them.
        os.utime(feed.images / name, (1, 1))
    assert sensor.tick() == []
    watch.save()
    assert sensor.tick() == [watch.key]


def test_a_run_under_way_is_left_alone_and_a_dead_one_is_replaced(feed, watch, sensor, monkeypatch):
    feed.deliver([0], 2)
    sensor.instance.add_dynamic_partitions("watch", [watch.key])
    run = sensor.instance.create_run_for_job(
        defs.resolve_job_def("update"),
        status=dg.DagsterRunStatus.STARTED,
        tags={automation.WATCH_TAG: watch.key},
    )
    assert sensor.tick() == []
    monkeypatch.setitem(automation._GRACE_SECONDS, dg.DagsterRunStatus.STARTED, 0)
    with Attempts(watch, UPDATE).turn():
        assert sensor.tick() == []
    assert sensor.tick() == [watch.key]
    assert sensor.instance.get_run_by_id(run.run_id).is_failure


def test_a_failure_is_retried_ever_more_slowly_and_at_once_on_a_change(watch):
    failing, last, times = Status(watch, wanted="a", error="full"), None, []
    for now in range(4000):
        if launch := automation.next_launch(failing, last, now):
            last = launch
            times.append(now)
    assert times == [0, 20, 60, 140, 300, 620, 1260, 2160, 3060, 3960]
    assert automation.next_launch(replace(failing, wanted="b"), last, 3961)
    assert automation.next_launch(replace(failing, wanted=None), last, 3961) is None
    assert automation.next_launch(replace(failing, wanted=None), last, 9000)


def test_a_stream_without_a_lull_is_filed_all_the_same(watch, monkeypatch):
    streaming = Status(replace(watch, settle=10), listing=Listing(0, 0, "f", 5, 2), wanted="a")
    for age, launched in ((30, False), (61, True)):
        monkeypatch.setattr(Status, "age", age)
        assert bool(automation.next_launch(streaming, None, 0)) == launched


def test_a_listing_that_outlasts_its_tick_is_used_by_a_later_one(feed, watch, sensor, monkeypatch):
    feed.deliver([0], 2)
    monkeypatch.setattr(status, "_LISTING_SECONDS", 0)
    with listing.FileLock(watch.folder / "listing.lock"):
        assert sensor.tick() == []
    wait_for(lambda: listing.last_listing(watch), "the listing")
    assert sensor.tick() == [watch.key]


def test_a_registry_that_does_not_answer_holds_up_no_tick(watch, monkeypatch):
    answered = threading.Event()
    monkeypatch.setattr(status, "_ANSWER_SECONDS", 0.1)
    monkeypatch.setattr(status, "_status", lambda *_: answered.wait())
    assert "did not answer" in status.statuses([watch])[0].verdict[1]
    answered.set()


def test_the_jobs_add_and_remove_a_watch(feed, sensor):
    feed.deliver([0], 2)
    settings = {"images": str(feed.images), "out": str(feed.out), "settle": 0}
    for job, op, config, launches in (
        ("add_watch", "register_watch", settings, 1),
        ("remove_watch", "stop_watching", {"images": str(feed.images)}, 0),
    ):
        defs.resolve_job_def(job).execute_in_process(
            {"ops": {op: {"config": config}}}, sensor.instance
        )
        sensor.cursor = None
        assert len(sensor.tick()) == launches
