"""Decode one batch of frames and pass it through a network."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from vericam_assets.core.errors import VeriCamError
from vericam_assets.embedding.cpu_layers import sharing_weights, with_fast_layers
from vericam_assets.embedding.grid_head import Features
from vericam_assets.embedding.networks import Embedder, GridEmbedder
from vericam_assets.embedding.signature import measure_signature
from vericam_assets.nn import devices
from vericam_assets.sources.bars import inside_bars
from vericam_assets.sources.frames import Frame
from vericam_assets.sources.images import Pixels, UnreadableImageError, decode, fit_pixels

# A few images' activations stay in the processor's cache, which is faster than a whole batch.
_CPU_PASS = 4


def as_features(records: NDArray) -> Features:
    return Features(*(torch.from_numpy(records[name].copy()) for name in Features._fields))


class Runner:
    """It keeps nothing, and several threads may use it at once."""

    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        network = embedder.network
        self.shape = (network.height, network.width, network.fit)
        self.precision = devices.frozen_precision(embedder.device)
        self._copies: dict[int, GridEmbedder] = {}

    def pixels(self, frames: Sequence[Frame]) -> NDArray:
        return np.stack([fit_pixels(self._decode(frame), *self.shape) for frame in frames])

    def records(self, frames: Sequence[Frame]) -> NDArray:
        """A record of `Features` for each frame."""
        arrays = {name: t.cpu().numpy() for name, t in self._features(frames)._asdict().items()}
        records = np.empty(
            len(frames), [(name, a.dtype, a.shape[1:]) for name, a in arrays.items()]
        )
        for name, array in arrays.items():
            records[name] = array
        return records

    def embed(self, frames: Sequence[Frame]) -> NDArray:
        """From the pixels to the embedding, the batch stays on the network's device."""
        if isinstance(self.embedder, GridEmbedder):
            return self.embed_features(self._features(frames))
        return self.embed_pixels(self.pixels(frames))

    @torch.no_grad()
    def embed_features(self, features: Features) -> NDArray:
        vectors: Tensor = self.embedder.head(features)
        return vectors.cpu().numpy()

    @torch.no_grad()
    def embed_pixels(self, pixels: NDArray) -> NDArray:
        with devices.autocast(self.embedder.device):
            vectors: Tensor = self.embedder(torch.from_numpy(pixels))
        return vectors.cpu().numpy()

    @torch.no_grad()
    def patches(self, pixels: Sequence[Pixels]) -> Tensor:
        device, frozen = self.embedder.device, self._frozen()
        step = _CPU_PASS if device.type == "cpu" else len(pixels)
        parts = torch.from_numpy(np.stack(pixels)).split(step)
        with devices.autocast(device, self.precision):
            patches = [frozen.patches(part) for part in parts]
        return torch.cat(patches)

    def _frozen(self) -> GridEmbedder:
        """Some timm backbones gather features by hooks, in a place that threads must not share."""
        assert isinstance(self.embedder, GridEmbedder)
        modules = self.embedder.modules()
        hooked = any(each._forward_hooks or each._forward_pre_hooks for each in modules)
        if (user := threading.get_ident() if hooked else 0) not in self._copies:
            network = sharing_weights(self.embedder) if hooked else self.embedder
            on_cpu = network.device.type == "cpu"
            self._copies[user] = with_fast_layers(network, self.precision) if on_cpu else network
        return self._copies[user]

    def _decode(self, frame: Frame) -> Image.Image:
        try:
            picture = decode(frame.read(), max(self.shape[:2]))
        except UnreadableImageError as error:
            raise VeriCamError(f"{frame.path}: {error}.") from error
        if not self.embedder.plain:
            return picture
        rows, columns = inside_bars(np.asarray(picture.convert("L")))
        return picture.crop((columns.start, rows.start, columns.stop, rows.stop))

    def _features(self, frames: Sequence[Frame]) -> Features:
        """From one decoding of each frame."""
        if self.embedder.plain:
            return Features(self.patches(list(self.pixels(frames))), torch.empty(len(frames), 0))
        pictures = map(self._decode, frames)
        seen = [(fit_pixels(each, *self.shape), measure_signature(each)) for each in pictures]
        pixels, signatures = zip(*seen, strict=True)
        return Features(self.patches(pixels), torch.from_numpy(np.stack(signatures)))
