"""One review: it stores each answer at once, and works out what follows from it meanwhile.

The ledger and its journal are the only state that matters. One thread keeps a snapshot of them up
to date, whoever changed them, so an answer never waits for anything but its own small write.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import LEDGER
from vericam_assets.ledger import undoing
from vericam_assets.ledger.book import Ledger
from vericam_assets.ledger.corrections import NEW, camera_of
from vericam_assets.ledger.folders import journal_of, read_stored, results_folder
from vericam_assets.ledger.journal import (
    MERGE,
    MOVE,
    RENAME,
    SEPARATE,
    UNDO,
    Correction,
    not_in,
    taken_up,
)
from vericam_assets.review.questions import Question
from vericam_assets.review.snapshot import Json, Snapshot
from vericam_assets.workflow.correcting import Results

T = TypeVar("T")


class Session:
    def __init__(self, results: Results) -> None:
        self.results, self._journal = results, journal_of(results_folder(results.folder))
        self._worker, self._stamp = ThreadPoolExecutor(1, "review"), object()
        # By their IDs, the answers that a snapshot may lack: the two cameras, and if they are one.
        self._answers: dict[str, tuple[set[str], bool]] = {}
        self._skipped: set[frozenset[str]] = set()
        # The cameras of the answer that was last undone, which are asked about first.
        self._again: set[str] = set()
        self.snapshot: Snapshot
        self._catch_up()

    def _catch_up(self) -> Snapshot:
        waiting, folder = self._journal.read(), results_folder(self.results.folder)
        status = (folder / LEDGER).stat()
        if changed := (stamp := (folder, status.st_ino, status.st_mtime_ns)) != self._stamp:
            self._stored = read_stored(folder)
        ledger = taken_up(self._stored if changed else self.snapshot.ledger, waiting)
        if changed or ledger is not self.snapshot.ledger:
            self.snapshot = Snapshot(ledger)
        self._stamp = stamp
        return self.snapshot

    def _in_turn(self, work: Callable[[Snapshot], T]) -> T:
        return self._worker.submit(lambda: work(self._catch_up())).result()

    def current(self) -> Snapshot:
        """With every correction so far."""
        return self._in_turn(lambda snapshot: snapshot)

    def state(self) -> Json:
        def describe(snapshot: Snapshot) -> Json:
            ledger = snapshot.ledger
            return snapshot.state() | {
                "unpublished": len(not_in(self._stored, self._journal.read())),
                "has_split": bool(ledger.split),
                "watch": bool(self.results.watch),
                "extended": ledger.updates.height > 1,
            }

        return self._in_turn(describe)

    def questions(self, count: int = 2) -> list[Json]:
        """The next ones. They may not reflect the last answer yet, but never repeat it."""
        snapshot = self.snapshot
        fresh = [its for name, its in self._answers.copy().items() if name not in snapshot.taken_up]

        def is_open(question: Question) -> bool:
            pair = frozenset(question.cameras)
            settled = any(pair & cameras if one else pair == cameras for cameras, one in fresh)
            return not settled and pair not in self._skipped

        lined = (
            sorted(snapshot.questions, key=lambda question: {*question.cameras} != self._again)
            if self._again
            else snapshot.questions
        )
        found = list(islice(filter(is_open, lined), count))
        if fresh and not found and self.current() is not snapshot:
            return self.questions(count)
        return [snapshot.question(question) for question in found]

    def answer(self, first: str, second: str, one: bool | None) -> None:
        """Of the cameras of these two contents. With None, it is not asked again in this review."""
        frames = [self.snapshot.frame(content) for content in (first, second)]
        if len(cameras := {str(frame.camera) for frame in frames if frame}) < 2:
            raise VeriCamError("These cameras have changed since the question was asked.")
        if one is None:
            self._skipped.add(frozenset(cameras))
            return
        kept, other = sorted(
            filter(None, frames), key=lambda frame: self.snapshot.rank(str(frame.camera))
        )
        correction = Correction(MERGE if one else SEPARATE, [kept.content], other.content)
        self._journal.add(correction)
        self._answers[correction.id] = cameras, one
        self._worker.submit(self._catch_up)

    def move(self, contents: Sequence[str], camera: str) -> None:
        self._make(
            lambda now: Correction(MOVE, contents, NEW if camera == NEW else _face(now, camera))
        )

    def merge(self, camera: str, into: str) -> None:
        def merging(now: Snapshot) -> Correction:
            if camera_of(now.ledger, into) == camera:
                raise VeriCamError("Name another camera.")
            return Correction(MERGE, [_face(now, into)], now.face(camera))

        self._make(merging)

    def rename(self, camera: str, name: str) -> None:
        self._make(lambda now: Correction(RENAME, [now.face(camera)], name))

    def undo(self) -> str:
        """Returns what was undone."""
        name, summary = undoing.latest(self.current().ledger) or ("", "")
        self._make(lambda _: Correction(UNDO, [], name))
        self._again = self._answers.get(name, (set(), False))[0]
        return summary

    def _make(self, correction_of: Callable[[Snapshot], Correction]) -> None:
        """One that can be mistaken is tried before it is stored."""

        def make(snapshot: Snapshot) -> None:
            after = Snapshot((correction := correction_of(snapshot)).apply(snapshot.ledger))
            self._journal.add(correction)
            self.snapshot = after

        self._in_turn(make)

    def publish(self, *, resplit: bool) -> Ledger:
        """Re-split or mend, and write the tables, pages and exports."""
        return self._in_turn(
            lambda _: self.results.correct(
                lambda ledger: self.results.repaired(ledger, resplit=resplit)
            )
        )

    def close(self) -> bool:
        """Write the tables, if corrections are waiting. No image changes its partition."""
        self._worker.shutdown(cancel_futures=True)
        if waiting := bool(self._journal.read()):
            self.results.correct(lambda ledger: ledger)
        return waiting


def _face(snapshot: Snapshot, typed: str) -> str:
    return snapshot.face(camera_of(snapshot.ledger, typed))
