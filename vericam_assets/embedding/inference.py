"""Feed images to a network, reusing whatever the cache holds for their content."""

import hashlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn
from tqdm import tqdm

from vericam_assets.datasets.cache import ArrayCache
from vericam_assets.datasets.frames import Frame
from vericam_assets.datasets.images import Pixels, UnreadableImageError, decode, fit_pixels
from vericam_assets.embedding.devices import autocast, frozen_precision
from vericam_assets.embedding.grid_head import Features
from vericam_assets.embedding.networks import Embedder, GridEmbedder
from vericam_assets.embedding.signature import measure_signature
from vericam_assets.errors import VeriCamError
from vericam_assets.files import digest

BATCH = 32
# A few images' activations stay in the processor's cache, which is faster than a whole batch.
_CPU_BATCH = 8
# Raise this when decoding or a network changes, so that cached arrays are left unused.
_CACHE_FORMAT = 2

T = TypeVar("T")


def weights_digest(module: nn.Module) -> str:
    hasher = hashlib.sha256()
    for tensor in module.state_dict().values():
        hasher.update(tensor.cpu().contiguous().numpy().tobytes())
    return hasher.hexdigest()


def batches(frames: Sequence[Frame], title: str | None = None) -> Iterator[Sequence[Frame]]:
    """Slices of `frames`, with a progress bar if there is a title."""
    hidden = None if title else True
    with tqdm(total=len(frames), desc=title, unit="image", leave=False, disable=hidden) as bar:
        for start in range(0, len(frames), BATCH):
            yield (batch := frames[start : start + BATCH])
            bar.update(len(batch))


class Feeder:
    """Decoded pixels, features and embeddings of frames, for one network."""

    def __init__(self, embedder: Embedder, cache: ArrayCache | None = None) -> None:
        self.embedder = embedder
        self._cache = cache
        network = embedder.network
        self._shape = (network.height, network.width, network.fit)

    def pixels(self, frames: Sequence[Frame]) -> Tensor:
        space = f"pixels-{digest(_CACHE_FORMAT, self._shape)}"
        pixels = self._cached(space, frames, lambda missing: self._decode(missing, self._fit))
        return torch.from_numpy(pixels)

    def features(self, frames: Sequence[Frame]) -> Features:
        records = self._cached(self._patch_space, frames, self._extract)
        return Features(*(torch.from_numpy(records[name].copy()) for name in Features._fields))

    def patches_of(self, name: str, draw: Callable[[], list[Pixels]]) -> Tensor:
        """The patch features of images that are drawn rather than read, cached under `name`."""
        array = self._cache.get(self._patch_space, name) if self._cache else None
        if array is None:
            array = self._run_backbone(draw())
            if self._cache:
                self._cache.put(self._patch_space, name, array)
        return torch.from_numpy(array)

    def embed(self, frames: Sequence[Frame], title: str | None = None) -> NDArray[np.float32]:
        space = self._space("embeddings", self.embedder)
        parts = [self._cached(space, batch, self._run_network) for batch in batches(frames, title)]
        return np.concatenate(parts)

    @cached_property
    def _patch_space(self) -> str:
        return self._space("patches", self.embedder.backbone)

    def _space(self, kind: str, module: nn.Module) -> str:
        network, precision = self.embedder.network, str(frozen_precision(self.embedder.device))
        identity = (network.backbone, network.layers, network.options, weights_digest(module))
        return f"{kind}-{digest(_CACHE_FORMAT, self._shape, identity, precision)}"

    def _fit(self, picture: Image.Image) -> Pixels:
        return fit_pixels(picture, *self._shape)

    def _decode(self, frames: Sequence[Frame], use: Callable[[Image.Image], T]) -> list[T]:
        def load(frame: Frame) -> T:
            try:
                return use(decode(frame.read(), max(self._shape[:2])))
            except UnreadableImageError as error:
                raise VeriCamError(f"{frame.path}: {error}.") from error

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(load, frames))

    def _extract(self, frames: Sequence[Frame]) -> NDArray:
        """A record of `Features` for each frame, from one decoding."""
        decoded = self._decode(frames, lambda seen: (self._fit(seen), measure_signature(seen)))
        pixels, signatures = zip(*decoded, strict=True)
        arrays = self._run_backbone(pixels), np.stack(signatures)
        fields = zip(Features._fields, arrays, strict=True)
        kind = np.dtype([(name, array.dtype, array.shape[1:]) for name, array in fields])
        return np.array(list(zip(*arrays, strict=True)), kind)

    @torch.no_grad()
    def _run_backbone(self, pixels: Sequence[Pixels]) -> NDArray:
        assert isinstance(self.embedder, GridEmbedder)
        device = self.embedder.device
        parts = torch.from_numpy(np.stack(pixels)).split(
            _CPU_BATCH if device.type == "cpu" else BATCH
        )
        with autocast(device, frozen=True):
            return np.concatenate([self.embedder.patches(part).cpu().numpy() for part in parts])

    @torch.no_grad()
    def _run_network(self, frames: Sequence[Frame]) -> NDArray:
        if isinstance(self.embedder, GridEmbedder):
            vectors: Tensor = self.embedder.head(self.features(frames))
        else:
            with autocast(self.embedder.device):
                vectors = self.embedder(self.pixels(frames))
        return vectors.cpu().numpy()

    def _cached(
        self,
        space: str,
        frames: Sequence[Frame],
        compute: Callable[[Sequence[Frame]], Iterable[NDArray]],
    ) -> NDArray:
        distinct = {frame.content: frame for frame in frames}
        cache = self._cache
        held = ((key, cache.get(space, key)) for key in distinct) if cache else ()
        arrays = {key: array for key, array in held if array is not None}
        if missing := [frame for key, frame in distinct.items() if key not in arrays]:
            computed = itertools.chain.from_iterable(map(compute, batches(missing)))
            for frame, array in zip(missing, computed, strict=True):
                arrays[frame.content] = array
                if cache:
                    cache.put(space, frame.content, array)
        return np.stack([arrays[frame.content] for frame in frames])
