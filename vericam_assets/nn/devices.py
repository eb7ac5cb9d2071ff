"""Choosing where, and in what precision, a network runs."""

import logging
import os
from functools import cache

import torch

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.parallel import cores

log = logging.getLogger(__name__)

_PRECISIONS = {"bf16": torch.bfloat16, "int8": torch.int8, "fp32": torch.float32}


def choose_device(name: str) -> torch.device:
    """`auto` is the GPU where there is one that torch can use, and the CPU otherwise."""
    # torch counts the machine's cores, and not those of its container.
    if torch.get_num_threads() > cores():
        torch.set_num_threads(cores())
    if name == "auto":
        return torch.device(_best_device())
    kind, _, index = name.partition(":")
    if name != "cpu" and (kind != "cuda" or (name != kind and not index.isdecimal())):
        raise VeriCamError(f"Unknown device {name!r}. Give auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise VeriCamError(
            f"Device {name} is not available: PyTorch sees {torch.cuda.device_count()} GPUs."
        )
    if kind == "cuda" and (problem := _gpu_problem(name)):
        raise VeriCamError(f"PyTorch cannot use {name}: {problem}")
    return torch.device(name)


@cache
def _best_device() -> str:
    if not torch.cuda.is_available():
        return "cpu"
    if problem := _gpu_problem("cuda"):
        log.warning("Using the CPU, because PyTorch cannot use the GPU: %s", problem)
    return "cpu" if problem else "cuda"


def _gpu_problem(name: str) -> str | None:
    """torch calls a GPU available though it was built without kernels for it."""
    try:
        torch.ones(2, device=name).sum().item()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None


def reduced_precision(device: torch.device) -> torch.dtype | None:
    """The type for mixed precision, or None for plain fp32."""
    if device.type != "cuda":
        return None
    return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16


def frozen_precision(device: torch.device) -> torch.dtype:
    """The type for a frozen backbone: on a CPU, the fastest that it has instructions for."""
    if device.type != "cpu":
        return reduced_precision(device) or torch.float32
    if chosen := os.environ.get("VERICAM_CPU_PRECISION"):
        if chosen not in _PRECISIONS:
            raise VeriCamError(f"VERICAM_CPU_PRECISION must be bf16, int8 or fp32, not {chosen!r}.")
        return _PRECISIONS[chosen]
    return fastest_precision()


def fastest_precision() -> torch.dtype:
    if torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.int8 if torch.cpu._is_vnni_supported() else torch.float32


def training_precision(device: torch.device) -> torch.dtype | None:
    """For small convolutional networks, which gain from bf16 on a CPU too."""
    on_cpu = device.type == "cpu" and frozen_precision(device) == torch.bfloat16
    return torch.bfloat16 if on_cpu else reduced_precision(device)


def autocast(device: torch.device, dtype: torch.dtype | None = None) -> torch.autocast:
    """Mixed precision in `dtype`, or by default as for training."""
    dtype = dtype or reduced_precision(device)
    half = dtype in (torch.bfloat16, torch.float16)
    return torch.autocast(device.type, dtype if half else None, enabled=half)
