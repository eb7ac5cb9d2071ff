"""Find the images under a folder, and match the names in a user's table to them."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from vericam_assets.datasets.images import SUFFIXES
from vericam_assets.errors import VeriCamError
from vericam_assets.files import OWN_FOLDER_MARK

_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "lost+found"})


def scan_images(root: Path) -> list[str]:
    """Sorted paths relative to `root`, with forward slashes.

    Linked folders are followed, and each real folder is read once, under its unlinked name if it
    has one. Hidden files and VeriCam's own folders are left out.
    """
    if not root.is_dir():
        raise VeriCamError(f"{root} is not a folder.")
    found: list[str] = []
    seen: set[Path] = set()
    folders: list[Path] = [root]
    links: list[Path] = []
    while folders or links:
        folder = (folders or links).pop()
        real = folder.resolve()
        if real in seen or (folder != root and real in root.resolve().parents):
            continue
        seen.add(real)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name, reverse=True)
        except OSError as error:
            raise VeriCamError(f"Cannot list {folder}: {error.strerror}.") from error
        if folder != root and any(entry.name == OWN_FOLDER_MARK for entry in entries):
            continue
        prefix = "" if folder == root else folder.relative_to(root).as_posix() + "/"
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
                continue
            if os.path.isdir(entry):
                (links if entry.is_symlink() else folders).append(Path(entry))
            elif os.path.splitext(entry.name)[1].lower() in SUFFIXES:
                found.append(prefix + entry.name)
    return sorted(found)


def stamp_of(status: os.stat_result) -> str:
    """Changes whenever a file is written."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class ImageIndex:
    """Finds the file that a table means, however its path was typed."""

    def __init__(self, root: Path, images: Iterable[str]) -> None:
        self._root = root
        self._images = set(images)
        self._folded: dict[str, list[str]] = defaultdict(list)
        for image in self._images:
            self._folded[_fold(image)].append(image)

    def find(self, typed: str, beside: Path) -> str:
        """The image's relative path, or the tidied name where no file fits.

        A path may start at the root, at its `images` folder, or `beside` the table.
        """
        if typed in self._images:
            return typed
        name = posixpath.normpath(typed.replace("\\", "/"))
        for candidate in self._readings(name, beside):
            if candidate in self._images:
                return candidate
            if len(matches := self._folded.get(_fold(candidate), [])) == 1:
                return matches[0]
        return name

    def _readings(self, name: str, beside: Path) -> Iterator[str]:
        yield from (name, f"images/{name}", name.removeprefix(f"{self._root.name}/"))
        full = os.path.join(beside, name)
        folder, base = os.path.split(full)
        # The root's own path has had its links resolved.
        for path in (full, os.path.join(os.path.realpath(folder), base)):
            yield Path(os.path.relpath(path, self._root)).as_posix()


def _fold(name: str) -> str:
    """Windows ignores case, and macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name).casefold()
