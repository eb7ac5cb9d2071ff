"""How a watch stands: what its results cover, and what they do not."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import LEDGER, digest
from vericam_assets.ledger.drift_and_leaks import LEAK
from vericam_assets.ledger.ledger_file import read_summary
from vericam_assets.nn.model_kinds import is_model_uri
from vericam_assets.sources.scan import stamp_of
from vericam_assets.watching.attempts import RETRAINING, UPDATE, Attempts
from vericam_assets.watching.current import Published, published
from vericam_assets.watching.listing import Listing, look
from vericam_assets.watching.watches import Watch, watches_folder

CURRENT, EMPTY, UPDATING = "current", "empty", "updating"
STALE, FAILING, LEAKING = "stale", "failing", "leaking"
# The sensor ticks far more often than this.
_SILENT_SECONDS = 180
# Dagster gives a sensor 60 seconds.
_LISTING_SECONDS, _ANSWER_SECONDS = 20, 35

T = TypeVar("T")


def heartbeat() -> Path:
    return watches_folder() / "heartbeat"


def sensor_is_alive() -> bool:
    return time.time() - _modified(heartbeat()) < _SILENT_SECONDS


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0


def emptied(watch: Watch) -> str:
    return (
        f"{watch.images} has no images any more. If it is a drive, mount it. The results stay as "
        "they were."
    )


def model_stamp(watch: Watch) -> tuple[str | None, str]:
    """The model to use now, with an alias looked up, and a text that changes when it does."""
    if not watch.model:
        return None, ""
    if not is_model_uri(watch.model):
        return watch.model, stamp_of(os.stat(watch.model))
    # MLflow takes seconds to import.
    from vericam_assets.tracking.store import Store
    from vericam_assets.tracking.versions import find_version

    version = find_version(Store.current(), watch.model)
    return version.uri, digest(version.uri, version.source)


@dataclass(frozen=True)
class Status:
    watch: Watch
    published: Published | None = None
    listing: Listing | None = None
    # Names the inputs that an update would find, or is None if the results cover them.
    wanted: str | None = None
    running: bool = False
    # With the inputs, with the last update, and with the last retraining.
    problem: str | None = None
    error: str | None = None
    retraining_error: str | None = None

    @property
    def needs_run(self) -> bool:
        return bool(self.wanted or self.error or (self.published and not self.published.reported))

    @property
    def _mark(self) -> Path:
        return self.watch.folder / "checked"

    def mark_checked(self) -> None:
        """Note when the results were last seen to cover the folder."""
        if self.listing and not (self.wanted or self.listing.unsettled):
            self._mark.touch()
            os.utime(self._mark, (self.listing.started,) * 2)

    @property
    def age(self) -> float:
        """Seconds since the results were last known to cover the folder."""
        known = self.published.listed if self.published else self.watch.registered
        return time.time() - max(known, _modified(self._mark))

    @property
    def verdict(self) -> tuple[str, str | None]:
        """The state, and why if that needs saying."""
        if failure := self.problem or self.error or self.retraining_error:
            return FAILING, failure
        listed = self.listing.ended if self.listing else self.watch.registered
        if time.time() - listed > max(self.watch.stale_after, _SILENT_SECONDS):
            return STALE, f"Listing {self.watch.images} has not ended. Is its drive answering?"
        if behind := self.wanted or not self.listing or self.listing.unsettled:
            if not (self.running or sensor_is_alive()):
                return (
                    STALE,
                    "Nothing is keeping it current. Run `vericam serve` or `vericam update`.",
                )
            if self.age > self.watch.stale_after:
                return STALE, f"The results are {self.age / 60:,.0f} minutes behind."
        if self.published and LEAK in self.published.failed_checks:
            return LEAKING, self.published.failed_checks[LEAK]
        return (UPDATING if behind else CURRENT if self.published else EMPTY), None

    def as_json(self) -> dict[str, Any]:
        state, reason = self.verdict
        shown = vars(self.published) if self.published else {}
        figures = ("revision", "time", "model", "images", "cameras", "skipped")
        return {
            "watch": self.watch.key,
            "folder": self.watch.images,
            "out": self.watch.out,
            "state": state,
            "reason": reason,
            "running": self.running,
            **{name: shown.get(name) for name in figures},
            "failed_checks": shown.get("failed_checks", {}),
        }


def _status(watch: Watch, rested: bool) -> Status:
    listing = look(watch, _LISTING_SECONDS, rested=rested)
    updates, ledger = Attempts(watch, UPDATE), watch.folder / LEDGER
    running, shown = updates.running, published(watch)
    revision = read_summary(ledger)["revision"] if ledger.exists() else 0
    problem, stamp = listing and listing.problem, None
    if listing and revision and not (listing.settled or listing.unsettled):
        problem = problem or emptied(watch)
    # An update has listed the folder since, so this listing says nothing new.
    if shown and listing and listing.started < shown.listed:
        problem, fingerprint = None, shown.fingerprint
    else:
        fingerprint = listing.fingerprint if listing else shown.fingerprint if shown else ""
    try:
        stamp = model_stamp(watch)[1]
    except (VeriCamError, OSError) as error:
        problem = problem or str(error)
    inputs = watch.recipe, stamp, fingerprint
    is_latest = shown and (shown.watch, shown.revision) == (watch.key, revision)
    covered = shown and is_latest and inputs == (shown.recipe, shown.model_stamp, shown.fingerprint)
    idle = not (revision or (listing and listing.settled))
    wanted = digest(inputs, bool(problem)) if problem or not (covered or idle) else None
    retraining = Attempts(watch, RETRAINING).error if watch.retrain else None
    return Status(
        watch, shown, listing, wanted, running, problem or None, updates.error, retraining
    )


def statuses(watches: Sequence[Watch], *, rested: bool = False) -> list[Status]:
    """Always in time: a drive or a registry that does not answer is that watch's problem."""
    deadline, found = time.monotonic() + _ANSWER_SECONDS, []
    for watch, answer in [(w, _in_background(partial(_status, w, rested))) for w in watches]:
        try:
            found.append(answer.result(max(deadline - time.monotonic(), 0)))
        except TimeoutError:
            silent = f"{watch.out} or the model registry did not answer in {_ANSWER_SECONDS} s."
            found.append(Status(watch, problem=silent))
        except (VeriCamError, OSError) as error:
            found.append(Status(watch, problem=str(error)))
    return found


def _in_background(work: Callable[[], T]) -> "Future[T]":
    """Unlike an executor's, this thread does not keep its process from ending."""
    answer: Future[T] = Future()

    def run() -> None:
        try:
            answer.set_result(work())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return answer
