"""Find the images under a folder, and match the names in a user's table to them."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import LEDGER, OWN_FOLDER_MARK, printable
from vericam_assets.sources.file_kinds import kind_of

_SYSTEM_NAMES = frozenset(
    {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found", LEDGER}
)
_NOTES = (".txt", ".json", ".xml", ".yaml", ".yml", ".names", ".labels")


@dataclass(frozen=True)
class Scan:
    # Sorted paths from the root, with forward slashes, as the system spells them. A folder that
    # cannot be listed is among them, with a slash at its end.
    files: list[str]
    # For the name under which a folder was read, those that links give it too. All end in `/`.
    aliases: dict[str, list[str]]
    # The files that may hold annotations.
    notes: list[str]

    @cached_property
    def images(self) -> list[str]:
        """The names that tables hold."""
        return sorted(map(printable, self.files))

    def other_names(self, image: str) -> list[str]:
        ends = (
            [place + 1 for place, each in enumerate(image) if each == "/"] if self.aliases else []
        )
        return [alias + image[end:] for end in ends for alias in self.aliases.get(image[:end], ())]


def scan_folder(root: Path) -> Scan:
    """Every picture, clip and archive, whether or not it can be read.

    Linked folders are followed, and each real folder is read once, under its unlinked name if it
    has one. Hidden files and VeriCam's own are left out.
    """
    if not root.is_dir():
        raise VeriCamError(f"{root} is not a folder.")
    if (shown := printable(str(root.resolve()))) != str(root.resolve()):
        raise VeriCamError(f"The name of {shown} is not UTF-8. Rename it.")
    found: list[str] = []
    notes: list[str] = []
    aliases: dict[str, list[str]] = {}
    seen: dict[Path, str] = {}
    folders: list[Path] = [root]
    links: list[Path] = []
    while folders or links:
        folder = (folders or links).pop()
        real = folder.resolve()
        prefix = "" if folder == root else folder.relative_to(root).as_posix() + "/"
        if real in seen and not prefix.startswith(seen[real]):
            aliases.setdefault(printable(seen[real]), []).append(printable(prefix))
        if real in seen or (folder != root and real in root.resolve().parents):
            continue
        seen[real] = prefix
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name, reverse=True)
        except OSError as error:
            if folder == root:
                raise VeriCamError(f"Cannot list {folder}: {error.strerror}.") from error
            found.append(prefix)
            continue
        if folder != root and any(entry.name == OWN_FOLDER_MARK for entry in entries):
            continue
        for entry in entries:
            if _is_hidden(entry.name):
                continue
            if (entry.is_symlink() and os.path.isdir(entry)) or entry.is_dir(follow_symlinks=False):
                (links if entry.is_symlink() else folders).append(Path(entry))
            elif kind_of(entry.path):
                found.append(prefix + entry.name)
            elif entry.name.lower().endswith(_NOTES):
                notes.append(prefix + entry.name)
    return Scan(sorted(found), aliases, sorted(notes))


def scan_names(names: Iterable[str], kind: Callable[[str], str | None]) -> Scan:
    """The same for the files of an archive or a bucket."""
    names = sorted(names)
    marked = [n.removesuffix(OWN_FOLDER_MARK) for n in names if n.endswith(f"/{OWN_FOLDER_MARK}")]
    # A folder of ours that holds all the files is what the user means.
    ours = tuple(each for each in marked if not all(name.startswith(each) for name in names))
    shown = [n for n in names if not (n.startswith(ours) or any(map(_is_hidden, n.split("/"))))]
    return Scan(list(filter(kind, shown)), {}, [n for n in shown if n.lower().endswith(_NOTES)])


def _is_hidden(name: str) -> bool:
    return (name.startswith(".") and name not in (".", "..")) or name in _SYSTEM_NAMES


def scan_images(root: Path) -> list[str]:
    return scan_folder(root).images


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
        yield from (name, f"images/{name}")
        yield from (name.removeprefix(f"{root}/") for root in (self._root.name, self._root))
        yield (full := os.path.join(beside, name))
        folder, base = os.path.split(full)
        # The root's own path has had its links resolved.
        for path in (full, os.path.join(os.path.realpath(folder), base)):
            yield Path(os.path.relpath(path, self._root)).as_posix()


def _fold(name: str) -> str:
    """Windows ignores case, macOS keeps accents apart from their letters, and cells are trimmed."""
    return unicodedata.normalize("NFC", name).casefold().strip()
