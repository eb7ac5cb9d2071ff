"""A command's `--out` folder."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from vericam_assets.errors import VeriCamError
from vericam_assets.files import digest, replacing
from vericam_assets.home import home
from vericam_assets.ledger.folders import set_aside_history
from vericam_assets.ledger.storage import LEDGER
from vericam_assets.locks import taking_turns

REPORT = "report.html"
# The folder of the plate study's tables.
PLATES = "plates"
# The split's page, where the report is the gallery.
SPLIT_PAGE = "split-report.html"
GALLERY_PAGE = "gallery/page-{}.html"


def require_writable(out: Path) -> None:
    """Find out now, not after the work."""
    try:
        existing = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise VeriCamError(f"Cannot write to {out}: {error.strerror}.") from error


@contextmanager
def holding(out: Path, extend: Path | None) -> Iterator[None]:
    """Commands that read a folder's ledger and then replace it take turns."""
    (locks := home() / "locks").mkdir(exist_ok=True)
    with taking_turns(locks / f"{digest(str(out.resolve()))}.lock", f"another command on {out}"):
        set_aside_history(out, extend)
        yield


def publish(source: Path, out: Path) -> None:
    """Copy a folder's visible files into `out`. None is replaced until all have been written."""
    files = {out / path.relative_to(source): path for path in source.rglob("[!.]*.*")}
    with ExitStack() as stack:
        # The last to be written is the first to be replaced, so no table is ahead of the ledger.
        for target in sorted(files, key=lambda target: target.name == LEDGER):
            durable = target.name == LEDGER
            shutil.copyfile(files[target], stack.enter_context(replacing(target, durable=durable)))
    # These belonged to the report that has just been replaced.
    stale = {*out.glob(GALLERY_PAGE.format("[0-9]*")), *out.glob(SPLIT_PAGE)}
    for page in stale - files.keys():
        page.unlink()
