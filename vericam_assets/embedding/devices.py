"""Choosing where, and in what precision, a network runs."""

import torch

from vericam_assets.errors import VeriCamError


def choose_device(name: str) -> torch.device:
    """`auto` is the GPU where there is one, and the CPU otherwise."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if name != "cpu" and (kind != "cuda" or (name != kind and not index.isdecimal())):
        raise VeriCamError(f"Unknown device {name!r}. Give auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise VeriCamError(
            f"Device {name} is not available: PyTorch sees {torch.cuda.device_count()} GPUs."
        )
    return torch.device(name)


def reduced_precision(device: torch.device) -> torch.dtype | None:
    """The type for mixed precision, or None for plain fp32."""
    if device.type != "cuda":
        return None
    return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16


def frozen_precision(device: torch.device) -> torch.dtype | None:
    """The same for a frozen backbone, which also takes bf16 on a CPU with instructions for it."""
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return reduced_precision(device)


def autocast(device: torch.device, *, frozen: bool = False) -> torch.autocast:
    dtype = frozen_precision(device) if frozen else reduced_precision(device)
    return torch.autocast(device.type, dtype, enabled=dtype is not None)
