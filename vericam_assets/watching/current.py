"""`current/`, a link that moves from one whole folder of results to the next."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import OWN_FOLDER_MARK, read_record, replacing, write_record
from vericam_assets.ledger.folders import CURRENT, REVISIONS
from vericam_assets.outputs import names
from vericam_assets.outputs.record import ABOUT
from vericam_assets.watching.watches import FORMAT, Watch

_RECORD = "current.json"


@dataclass(frozen=True)
class Published:
    """What a folder of results was made from, and what it holds."""

    watch: str
    revision: int
    time: str | None
    # The watch's recipe, the model's name and digest, and the listing's fingerprint and time.
    recipe: str
    model: str
    model_stamp: str
    fingerprint: str
    listed: float
    # False after a correction, until an update has shown it to Dagster and MLflow.
    reported: bool
    images: int
    cameras: int
    skipped: int
    # The message of each check that did not pass.
    failed_checks: dict[str, str]


def published(watch: Watch) -> Published | None:
    record = Path(watch.out, CURRENT, _RECORD)
    return Published(**read_record(record, FORMAT)) if record.exists() else None


def restate(watch: Watch, record: Published) -> None:
    """The same results also answer for other inputs."""
    write_record(Path(watch.out, CURRENT, _RECORD), FORMAT, asdict(record))


def prepare(watch: Watch) -> Path:
    """The folder that holds the revisions, once it has proved able to take them."""
    current, revisions = Path(watch.out, CURRENT), Path(watch.out, REVISIONS)
    if current.exists() and not (current / OWN_FOLDER_MARK).exists():
        raise VeriCamError(f"{current} is not VeriCam's. Move it, or choose another --out.")
    try:
        revisions.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=revisions) as probe:
            Path(probe, "link").symlink_to(".")
    except OSError as error:
        raise VeriCamError(
            f"Cannot write files and links to {watch.out}: {error.strerror}."
        ) from error
    return revisions


def replace_current(watch: Watch, record: Published, write: Callable[[Path], object]) -> None:
    """Call with the watch's lock held. The results before stay, for whoever is reading them."""
    current, revisions = Path(watch.out, CURRENT), prepare(watch)
    if current.exists() and not current.is_symlink():
        # A backup was restored without its links.
        current.rename(restored := revisions / uuid.uuid4().hex)
        current.symlink_to(restored.relative_to(watch.out))
    before = revisions / current.resolve().name
    for outdated in set(revisions.iterdir()) - {before}:
        _hand_over(outdated, before)
        if not _users_files(outdated):
            shutil.rmtree(outdated, ignore_errors=True)
    (folder := revisions / uuid.uuid4().hex).mkdir()
    try:
        (folder / OWN_FOLDER_MARK).touch()
        write(folder)
        write_record(folder / _RECORD, FORMAT, asdict(record))
        with replacing(current) as link:
            link.symlink_to(folder.relative_to(watch.out), target_is_directory=True)
    finally:
        if current.resolve().name != folder.name:
            shutil.rmtree(folder, ignore_errors=True)
    _hand_over(before, folder)


def note_exports(revision: Path, exported: Iterable[str]) -> None:
    """Before they are written, so that a killed update's are not taken for the user's."""
    (revision / OWN_FOLDER_MARK).write_text(" ".join({name.split("/")[0] for name in exported}))


def exports_in(revision: Path) -> list[str]:
    return mark.read_text().split() if (mark := revision / OWN_FOLDER_MARK).is_file() else []


def _users_files(revision: Path) -> list[Path]:
    """What the user has saved into `current/`."""
    ours = {*names.WATCH, "gallery", _RECORD, *exports_in(revision)}
    paths = (*revision.glob("*"), *revision.glob("gallery/*"))
    # These are our mark, our notes, and the drafts of an update that was killed.
    hidden = (OWN_FOLDER_MARK, ABOUT, names.WARNINGS, ".*.tmp")
    return [
        path
        for path in paths
        if path.relative_to(revision).as_posix() not in ours and not any(map(path.match, hidden))
    ]


def _hand_over(revision: Path, later: Path) -> None:
    for path in _users_files(revision) if later.is_dir() else ():
        if not os.path.lexists(target := later / path.relative_to(revision)):
            target.parent.mkdir(exist_ok=True)
            path.rename(target)
