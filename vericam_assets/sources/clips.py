"""A few frames of a video clip, reached by seeking, so that its length hardly matters."""

import io
from collections.abc import Callable, Iterator
from functools import cache
from importlib.metadata import version
from itertools import islice
from typing import IO, TYPE_CHECKING

import numpy as np
from PIL import Image

from vericam_assets.core.files import digest
from vericam_assets.core.home_cache import array_cache
from vericam_assets.parameters import METHOD
from vericam_assets.sources import edges, looks
from vericam_assets.sources.images import MAX_PIXELS, UnreadableImageError

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

DAMAGED = "clip that is truncated or damaged"
_SAMPLES = 4
# Where a clip has no keyframe to seek to, a sample is at most this many frames after the last.
_STEP = 8
# Of the length that its header gives.
_WHOLE = 0.9
_LONGEST_SIDE = 1280
# A playlist under a clip's name could make FFmpeg open other files and addresses.
_OPTIONS = {
    "format_whitelist": "mov,avi,matroska,mpeg,mpegts,asf,flv,ogg,mxf,mjpeg,h264,hevc,dhav,m4v",
    "protocol_whitelist": "none",
}


@cache
def decoder() -> str:
    """Another may give other pixels."""
    return version("av")


def pictures_of(identity: str, opening: Callable[[], IO[bytes]]) -> list[bytes]:
    """JPEG files of the clip's most typical sample, and of any that show something else."""
    cache, key = array_cache(), digest(identity)
    if (held := cache.get("clips", key)) is None:
        with opening() as file:
            held = np.array([_encoded(sample) for sample in _scenes(_samples(file))])
        cache.put("clips", key, held)
    pictures: list[bytes] = held.tolist()
    return pictures


def _encoded(sample: Image.Image) -> bytes:
    sample.save(buffer := io.BytesIO(), "JPEG", quality=95)
    return buffer.getvalue()


def _scenes(samples: list[Image.Image]) -> list[Image.Image]:
    greys = [np.asarray(sample.convert("L")) for sample in samples]
    # A clip may fade in from black.
    least = METHOD.blank.detail_below
    rows = [row for row, grey in enumerate(greys) if looks.measure(grey)["texture"] >= least] or [0]
    signatures = np.array([edges.edge_signature(greys[row]) for row in rows], np.float32)
    signatures /= np.linalg.norm(signatures, axis=1, keepdims=True) + 1e-6
    alike = signatures @ signatures.T
    chosen = [int(alike.sum(axis=1).argmax())]
    for row in range(len(rows)):
        if row not in chosen and alike[row, chosen].max() < METHOD.views.keyframes_below:
            chosen.append(row)
    return [samples[rows[row]] for row in chosen]


def _samples(file: IO[bytes]) -> list[Image.Image]:
    import av

    try:
        with av.open(file, "r", container_options=_OPTIONS) as clip:
            if not (stream := clip.streams.best("video")):
                raise UnreadableImageError("clip without pictures")
            assert isinstance(stream, av.VideoStream)
            if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
                raise UnreadableImageError(f"clip of more than {MAX_PIXELS:,} pixels a frame")
            stream.codec_context.thread_count = 1
            if not (samples := [_upright(frame) for frame in _frames(clip, stream)]):
                raise UnreadableImageError(DAMAGED)
            return samples
    except (av.FFmpegError, AttributeError, ValueError) as error:
        raise UnreadableImageError(DAMAGED) from error


def _frames(clip: "InputContainer", stream: "VideoStream") -> Iterator["VideoFrame"]:
    keyframes, frames = _keyframes(clip, stream), stream.frames or _STEP * _SAMPLES
    wanted = -(-_SAMPLES // max(len(keyframes), 1))
    step = int(np.clip(frames // (2 * _SAMPLES), 1, _STEP))
    for time in keyframes or [0]:
        if keyframes:
            clip.seek(time, stream=stream)
        yield from islice(clip.decode(stream), 0, (wanted - 1) * step + 1, step)


def _keyframes(clip: "InputContainer", stream: "VideoStream") -> list[int]:
    """The times of a few, spread from start to end. A bare stream has no times to seek by."""
    assert stream.time_base
    length = stream.duration or (clip.duration or 0) / 1e6 / stream.time_base
    # The header of a file that was cut short still counts the frames that it lost.
    if stream.frames and stream.average_rate and clip.format.name == "avi":
        length = float(stream.frames / stream.average_rate / stream.time_base)
    if not length:
        return []
    found, start = set[int](), stream.start_time or 0
    for share in np.linspace(0, 1, _SAMPLES):
        clip.seek(start + int(share * length), stream=stream)
        packets = (packet for packet in clip.demux(stream) if packet.size)
        found.update(packet.pts or packet.dts or 0 for packet in islice(packets, 1))
    # Reading the last packets decodes none. Where only the whole has a length, sound may fill it.
    clip.seek(max(found, default=start), stream=stream)
    ends = (
        ((packet.pts or packet.dts or 0) + (packet.duration or 0)) * packet.time_base
        for packet in clip.demux([stream] if stream.duration else list(clip.streams))
        if packet.size
    )
    if max(ends, default=0) < (start + _WHOLE * length) * stream.time_base:
        raise UnreadableImageError(DAMAGED)
    return sorted(found)


def _upright(frame: "VideoFrame") -> Image.Image:
    scale = min(1, _LONGEST_SIDE / max(frame.width, frame.height))
    size = {"width": round(frame.width * scale), "height": round(frame.height * scale)}
    picture: Image.Image = frame.to_image(**size, interpolation="AREA")
    return picture.rotate(frame.rotation, expand=True)
