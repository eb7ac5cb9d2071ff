"""Embedding and training as the paper's code does them, and as one would in an afternoon.

They need only torch and timm.
"""

from collections.abc import Callable, Sequence

import timm
import torch
from PIL import Image
from torch import Tensor

from vericam_assets.embedding.triplets import TripletSampler, triplet_loss
from vericam_assets.sources.frames import Frame

PAPER, DIY = "vit_base_patch16_224", "vit_small_patch14_dinov2.lvd142m"
_PREPARE = timm.data.create_transform(224, crop_mode="squash", crop_pct=1)


def _fully_decoded(frames: Sequence[Frame], device: str) -> Tensor:
    return torch.stack([_PREPARE(Image.open(f.path).convert("RGB")) for f in frames]).to(device)


def _embedding(
    model: torch.nn.Module, batch: int, device: str
) -> Callable[[Sequence[Frame]], Tensor]:
    model = model.eval().to(device)

    @torch.inference_mode()
    def embed(frames: Sequence[Frame]) -> Tensor:
        starts = range(0, len(frames), batch)
        return torch.cat(
            [model(_fully_decoded(frames[i : i + batch], device)).cpu() for i in starts]
        )

    return embed


def paper_embedding(device: str) -> Callable[[Sequence[Frame]], Tensor]:
    """ViT-B/16 in fp32, one image at a time. Weights do not change the time, so none are loaded."""
    return _embedding(timm.create_model(PAPER, num_classes=512), 1, device)


def diy_embedding(device: str) -> Callable[[Sequence[Frame]], Tensor]:
    """DINOv2-S at 224 in fp32, in batches of 32."""
    return _embedding(timm.create_model(DIY, img_size=224, num_classes=0), 32, device)


def plain_training(frames: Sequence[Frame], triplets: int, device: str) -> Callable[[int], None]:
    """ViT-B/16 in fp32, decoding as it goes. Call the result with a number of steps."""
    model, sampler = timm.create_model(PAPER, num_classes=512).to(device), TripletSampler(frames)
    optimiser = torch.optim.Adam(model.parameters(), 1e-4)

    def train(steps: int) -> None:
        for step in range(steps):
            loss = triplet_loss(model(_fully_decoded(sampler.draw(triplets, [step]), device)), 0.5)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            loss.item()

    return train
