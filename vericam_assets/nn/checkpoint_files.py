"""What can be known of a checkpoint without torch, which takes seconds to load."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import safetensors

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import check_format, file_digest
from vericam_assets.nn.model_kinds import EMBEDDER

FORMAT = 1
CHECKPOINT = "checkpoint.safetensors"


@dataclass(frozen=True)
class Named:
    """A trained model, under its registry URI or its file's name."""

    name: str
    checkpoint: Path

    @cached_property
    def digest(self) -> str:
        return file_digest(self.checkpoint)


def read_metadata(path: Path, kind: str | None = None) -> dict[str, Any]:
    """With a `kind`, a checkpoint of any other is refused."""
    try:
        with safetensors.safe_open(path, "np") as file:
            record: dict[str, Any] = json.loads(file.metadata()["vericam"])
    except OSError as error:
        raise VeriCamError(f"Cannot read {path}: {error}.") from error
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise VeriCamError(
            f"{path} is not a whole VeriCam checkpoint in safetensors format."
        ) from error
    check_format(path, record.pop("format", None), FORMAT)
    if kind and (found := record.pop("kind", EMBEDDER)) != kind:
        raise VeriCamError(f"{path} is a {found}, not a {kind}.")
    return record
