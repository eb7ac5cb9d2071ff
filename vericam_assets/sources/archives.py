"""A ZIP file as a source. It is read where it is, and never unpacked."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO, Any

from vericam_assets.core.errors import UnreachableError
from vericam_assets.sources.images import UnreadableImageError
from vericam_assets.sources.source import MISSING, Flat, Source, Status

MAX_MEMBERS = 5_000_000
# Pictures hardly compress. An archive may unpack to the first, or to its size times the second.
MAX_UNPACKED = 1_000_000_000, 100
_ENCRYPTED, _UTF_8 = 0x1, 0x800
_Members = tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo], dict[str, Status]]


@dataclass(frozen=True)
class Archive(Flat):
    holder: Source
    name: str

    def __str__(self) -> str:
        return self.holder.where(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Archive, (self.holder, self.name)

    @property
    def root(self) -> Path:  # type: ignore[override]
        return self.holder.root / self.name

    @cached_property
    def _members(self) -> _Members:
        try:
            return _opened(self.holder, self.name, self.holder.status(self.name), os.getpid())
        except (UnreadableImageError, zipfile.BadZipFile, NotImplementedError) as error:
            raise UnreachableError(
                f"{self} is not a ZIP file that can be read: {error}."
            ) from error

    @property
    def files(self) -> dict[str, Status]:
        return self._members[2]

    def open(self, name: str) -> IO[bytes]:
        archive, members, _ = self._members
        if name not in members:
            raise UnreadableImageError(MISSING)
        if members[name].flag_bits & _ENCRYPTED:
            raise UnreadableImageError("locked by a password")
        with _naming_damage():
            return archive.open(members[name])

    def fetch(self, name: str) -> bytes:
        return self.first_bytes(name, self.status(name).size + 1)

    def pictures(self, image: str) -> list[bytes]:
        with _naming_damage():
            return list(super().pictures(image))

    def first_bytes(self, name: str, count: int) -> bytes:
        with self.open(name) as file, _naming_damage():
            return file.read(count)

    def kind(self, name: str) -> str | None:
        with suppress(UnreadableImageError):
            return super().kind(name)
        return None


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
        raise UnreadableImageError("damaged in its archive") from error
    except NotImplementedError as error:
        raise UnreadableImageError("packed in a way that VeriCam cannot read") from error


@lru_cache(2)
def _opened(holder: Source, name: str, status: Status, process: int) -> _Members:
    """A worker gets the source anew with each task, and must not read its index each time."""
    archive = zipfile.ZipFile(holder.open(name))
    listed, (small, ratio) = [m for m in archive.infolist() if not m.is_dir()], MAX_UNPACKED
    if len(listed) > MAX_MEMBERS:
        raise UnreachableError(f"{holder.where(name)} has more than {MAX_MEMBERS:,} files.")
    if sum(member.file_size for member in listed) > max(small, ratio * status.size):
        raise UnreachableError(f"{holder.where(name)} unpacks to over {ratio} times its size.")
    members = {_name_of(member): member for member in listed}
    # `photos.zip` that holds `photos/` is that folder.
    wrapper = f"{Path(name).stem}/"
    if all(each.startswith((wrapper, "__MACOSX/")) for each in members):
        members = {each.removeprefix(wrapper): member for each, member in members.items()}
    files = {each: Status(m.file_size, f"{m.file_size}:{m.CRC}") for each, m in members.items()}
    return archive, members, files


def _name_of(member: zipfile.ZipInfo) -> str:
    name = member.filename
    # macOS writes UTF-8 without saying so.
    with suppress(UnicodeError):
        name = name if member.flag_bits & _UTF_8 else name.encode("cp437").decode()
    return name.replace("\\", "/").removeprefix("./")
