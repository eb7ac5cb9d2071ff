"""What a network sees in a few frames of each view. torch loads only if one of them is new."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import chain

import numpy as np

from vericam_assets.clustering.graph import Vectors
from vericam_assets.core.files import digest
from vericam_assets.core.home_cache import array_cache, small_cache
from vericam_assets.core.parallel import in_order
from vericam_assets.embedding.signature import SHORT_SIDE, SIGNATURE_LENGTH, measure_signature
from vericam_assets.nn.checkpoint_files import Named
from vericam_assets.nn.choices import chosen_precision
from vericam_assets.nn.model_kinds import BUILT_IN
from vericam_assets.parameters import METHOD
from vericam_assets.sources.frames import Frame
from vericam_assets.sources.images import decode

log = logging.getLogger(__name__)

# Embeddings that are stored at once. A run that is stopped loses no more.
_STORED = 64


@dataclass(frozen=True)
class ModelNote:
    # BUILT_IN, a registry URI or a checkpoint's name.
    name: str
    digest: str
    description: str
    # How many of an embedding's first numbers are a plain layout.
    layout: int = 0


def note_of(named: Named | None) -> ModelNote:
    if not named:
        # Raise the number with anything else that changes the built-in model's embeddings.
        return ModelNote(BUILT_IN, digest(1, asdict(own := METHOD.built_in)), BUILT_IN, own.layout)
    from vericam_assets.embedding.checkpoints import read_card

    backbone = read_card(named.checkpoint).preset.network.backbone
    return ModelNote(named.name, named.digest, f"{backbone}, trained with labels")


def embed(named: Named | None, frames: Sequence[Frame], device: str) -> list[bytes]:
    """Each frame's device signature and then its embedding, in half precision."""
    model = named.digest if named else note_of(None).digest
    cache = small_cache(f"embeddings-{digest(model, chosen_precision())}")
    held = cache.get([frame.content for frame in frames])
    if new := [frame for frame in frames if frame.content not in held]:
        log.info("Showing %s keyframes to the network.", f"{len(new):,}")
        made: dict[str, bytes] = {}
        signatures = in_order(
            lambda frame: measure_signature(decode(frame.read(), SHORT_SIDE)), new
        )
        for frame, *parts in zip(new, signatures, _embeddings(named, new, device), strict=True):
            made[frame.content] = held[frame.content] = (
                np.hstack(parts).astype(np.float16).tobytes()
            )
            if len(made) == _STORED or frame is new[-1]:
                cache.put(made)
                made = {}
    return [held[frame.content] for frame in frames]


def _embeddings(named: Named | None, frames: Sequence[Frame], device: str) -> "chain[Vectors]":
    from vericam_assets.embedding.batch_embedder import BatchEmbedder
    from vericam_assets.embedding.checkpoints import load_checkpoint
    from vericam_assets.embedding.plain_head import built_in_embedder
    from vericam_assets.nn.devices import choose_device

    place, cache = choose_device(device), array_cache()
    embedder = (
        load_checkpoint(named.checkpoint)[0].to(place) if named else built_in_embedder(place, cache)
    )
    # A trained model can use the features that its training left.
    batch_embedder = BatchEmbedder(embedder, cache if named else None)
    return chain.from_iterable(batch_embedder.embeddings(frames, "Embedding"))


def unpack_embeddings(stored: Sequence[bytes], model: ModelNote) -> list[Vectors]:
    """The device signatures, the layouts, and the rest of the embeddings."""
    halves = np.frombuffer(b"".join(stored), np.float16)
    rows = halves.reshape(len(stored), -1 if stored else 0).astype(np.float32)
    return np.hsplit(rows, [SIGNATURE_LENGTH, SIGNATURE_LENGTH + model.layout])
