"""Feed images to a network, reusing whatever the cache holds for their content."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from tqdm import tqdm

from vericam_assets.core import remote
from vericam_assets.core.cache import ArrayCache
from vericam_assets.core.files import digest
from vericam_assets.core.parallel import batches, in_order
from vericam_assets.embedding import workers
from vericam_assets.embedding.grid_head import Features
from vericam_assets.embedding.networks import Embedder, GridEmbedder
from vericam_assets.embedding.runner import Runner, as_features
from vericam_assets.parameters import METHOD
from vericam_assets.sources.frames import Frame

BATCH = 32
# Small enough that a few dozen frames occupy several cores.
_CPU_BATCH = 8
# Raise this when decoding or a network changes, so that cached arrays are left unused.
_CACHE_FORMAT = 3

Frames = Sequence[Frame]


def weights_digest(module: nn.Module) -> str:
    hasher = hashlib.sha256()
    for tensor in module.state_dict().values():
        hasher.update(tensor.cpu().contiguous().numpy().tobytes())
    return hasher.hexdigest()


class BatchEmbedder:
    """Decoded pixels, features and embeddings of frames, for one network."""

    def __init__(self, embedder: Embedder, cache: ArrayCache | None = None) -> None:
        self.embedder = embedder
        self._cache = cache
        self._runner = Runner(embedder)
        self._pixel_space = f"pixels-{digest(_CACHE_FORMAT, self._runner.shape)}"

    def pixels(self, frames: Frames) -> Tensor:
        def load(batch: Frames) -> NDArray:
            return self._cached(self._pixel_space, batch, self._runner.pixels)

        return torch.from_numpy(np.concatenate(list(in_order(load, batches(frames, _CPU_BATCH)))))

    def features(self, frames: Frames) -> Features:
        """For a few frames."""
        return as_features(self._cached(self._patch_space, frames, self._runner.records))

    def each_features(self, frames: Frames, title: str | None = None) -> Iterator[Features]:
        """A batch at a time."""

        def compute(_: int, missing: Frames) -> NDArray:
            return self._runner.records(missing)

        records = self._stream(frames, title, [self._patch_space], compute, Runner.records)
        return (as_features(batch) for batch in records)

    def embed(self, frames: Frames, title: str | None = None) -> NDArray[np.float32]:
        return np.concatenate(list(self.embeddings(frames, title)))

    def embeddings(self, frames: Frames, title: str | None = None) -> Iterator[NDArray]:
        """A batch at a time, so that neither images nor vectors have to fit in memory."""
        runner, cache = self._runner, self._cache
        if isinstance(self.embedder, GridEmbedder):
            inputs, size = self._patch_space, 2 * math.prod(self.embedder.grid_shape)
        else:
            inputs, size = self._pixel_space, 3 * math.prod(runner.shape[:2])
        # Cached inputs spare the next model most of the work, but are far larger than embeddings.
        # Were all kept, a large collection would push its own out before their next use.
        room = cache.max_bytes // 2 // size if cache else 0

        def compute(start: int, missing: Frames) -> NDArray:
            keep = start < room
            if not (cache and (keep or any(cache.has(inputs, f.content) for f in missing))):
                return runner.embed(missing)
            if inputs == self._pixel_space:
                return runner.embed_pixels(self._cached(inputs, missing, runner.pixels, keep))
            records = self._cached(inputs, missing, runner.records, keep)
            return runner.embed_features(as_features(records))

        spaces = [self._space("embeddings", self.embedder)]
        if inputs != self._pixel_space:
            spaces.append(inputs)
        return self._stream(frames, title, spaces, compute, Runner.embed)

    def _stream(
        self,
        frames: Frames,
        title: str | None,
        spaces: Sequence[str],
        compute: Callable[[int, Frames], NDArray],
        step: workers.Step,
    ) -> Iterator[NDArray]:
        """Arrays of the first of `spaces`. `compute` takes a batch's first row and what it lacks.

        Any Ray cluster takes the `step` in its place, for frames that are in none of the spaces.
        """
        beyond_a_few = islice(self._lacking(frames, spaces), remote.FEWEST_IMAGES - 1, None)
        far = remote.ray_address() and any(beyond_a_few)
        size = BATCH if far or self.embedder.device.type != "cpu" else _CPU_BATCH
        fetched = self._from_ray(frames, spaces, step) if far else None

        def finish(task: tuple[int, Mapping[str, NDArray]]) -> NDArray:
            start, given = task

            def fill(missing: Frames) -> list[NDArray]:
                own = [frame for frame in missing if frame.content not in given]
                rest = iter(compute(start, own) if own else ())
                return [given[f.content] if f.content in given else next(rest) for f in missing]

            return self._cached(spaces[0], frames[start : start + size], fill)

        starts = range(0, len(frames), size)
        tasks = ((start, next(fetched) if fetched else {}) for start in starts)
        hidden = None if title else True
        with tqdm(total=len(frames), desc=title, unit="image", leave=False, disable=hidden) as bar:
            for arrays in workers.side_by_side(finish, tasks, len(starts)):
                bar.update(len(arrays))
                yield arrays

    def _from_ray(
        self, frames: Frames, spaces: Sequence[str], step: workers.Step
    ) -> Iterator[dict[str, NDArray]]:
        """For each batch, by content, the arrays of the frames that the cache lacked."""
        lacking = [list(self._lacking(batch, spaces)) for batch in batches(frames, BATCH)]
        results = workers.on_ray(self.embedder, step, [batch for batch in lacking if batch])
        for batch in lacking:
            arrays = next(results) if batch else ()
            yield {frame.content: array for frame, array in zip(batch, arrays, strict=True)}

    @cached_property
    def _patch_space(self) -> str:
        return self._space("patches", self.embedder.backbone)

    def _space(self, kind: str, module: nn.Module) -> str:
        network, runner = self.embedder.network, self._runner
        identity = (network.backbone, network.layers, network.options, weights_digest(module))
        settings = _CACHE_FORMAT, asdict(METHOD.discriminant), runner.shape, str(runner.precision)
        return f"{kind}-{digest(settings, identity)}"

    def _lacking(self, frames: Frames, spaces: Sequence[str]) -> Iterator[Frame]:
        cache = self._cache
        return (f for f in frames if not (cache and any(cache.has(s, f.content) for s in spaces)))

    def _cached(
        self,
        space: str,
        frames: Frames,
        compute: Callable[[Frames], Iterable[NDArray]],
        keep: bool = True,
    ) -> NDArray:
        frames, cache = list(frames), self._cache
        distinct = {frame.content: frame for frame in frames}
        held = ((key, cache.get(space, key)) for key in distinct) if cache else ()
        arrays = {key: array for key, array in held if array is not None}
        if missing := [frame for key, frame in distinct.items() if key not in arrays]:
            for frame, array in zip(missing, compute(missing), strict=True):
                arrays[frame.content] = array
                if cache and keep:
                    cache.put(space, frame.content, array)
        return np.stack([arrays[frame.content] for frame in frames])
