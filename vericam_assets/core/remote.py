"""Work on a Ray cluster, where VERICAM_RAY_ADDRESS names one. Only this module imports Ray."""

import logging
import os
import pickle
import re
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, TypeVar

from vericam_assets.core.errors import VeriCamError

log = logging.getLogger(__name__)

ADDRESS = "VERICAM_RAY_ADDRESS"
# Starting workers takes longer than a few images do.
FEWEST_IMAGES = 64

T = TypeVar("T")
R = TypeVar("R")


def ray_address() -> str | None:
    address = os.environ.get(ADDRESS) or None
    # Ray takes other words as an order to start a cluster, which listens on every interface.
    if address and not re.fullmatch(r"[^/\s]+:\d{1,5}", address):
        raise VeriCamError(f"{ADDRESS} must be the head node's host:port, not {address!r}.")
    if address and not find_spec("ray"):
        raise VeriCamError(f'{ADDRESS} needs the ray extra. In the clone: pip install ".[ray]"')
    return address


class NotSharedError(VeriCamError):
    """A worker does not see a file as this machine does."""

    def __init__(self, path: object) -> None:
        super().__init__(
            f"A Ray worker cannot read {path} as this machine does. Mount the images at the same "
            f"path on every node, or unset {ADDRESS}."
        )


class _Worker:
    """Tasks, results and errors travel pickled, between processes of the user's own cluster."""

    def __init__(self, start: Callable[[], Callable[[Any], Any]], release: str) -> None:
        if (own := version("vericam")) != release:
            raise VeriCamError(f"A Ray worker has VeriCam {own}, and this machine has {release}.")
        self._work = start()

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        try:
            outcome = self._work(pickle.loads(row["task"]))
        except VeriCamError as error:
            outcome = error
        return {"outcome": pickle.dumps(outcome)}


def on_ray(
    start: Callable[[], Callable[[T], R]], tasks: Iterable[T], *, gpus: bool = False
) -> Iterator[R | VeriCamError]:
    """Each task's result, or the user's error that it met, in order.

    `start` runs once in each worker, and returns what does a task. A worker takes one CPU or, with
    `gpus` and a cluster that has any, one GPU. Ray replaces one that dies, and repeats its tasks.
    """
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import pyarrow as pa
    import ray
    import ray.data

    _connect()
    count, needs = worker_plan([n["Resources"] for n in ray.nodes() if n["Alive"]], gpus=gpus)
    if not count:
        raise VeriCamError(f"The Ray cluster at {ray_address()} has no node with a CPU to work on.")
    table = pa.table({"task": pa.array(map(pickle.dumps, tasks), pa.large_binary())})
    # Blocks are what Ray hands out and repeats, so they are small. It tracks each, so not too many.
    rows = table.num_rows // 2000 + 1
    blocks = [pa.Table.from_batches([batch]) for batch in table.to_batches(rows)]
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    pool = ray.data.ActorPoolStrategy(
        min_size=1, max_size=count, initial_size=min(count, len(blocks))
    )
    try:
        outcomes = ray.data.from_arrow(blocks).map(
            _Worker, compute=pool, fn_constructor_args=(start, version("vericam")), **needs
        )
        for row in outcomes.iter_rows():
            yield pickle.loads(row["outcome"])
    except ray.exceptions.RayError as error:
        raise VeriCamError(f"The Ray cluster failed: {str(error).splitlines()[-1]}") from error


def worker_plan(nodes: Sequence[Mapping[str, float]], *, gpus: bool) -> tuple[int, dict[str, Any]]:
    """How many workers the nodes can hold, and what each asks for. It must fit beside any GPU."""
    if gpus and (beside := [node for node in nodes if node.get("GPU", 0) >= 1]):
        cpus = min(node.get("CPU", 0) // node["GPU"] for node in beside) // 2
        return sum(int(node["GPU"]) for node in beside), {"num_gpus": 1, "num_cpus": cpus}
    return sum(int(node.get("CPU", 0)) for node in nodes), {"num_cpus": 1}


def _connect() -> None:
    import ray

    if ray.is_initialized():
        return
    address = ray_address() or ""
    host, _, port = address.rpartition(":")
    try:
        # Ray itself would keep trying for minutes.
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, OverflowError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise VeriCamError(
            f"Cannot join the Ray cluster at {ADDRESS}={address}: {error}"
        ) from error
    log.info("Working on %d Ray nodes.", sum(node["Alive"] for node in ray.nodes()))
