"""Spatial frequencies of a grid."""

import torch
from torch import Tensor
from torch.nn import functional


def cosine_basis(rows: int, columns: int) -> Tensor:
    """The orthonormal two-dimensional DCT-II, as a matrix over a flattened grid."""
    return torch.kron(_cosines(rows), _cosines(columns))


def _cosines(size: int) -> Tensor:
    steps = torch.arange(size)
    return functional.normalize(torch.cos(torch.pi * steps[:, None] * (steps + 0.5) / size), dim=1)
