"""A command's `--out` folder."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

from vericam_assets.errors import VeriCamError
from vericam_assets.files import replacing

REPORT = "report.html"
GALLERY_PAGE = "gallery/page-{}.html"


def require_writable(out: Path) -> None:
    """Find out now, not after the work."""
    try:
        existing = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise VeriCamError(f"Cannot write to {out}: {error.strerror}.") from error


def publish(source: Path, out: Path) -> None:
    """Copy a folder's visible files into `out`. None is replaced until all have been written."""
    files = {out / path.relative_to(source): path for path in source.rglob("[!.]*.*")}
    with ExitStack() as stack:
        for target, path in files.items():
            shutil.copyfile(path, stack.enter_context(replacing(target)))
    # These belonged to the report that has just been replaced.
    for page in set(out.glob(GALLERY_PAGE.format("[0-9]*"))) - files.keys():
        page.unlink()
