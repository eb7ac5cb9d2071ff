"""List a watched folder without reading any image.

A million files on a network drive can take minutes to list, and a lost drive never answers. So
those who must answer in time list in a process of its own, and use the latest listing that ended.
"""

import hashlib
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass

from filelock import FileLock, Timeout

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import is_url, read_record, write_record
from vericam_assets.sources.dataset import Dataset, open_dataset
from vericam_assets.sources.images import UnreadableImageError
from vericam_assets.sources.scan import stamp_of
from vericam_assets.sources.source import Source
from vericam_assets.watching.watches import FORMAT, Watch

_RECORD = "listing.json"
# A folder rests this many times as long as its listing took.
_REST = 4
_TURN_SECONDS = 15


@dataclass(frozen=True)
class Listing:
    started: float
    ended: float
    # Of the name, size and times of every file that has settled.
    fingerprint: str = ""
    settled: int = 0
    # Files that changed a moment ago, and may still be on their way.
    unsettled: int = 0
    problem: str | None = None


def list_folder(
    watch: Watch, settle: float | None = None
) -> tuple[Listing, Dataset, list[str], list[str]]:
    """The listing, the dataset as it was seen, and its settled and unsettled images."""
    started, fingerprint = time.time(), hashlib.sha256()
    settled: list[str] = []
    unsettled: list[str] = []
    if not (is_url(watch.images) or watch.root.exists()):
        raise VeriCamError(f"{watch.images} is gone. If it is on a drive, mount that.")
    dataset = open_dataset(watch.images)
    for image in dataset.files:
        stamp, changed = _stamp(dataset.source, image)
        # A time far ahead is another machine's clock, and would never settle.
        if abs(time.time() - changed) < (watch.settle if settle is None else settle):
            unsettled.append(image)
            continue
        settled.append(image)
        fingerprint.update(os.fsencode(f"{image}\0{stamp}\0"))
    # New annotations change the exports, and nothing that is published without those.
    for note in dataset.scan.notes if watch.export else ():
        fingerprint.update(os.fsencode(f"{note}\0{_stamp(dataset.source, note)[0]}\0"))
    if watch.labels:
        fingerprint.update(stamp_of(os.stat(watch.labels)).encode())
    counts = len(settled), len(unsettled)
    return (
        Listing(started, time.time(), fingerprint.hexdigest()[:16], *counts),
        dataset,
        settled,
        unsettled,
    )


def _stamp(source: Source, name: str) -> tuple[str, float]:
    try:
        return source.status(name)[1:]
    except UnreadableImageError:
        # A dangling link is listed as skipped, and counts as new when its target comes.
        return "unreadable", 0


def last_listing(watch: Watch) -> Listing | None:
    record = watch.folder / _RECORD
    return Listing(**read_record(record, FORMAT)) if record.exists() else None


def look(watch: Watch, patience: float, *, rested: bool) -> Listing | None:
    """List again, if need be only when `rested`, and wait up to `patience` seconds for that."""
    last = last_listing(watch)
    if not (
        rested and last and 0 <= time.time() - last.ended < _REST * (last.ended - last.started)
    ):
        # -P: a watched folder may be the working directory, and nothing is imported from it.
        command = [sys.executable, "-P", "-m", __name__, watch.key]
        with suppress(subprocess.TimeoutExpired):
            subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            ).wait(patience)
    return last_listing(watch)


def _record_listing(watch: Watch) -> None:
    with suppress(Timeout), FileLock(watch.folder / "listing.lock", timeout=_TURN_SECONDS):
        started = time.time()
        try:
            listing = list_folder(watch)[0]
        except (VeriCamError, OSError) as error:
            listing = Listing(started, time.time(), problem=str(error))
        write_record(watch.folder / _RECORD, FORMAT, asdict(listing))


if __name__ == "__main__":
    _record_listing(Watch.load(sys.argv[1]))
