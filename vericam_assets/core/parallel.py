"""Work on every core, with the results in order."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar, overload

if TYPE_CHECKING:
    from numpy.typing import NDArray

T = TypeVar("T")
R = TypeVar("R")


@cache
def cores() -> int:
    """Those that this process may use, which a container or a scheduler can limit."""
    # A machine that only trains has torch, but need not have joblib.
    if find_spec("joblib"):
        import joblib

        return int(joblib.cpu_count())
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@overload
def batches(items: "NDArray", size: int) -> "Iterator[NDArray]": ...
@overload
def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]: ...
def batches(items: Any, size: int) -> Iterator[Any]:
    return (items[start : start + size] for start in range(0, len(items), size))


def in_order(
    work: Callable[[T], R], items: Iterable[T], threads: int | None = None
) -> Generator[R, None, None]:
    """`map` on threads. `Executor.map` would hold a future for every item, and finish them all."""
    threads = threads or cores()
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 3 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def on_processes(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on a process for each core. `work` must pickle."""
    import joblib

    with joblib.parallel_config("loky", inner_max_num_threads=1, idle_worker_timeout=5):
        pool = joblib.Parallel(cores(), return_as="generator", batch_size=1)
    yield from pool(map(joblib.delayed(work), items))
