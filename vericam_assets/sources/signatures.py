"""The edge signatures of catalogued frames, which were kept when the files were first read."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

import numpy as np

from vericam_assets.core.files import digest
from vericam_assets.core.home_cache import small_cache
from vericam_assets.core.parallel import in_order
from vericam_assets.core.small_cache import SmallCache
from vericam_assets.parameters import METHOD
from vericam_assets.sources import edges
from vericam_assets.sources.frames import Frame
from vericam_assets.sources.images import decode_grey


def signature_cache() -> SmallCache:
    return small_cache(f"edges-{digest(asdict(METHOD.bars), asdict(METHOD.edges))}")


def signature_of(picture: bytes) -> bytes:
    return edges.edge_signature(decode_grey(picture, edges.SIZE)[0]).tobytes()


def signatures_of(frames: Sequence[Frame]) -> edges.Signatures:
    return unpack(measured(signature_cache(), signature_of, frames))


def measured(
    cache: SmallCache, measure: Callable[[bytes], bytes], frames: Sequence[Frame]
) -> list[bytes]:
    """What `measure` makes of each picture. A file is read only if the cache lacks that."""
    frames = list(frames)
    held = cache.get([frame.content for frame in frames])
    if lost := [frame for frame in frames if frame.content not in held]:
        made = in_order(lambda frame: (frame.content, measure(frame.read())), lost)
        cache.put(found := dict(made))
        held |= found
    return [held[frame.content] for frame in frames]


def unpack(stored: Sequence[bytes | None]) -> edges.Signatures:
    """A missing signature is all 0, and so matches nothing."""
    joined = b"".join(each or bytes(edges.LENGTH) for each in stored)
    return np.frombuffer(joined, np.int8).reshape(-1, edges.LENGTH)
