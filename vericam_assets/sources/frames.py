"""A catalogued image, known by its content."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from vericam_assets.core.errors import UnreachableError, VeriCamError
from vericam_assets.core.files import content_digest, read_bytes


class FrameChangedError(VeriCamError):
    """A file is no longer what the catalogue says."""


@dataclass(frozen=True)
class Frame:
    path: Path
    content: str
    camera: str | None = None
    # Its source's way to get it. Without one, `path` is a file.
    fetch: Callable[[], bytes] | None = field(default=None, compare=False)

    @classmethod
    def holding(cls, data: bytes) -> "Frame":
        return cls(Path("in memory"), content_digest(data), fetch=partial(bytes, data))

    def read(self) -> bytes:
        """The file's bytes, checked so that no cache files them under an outdated digest."""
        try:
            data = self.fetch() if self.fetch else read_bytes(self.path)
        except UnreachableError:
            raise
        except VeriCamError as error:
            raise FrameChangedError(str(error)) from error
        if content_digest(data) != self.content:
            raise FrameChangedError(f"{self.path} changed after it was catalogued. Run again.")
        return data
