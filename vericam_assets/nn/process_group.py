"""The processes that train one network together under `torchrun`, or a process on its own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed, nn

from vericam_assets.core.errors import VeriCamError
from vericam_assets.nn.devices import choose_device


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader writes files."""
        return self.rank == 0

    def share(self, count: int) -> range:
        """This process's part of `count` items."""
        return range(self.rank * count // self.size, (self.rank + 1) * count // self.size)

    def total(self, values: Tensor) -> Tensor:
        """The sum over the group. Every process must ask for it."""
        if self.size > 1:
            distributed.all_reduce(values)
        return values

    def averaging_gradients(self, network: nn.Module) -> nn.Module:
        if self.size == 1:
            return network
        return nn.parallel.DistributedDataParallel(network, gradient_as_bucket_view=True)


ALONE = ProcessGroup()


@contextmanager
def joining(device: str) -> Iterator[tuple[ProcessGroup, str]]:
    """The group that `torchrun` started, if any, and this process's own device."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ALONE, device
        return
    if ":" in device:
        raise VeriCamError(
            f"Under torchrun each process takes its own GPU, so {device} cannot be given. "
            "Set CUDA_VISIBLE_DEVICES instead."
        )
    if choose_device(device).type == "cuda":
        torch.cuda.set_device(choose_device(device := f"cuda:{os.environ['LOCAL_RANK']}"))
    distributed.init_process_group("nccl" if ":" in device else "gloo")
    try:
        yield ProcessGroup(distributed.get_rank(), distributed.get_world_size()), device
    finally:
        distributed.destroy_process_group()
