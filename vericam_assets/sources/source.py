"""The one way in which pictures reach the engine."""

import os
import posixpath
import re
import shutil
import stat
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, ClassVar, NamedTuple

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import read_bytes, stays_inside
from vericam_assets.sources import clips
from vericam_assets.sources.file_kinds import CLIP, PICTURE, kind_of
from vericam_assets.sources.images import UnreadableImageError
from vericam_assets.sources.scan import Scan, scan_folder, scan_names, stamp_of

MISSING, UNLISTED = "missing file", "folder that cannot be listed"
MAX_BYTES = {PICTURE: 500_000_000, CLIP: 50_000_000_000}
# Between a clip's name and the number of one of its further pictures. No file's name has it.
FURTHER = "\0"


class Status(NamedTuple):
    size: int
    # Changes when the file does.
    stamp: str
    # When it was last written, if it can be seen while it is half written.
    changed: float = 0


class Source(ABC):
    """Files under names with forward slashes. It travels to workers, so it must pickle."""

    root: Path
    # How many reads to have under way at once, where that is more than one for each core.
    overlapping: ClassVar[int | None] = None

    def __str__(self) -> str:
        """Its name in messages and in stored records."""
        return str(self.root)

    @abstractmethod
    def scan(self, folder: str = "") -> Scan:
        """What it holds now, with names that start in `folder`."""

    @abstractmethod
    def status(self, name: str) -> Status:
        """UnreadableImageError says why a file has none."""

    @abstractmethod
    def has(self, name: str) -> bool:
        """Whether there is such a file or folder."""

    @abstractmethod
    def open(self, name: str) -> IO[bytes]: ...

    @abstractmethod
    def fetch(self, name: str) -> bytes:
        """The whole file, or VeriCamError."""

    @abstractmethod
    def kind(self, name: str) -> str | None: ...

    def where(self, name: str) -> str:
        """A file's name in a message."""
        return f"{self}/{name}"

    def save(self, name: str, target: Path) -> None:
        """Write a copy of a file."""
        if self.kind(name) != CLIP:
            target.write_bytes(self.fetch(name))
            return
        with self.open(name) as file, target.open("wb") as copy:
            shutil.copyfileobj(file, copy)

    def stamp(self, image: str) -> str:
        """Cheap, and changes when the item does. UnreadableImageError says why it has none."""
        status, kind = self.status(image), self.kind(image) or PICTURE
        if kind not in MAX_BYTES:
            raise UnreadableImageError(kind)
        if status.size > MAX_BYTES[kind]:
            raise UnreadableImageError(f"more than {MAX_BYTES[kind]:,} bytes")
        return f"{status.stamp}:{clips.decoder()}" if kind == CLIP else status.stamp

    def pictures(self, image: str) -> Sequence[bytes]:
        """An item's encoded picture. A clip has a further one for each other scene in it."""
        if self.kind(image) != CLIP:
            return [self.fetch(image)]
        return clips.pictures_of(
            f"{self.where(image)}:{self.stamp(image)}", lambda: self.open(image)
        )

    def read(self, image: str) -> bytes:
        name, _, number = image.partition(FURTHER)
        pictures = self.pictures(name)
        return pictures[int(number or 0) % len(pictures)]


@dataclass(frozen=True)
class Folder(Source):
    root: Path

    def scan(self, folder: str = "") -> Scan:
        return scan_folder(self.root / folder)

    def status(self, name: str) -> Status:
        try:
            status = os.stat(os.path.join(self.root, name))
        except (FileNotFoundError, ValueError):
            escaped = re.search(r"\\x[89a-f][0-9a-f]", name)
            raise UnreadableImageError("file name is not UTF-8" if escaped else MISSING) from None
        except OSError as error:
            raise UnreadableImageError(f"cannot be read ({error.strerror})") from error
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableImageError(UNLISTED if name.endswith("/") else "not a file")
        # A copy can keep the time of modification, but not that of the last change.
        return Status(status.st_size, stamp_of(status), status.st_ctime)

    def has(self, name: str) -> bool:
        return os.path.exists(os.path.join(self.root, name))

    def open(self, name: str) -> IO[bytes]:
        try:
            return (self.root / name).open("rb")
        except OSError as error:
            raise VeriCamError(f"Cannot read {self.root / name}: {error.strerror}.") from error

    def fetch(self, name: str) -> bytes:
        return read_bytes(self.root / name)

    def kind(self, name: str) -> str | None:
        return kind_of(os.path.join(self.root, name))

    def where(self, name: str) -> str:
        return os.path.normpath(self.root / name)


class Flat(Source):
    """One whose files are all known from a single listing."""

    @property
    @abstractmethod
    def files(self) -> dict[str, Status]: ...

    @abstractmethod
    def first_bytes(self, name: str, count: int) -> bytes: ...

    @cached_property
    def _folders(self) -> set[str]:
        nearest = set(map(posixpath.dirname, self.files))
        return {str(each) for name in nearest for each in PurePosixPath(name, "-").parents}

    def scan(self, folder: str = "") -> Scan:
        prefix = "" if folder in ("", ".") else f"{folder}/"
        names = (name.removeprefix(prefix) for name in self.files if name.startswith(prefix))
        return scan_names(names, lambda name: self.kind(prefix + name))

    def status(self, name: str) -> Status:
        if name not in self.files:
            raise UnreadableImageError(MISSING)
        if not stays_inside(name):
            raise UnreadableImageError("its name leads out of its folder")
        return self.files[name]

    def has(self, name: str) -> bool:
        return name in self.files or name in self._folders

    def kind(self, name: str) -> str | None:
        return kind_of(name, self.first_bytes)
