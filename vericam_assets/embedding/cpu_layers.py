"""Faster linear layers for a frozen network on an x86 processor.

They call oneDNN, which torch ships, with weights that are converted and laid out once. Autocast
converts them at every call, and torch's fp32 products run at half speed on AMD processors.
"""

import copy
import platform
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

M = TypeVar("M", bound=nn.Module)


class _Linear(nn.Module):
    def __init__(self, layer: nn.Linear, precision: torch.dtype, gelu: bool) -> None:
        super().__init__()
        # Some of timm's attention layers read these themselves.
        self.weight, self.bias = layer.weight, layer.bias
        self._precision, self._gelu = precision, gelu
        weight = layer.weight.detach()
        self._bias = weight.new_zeros(len(weight)) if layer.bias is None else layer.bias.detach()
        if precision == torch.int8:
            whole, scales = _quantised(weight)
            self._packed, self._scales = whole.T, scales.T
        else:
            self._packed = torch.ops.mkldnn._reorder_linear_weight(weight.to(precision), 512)
            self._bias = self._bias.to(precision)

    def forward(self, rows: Tensor) -> Tensor:
        if self._precision != torch.int8:
            after, variant = ("gelu", "none") if self._gelu else ("none", "")
            result: Tensor = torch.ops.mkldnn._linear_pointwise(
                rows.to(self._precision), self._packed, self._bias, after, [], variant
            )
            return result
        whole, scales = _quantised(rows.flatten(0, -2))
        products = torch._int_mm(whole, self._packed).float().mul_(scales)
        result = torch.addcmul(self._bias, products, self._scales).view(*rows.shape[:-1], -1)
        return functional.gelu(result) if self._gelu else result


def _quantised(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Each row has its own scale, so that an image does not depend on the rest of its batch."""
    scales = rows.abs().amax(1, keepdim=True).clamp_min(1e-12) / 127
    return (rows / scales).round_().to(torch.int8), scales


def sharing_weights(network: M) -> M:
    return copy.deepcopy(network, {id(weights): weights for weights in network.parameters()})


def with_fast_layers(network: M, precision: torch.dtype) -> M:
    """A copy for inference in fp32, bf16 or int8, or the network itself on another processor."""
    from timm.layers import Mlp

    onednn = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")
    if not onednn or (
        precision == torch.bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported()
    ):
        return network
    fast = sharing_weights(network)
    for module in list(fast.modules()):
        for name, layer in module.named_children():
            if type(layer) is not nn.Linear:
                continue
            gelu = type(module) is Mlp and name == "fc1" and repr(module.act) == repr(nn.GELU())
            setattr(module, name, _Linear(layer, precision, gelu))
            if gelu:
                module.act = nn.Identity()
    return fast
