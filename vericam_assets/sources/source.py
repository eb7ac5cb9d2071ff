"""The one way in which pictures reach the engine."""

import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from vericam_assets.core.files import read_bytes
from vericam_assets.sources.file_kinds import PICTURE, kind_of
from vericam_assets.sources.images import UnreadableImageError
from vericam_assets.sources.scan import scan_images, stamp_of

MISSING, UNLISTED = "missing file", "folder that cannot be listed"
MAX_FILE_BYTES = 500_000_000


class Source(Protocol):
    """It travels to Ray's workers, so it must pickle."""

    @property
    def root(self) -> Path:
        """Its name in messages and in stored records."""

    def list(self) -> list[str]:
        """Every item in order, whether or not it can be read."""

    def stamp(self, image: str) -> str:
        """Cheap, and changes when the item does. UnreadableImageError says why it has none."""

    def read(self, image: str) -> bytes:
        """The encoded picture, or VeriCamError."""


@dataclass(frozen=True)
class Folder:
    root: Path

    def list(self) -> list[str]:
        return scan_images(self.root)

    def stamp(self, image: str) -> str:
        try:
            status = os.stat(path := os.path.join(self.root, image))
        except (FileNotFoundError, ValueError):
            escaped = re.search(r"\\x[89a-f][0-9a-f]", image)
            raise UnreadableImageError("file name is not UTF-8" if escaped else MISSING) from None
        except OSError as error:
            raise UnreadableImageError(f"cannot be read ({error.strerror})") from error
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableImageError(UNLISTED if image.endswith("/") else "not a file")
        if (kind := kind_of(path)) not in (PICTURE, None):
            raise UnreadableImageError(kind)
        if status.st_size > MAX_FILE_BYTES:
            raise UnreadableImageError(f"more than {MAX_FILE_BYTES:,} bytes")
        return stamp_of(status)

    def read(self, image: str) -> bytes:
        return read_bytes(self.root / image)
