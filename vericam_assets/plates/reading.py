"""From crops to text, and how near that is to the truth."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from vericam_assets.core.errors import VeriCamError
from vericam_assets.plates import tokens
from vericam_assets.plates.parseq import PARSeq
from vericam_assets.plates.settings import HEIGHT, WIDTH
from vericam_assets.sources.images import Pixels, UnreadableImageError, load_pixels

_BATCH = 128
# A plate has capitals and digits, whatever else the published weights have learnt.
_ON_NO_PLATE = torch.tensor(
    [False, *(not (each.isupper() or each.isdigit()) for each in tokens.CHARACTERS)]
)


class UnreadableCropError(VeriCamError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"Cannot read {path}: {reason}.")
        self.reason = reason


def load_crop(path: Path, data: bytes | None = None) -> Pixels:
    try:
        return load_pixels(data or path.read_bytes(), HEIGHT, WIDTH, "stretch")
    except (UnreadableImageError, OSError) as error:
        raise UnreadableCropError(path, getattr(error, "strerror", str(error))) from error


@torch.no_grad()
def read_plates(reader: PARSeq, crops: Sequence[Pixels] | Pixels) -> list[tuple[str, float]]:
    """Each crop's text, and the product of its tokens' probabilities."""
    reader.eval()
    readings = []
    for start in range(0, len(crops), _BATCH):
        logits = reader(torch.from_numpy(np.stack(list(crops[start : start + _BATCH])))).cpu()
        chances, best = logits.softmax(-1).masked_fill(_ON_NO_PLATE, 0).max(-1)
        for row, sure in zip(best.tolist(), chances.tolist(), strict=True):
            text = tokens.decode(row[: tokens.MAX_LENGTH])
            readings.append((text, math.prod(sure[: len(text) + 1])))
    return readings
