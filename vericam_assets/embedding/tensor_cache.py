"""Training images that stay on the GPU, so that a batch costs one gather there."""

import math
import threading
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from vericam_assets.embedding.batch_embedder import BatchEmbedder
from vericam_assets.sources.frames import Frame

# The rest of the GPU's free memory is for the network.
_SHARE = 0.25


class TensorCache:
    """Each image is decoded and sent over at its first use."""

    def __init__(self, batch_embedder: BatchEmbedder, capacity: int) -> None:
        blank, self._device = batch_embedder.embedder.blank(), batch_embedder.embedder.device
        self._batch_embedder = batch_embedder
        self._pixels = blank.new_empty((capacity, *blank.shape[1:]), device=self._device)
        self._rows: dict[str, int] = {}
        self._lock = threading.Lock()

    def __call__(self, frames: Sequence[Frame]) -> Tensor:
        with self._lock:
            rows = self._rows
            if new := {frame.content: frame for frame in frames if frame.content not in rows}:
                places = range(len(rows), len(rows) + len(new))
                pixels = self._batch_embedder.pixels(list(new.values()))
                self._pixels[places.start : places.stop] = sent(pixels, self._device)
                rows.update(zip(new, places, strict=True))
            return self._pixels[sent(torch.tensor([rows[f.content] for f in frames]), self._device)]


def sent(values: Tensor, device: torch.device) -> Tensor:
    """From pinned memory, a copy need not wait for the GPU's queue."""
    if device.type != "cuda":
        return values
    # In a new thread, pinning would otherwise take memory on the first GPU.
    with torch.cuda.device(device):
        return values.pin_memory().to(device, non_blocking=True)


def room_on(device: torch.device) -> float:
    """The bytes that a bank may take. On a CPU, the disk cache is fast enough."""
    return _SHARE * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0


def pixel_source(batch_embedder: BatchEmbedder, images: int) -> Callable[[Sequence[Frame]], Tensor]:
    """Gives batches on the network's device: from a bank if all `images` fit in one."""
    device = batch_embedder.embedder.device
    if images * math.prod(batch_embedder.embedder.blank().shape) <= room_on(device):
        return TensorCache(batch_embedder, images)
    return lambda frames: sent(batch_embedder.pixels(frames), device)
