"""From a frame's features to a descriptor in three parts.

The layout says where things are, and tells look-alike streets apart. The appearance says what is
there, wherever it is, and the signature says what took the picture. Those two outlast a turn of
the camera. `vericam_assets.embedding.discriminant` fits the buffers.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vericam_assets.embedding.cosines import cosine_basis
from vericam_assets.embedding.settings import DiscriminantFit
from vericam_assets.embedding.signature import SIGNATURE_LENGTH
from vericam_assets.parameters import METHOD

_COEFFICIENTS_PER_DIMENSION = 4


class Features(NamedTuple):
    # count x patches x width
    patches: Tensor
    # count x SIGNATURE_LENGTH
    signatures: Tensor


class Part(nn.Module):
    """Centres, whitens and shortens one part of the descriptor."""

    centre: Tensor
    whitening: Tensor
    length: Tensor

    def __init__(self, inputs: int, outputs: int, weight: float) -> None:
        super().__init__()
        self.register_buffer("length", torch.tensor(weight**0.5))
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("whitening", torch.eye(inputs, outputs))

    def forward(self, rows: Tensor) -> Tensor:
        return self.length * functional.normalize((rows - self.centre) @ self.whitening, dim=1)


class GridHead(nn.Module):
    patch_mean: Tensor
    projection: Tensor
    basis: Tensor
    selection: Tensor
    signature_mean: Tensor
    signature_spread: Tensor

    def __init__(self, shape: tuple[int, int, int], dimensions: int, fit: DiscriminantFit) -> None:
        super().__init__()
        rows, columns, width = shape
        channels = min(fit.channels, width)
        layout, appearance, signature = fit.lengths(dimensions)
        coefficients = min(_COEFFICIENTS_PER_DIMENSION * layout, rows * columns * channels)
        self.register_buffer("patch_mean", torch.zeros(rows * columns, width))
        self.register_buffer("projection", torch.eye(width, channels))
        self.register_buffer("basis", cosine_basis(rows, columns))
        self.register_buffer("selection", torch.arange(coefficients))
        self.register_buffer("signature_mean", torch.zeros(SIGNATURE_LENGTH))
        self.register_buffer("signature_spread", torch.ones(SIGNATURE_LENGTH))
        self.layout = Part(coefficients, layout, fit.layout)
        self.appearance = Part(width, appearance, fit.appearance)
        self.signature = Part(SIGNATURE_LENGTH, signature, fit.signature)

    @property
    def parts(self) -> tuple[Part, Part, Part]:
        return self.layout, self.appearance, self.signature

    def spectrum(self, patches: Tensor) -> Tensor:
        """Every channel at every spatial frequency, flattened."""
        projected = (patches.to(self.patch_mean) - self.patch_mean) @ self.projection
        return (self.basis @ functional.normalize(projected, dim=2)).flatten(1)

    def inputs(self, features: Features) -> tuple[Tensor, Tensor, Tensor]:
        """What each of `parts` takes."""
        patches, signatures = (tensor.to(self.patch_mean) for tensor in features)
        standard = (signatures - self.signature_mean) / self.signature_spread
        limited = standard.clamp(-(limit := METHOD.discriminant.signature_limit), limit)
        return self.spectrum(patches)[:, self.selection], patches.mean(1), limited

    def forward(self, features: Features) -> Tensor:
        pieces = [part(rows) for part, rows in zip(self.parts, self.inputs(features), strict=True)]
        return functional.normalize(torch.cat(pieces, dim=1), dim=1)
