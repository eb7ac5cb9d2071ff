"""A catalogued image, known by its content."""

from dataclasses import dataclass
from pathlib import Path

from vericam_assets.errors import VeriCamError
from vericam_assets.files import content_digest, read_bytes


class FrameChangedError(VeriCamError):
    """A file is no longer what the catalogue says."""


@dataclass(frozen=True)
class Frame:
    path: Path
    content: str
    camera: str | None = None

    def read(self) -> bytes:
        """The file's bytes, checked so that no cache files them under an outdated digest."""
        try:
            data = read_bytes(self.path)
        except VeriCamError as error:
            raise FrameChangedError(str(error)) from error
        if content_digest(data) != self.content:
            raise FrameChangedError(f"{self.path} changed after it was catalogued. Run again.")
        return data
