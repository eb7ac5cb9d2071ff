"""Feed images to a network, reusing whatever the cache holds for their content."""

import hashlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from tqdm import tqdm

from vericam_assets.datasets.cache import ArrayCache
from vericam_assets.datasets.frames import Frame
from vericam_assets.datasets.images import Pixels, UnreadableImageError, load_pixels
from vericam_assets.embedding.devices import autocast
from vericam_assets.embedding.networks import Embedder, GridEmbedder
from vericam_assets.errors import VeriCamError
from vericam_assets.files import digest

BATCH = 32
# Raise this when decoding or a network changes, so that cached arrays are left unused.
_CACHE_FORMAT = 1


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
    """Decoded pixels, patch features and embeddings of frames, for one network."""

    def __init__(self, embedder: Embedder, cache: ArrayCache | None = None) -> None:
        self.embedder = embedder
        self._cache = cache
        network = embedder.network
        self._shape = (network.height, network.width, network.fit)

    def pixels(self, frames: Sequence[Frame]) -> Tensor:
        return self._cached(f"pixels-{digest(_CACHE_FORMAT, self._shape)}", frames, self._decode)

    def patches(self, frames: Sequence[Frame]) -> Tensor:
        return self._cached(self._patch_space, frames, self._run_backbone)

    def patches_of(self, name: str, draw: Callable[[], list[Pixels]]) -> Tensor:
        """The patch features of images that are drawn rather than read, cached under `name`."""
        array = self._cache.get(self._patch_space, name) if self._cache else None
        if array is None:
            array = self._patches_from(torch.from_numpy(np.stack(draw())))
            if self._cache:
                self._cache.put(self._patch_space, name, array)
        return torch.from_numpy(array)

    def embed(self, frames: Sequence[Frame], title: str | None = None) -> NDArray[np.float32]:
        space = self._space("embeddings", self.embedder)
        parts = [self._cached(space, batch, self._run_network) for batch in batches(frames, title)]
        return torch.cat(parts).numpy()

    @cached_property
    def _patch_space(self) -> str:
        return self._space("patches", self.embedder.backbone)

    def _space(self, kind: str, module: nn.Module) -> str:
        network = self.embedder.network
        identity = (network.backbone, network.layers, network.options, weights_digest(module))
        return f"{kind}-{digest(_CACHE_FORMAT, self._shape, identity)}"

    def _decode(self, frames: Sequence[Frame]) -> list[Pixels]:
        def load(frame: Frame) -> Pixels:
            try:
                return load_pixels(frame.read(), *self._shape)
            except UnreadableImageError as error:
                raise VeriCamError(f"{frame.path}: {error}.") from error

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(load, frames))

    def _run_backbone(self, frames: Sequence[Frame]) -> NDArray:
        return self._patches_from(self.pixels(frames))

    @torch.no_grad()
    def _patches_from(self, pixels: Tensor) -> NDArray:
        assert isinstance(self.embedder, GridEmbedder)
        with autocast(self.embedder.device):
            return self.embedder.patches(pixels).cpu().numpy()

    @torch.no_grad()
    def _run_network(self, frames: Sequence[Frame]) -> NDArray:
        if isinstance(self.embedder, GridEmbedder):
            vectors: Tensor = self.embedder.head(self.patches(frames))
        else:
            with autocast(self.embedder.device):
                vectors = self.embedder(self.pixels(frames))
        return vectors.cpu().numpy()

    def _cached(
        self,
        space: str,
        frames: Sequence[Frame],
        compute: Callable[[Sequence[Frame]], Iterable[NDArray]],
    ) -> Tensor:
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
        return torch.from_numpy(np.stack([arrays[frame.content] for frame in frames]))
