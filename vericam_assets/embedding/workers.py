"""Run whole batches side by side, on threads or on Ray, so that decoding overlaps inference."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from vericam_assets.core import remote
from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.parallel import batches, in_order
from vericam_assets.embedding.networks import Embedder
from vericam_assets.embedding.runner import Runner
from vericam_assets.nn.devices import choose_device
from vericam_assets.sources.frames import Frame, FrameChangedError

T = TypeVar("T")
R = TypeVar("R")
# A method of Runner.
Step = Callable[[Runner, Sequence[Frame]], NDArray]


def side_by_side(work: Callable[[T], R], tasks: Iterable[T], count: int) -> Iterator[R]:
    """Share torch's threads among `count` batches: as a rule, one thread a batch.

    That beats sharing out each small operation, and leaves no core idle while images are decoded.
    """
    threads = torch.get_num_threads()
    together = max(min(threads, count), 1)
    # New threads take this setting over.
    torch.set_num_threads(threads // together)
    try:
        yield from in_order(work, tasks, together)
    finally:
        torch.set_num_threads(threads)


def on_ray(embedder: Embedder, step: Step, tasks: Sequence[Sequence[Frame]]) -> Iterator[NDArray]:
    start = partial(_start_worker, copy.deepcopy(embedder).cpu(), step)
    for batch, outcome in zip(tasks, remote.on_ray(start, tasks, gpus=True), strict=True):
        if isinstance(outcome, FrameChangedError):
            # If a file has really changed, reading it here says so.
            for frame in batch:
                frame.read()
            raise remote.NotSharedError(batch[0].path.parent)
        if isinstance(outcome, VeriCamError):
            raise outcome
        yield outcome


def _start_worker(embedder: Embedder, step: Step) -> Callable[[Sequence[Frame]], NDArray]:
    """Ray shows a worker only the GPU that it was given, and sets its number of threads."""
    work = partial(step, Runner(embedder.to(choose_device("auto"))))

    def run(frames: Sequence[Frame]) -> NDArray:
        parts = list(batches(frames, -(-len(frames) // torch.get_num_threads())))
        return np.concatenate(list(side_by_side(work, parts, len(parts))))

    return run
