"""What a verifier has to beat."""

from collections import OrderedDict

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign

from vericam_assets.vehicles.networks.base import (
    DEVIATION,
    LIGHT_BACKBONE,
    MEAN,
    Verifier,
    backbone,
    normalised,
)


class PixelDifference(Verifier):
    """The blurred difference of the frames, once their brightness and contrast are matched."""

    def forward(self, pairs: Tensor, overlap: Tensor) -> tuple[Tensor, Tensor]:
        frames, inside = pairs.float(), overlap[:, None, ..., None]
        count = inside.sum((2, 3), keepdim=True)
        centred = inside * (frames - (inside * frames).sum((2, 3), keepdim=True) / count)
        first, second = (
            centred / (1 + centred.square().sum((2, 3), keepdim=True) / count).sqrt()
        ).unbind(1)
        apart = functional.avg_pool2d((first - second).abs().mean(-1)[:, None], 9, 1, 4)[:, 0]
        return apart.amax((1, 2)), torch.tanh(apart / 2)


class Holistic(Verifier):
    """One vector for each photo. Its map is where the last layer's features differ."""

    whole = True

    def __init__(self, *, download: bool) -> None:
        super().__init__()
        self.backbone = backbone(LIGHT_BACKBONE, download=download, stages=(4,))
        self.regression = nn.Sequential(nn.BatchNorm1d(512), nn.Linear(512, 1))

    def forward(self, pairs: Tensor, overlap: Tensor) -> tuple[Tensor, Tensor]:
        first, second = self.backbone(normalised(pairs))[0].float().unflatten(0, (-1, 2)).unbind(1)
        logits = self.regression((first.mean((2, 3)) - second.mean((2, 3))).abs())[:, 0]
        apart = 1 - functional.cosine_similarity(first, second)[:, None]
        saliency = functional.interpolate(apart, overlap.shape[1:], mode="bilinear")[:, 0]
        return logits.float(), saliency.clamp(0, 1)

    def loss(self, pairs: Tensor, overlap: Tensor, masks: Tensor) -> Tensor:
        different = masks.flatten(1).any(1).float()
        return functional.binary_cross_entropy_with_logits(self(pairs, overlap)[0], different)


class _Pyramid(nn.Module):
    out_channels = 64

    def __init__(self, *, download: bool) -> None:
        super().__init__()
        self.stages = backbone(LIGHT_BACKBONE, download=download, stages=(1, 2, 3), channels=6)
        self.merge = FeaturePyramidNetwork([64, 128, 256], self.out_channels)

    def forward(self, frames: Tensor) -> Tensor:
        features = self.stages(frames.contiguous(memory_format=torch.channels_last))
        merged: Tensor = self.merge(OrderedDict(zip("012", features, strict=True)))["1"]
        return merged


class Detector(Verifier):
    """Faster R-CNN on the two frames stacked into six channels, with a difference as its object."""

    pretrained_part = "stages."

    def __init__(self, *, download: bool) -> None:
        super().__init__()
        self.detector = FasterRCNN(
            _Pyramid(download=download),
            image_mean=(MEAN.tolist() * 2),
            image_std=(DEVIATION.tolist() * 2),
            rpn_anchor_generator=AnchorGenerator(((12, 22, 40, 100),), ((0.6, 1.0, 1.6),)),
            rpn_pre_nms_top_n_train=300,
            rpn_pre_nms_top_n_test=300,
            rpn_post_nms_top_n_train=60,
            rpn_post_nms_top_n_test=50,
            rpn_batch_size_per_image=64,
            box_roi_pool=MultiScaleRoIAlign(["0"], 4, 1),
            box_head=nn.Sequential(
                nn.Flatten(), nn.Linear(64 * 4 * 4, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU()
            ),
            box_predictor=FastRCNNPredictor(256, 2),
            box_batch_size_per_image=32,
            box_score_thresh=0.002,
            box_nms_thresh=0.3,
        )
        # The frames are at the right scale already.
        self.detector.transform.resize = lambda image, target: (image, target)

    def forward(self, pairs: Tensor, overlap: Tensor) -> tuple[Tensor, Tensor]:
        saliency = torch.zeros(overlap.shape, device=pairs.device)
        # Half precision would move the boxes of a whole frame by pixels.
        with torch.autocast(pairs.device.type, enabled=False):
            detections = self.detector(_stacked(pairs))
        for canvas, found in zip(saliency, detections, strict=True):
            boxes = found["boxes"].round().int().tolist()
            for (left, top, right, bottom), score in zip(boxes, found["scores"], strict=True):
                canvas[top:bottom, left:right].clamp_(min=score)
        return (saliency * overlap).amax((1, 2)).logit(eps=1e-4), saliency

    def loss(self, pairs: Tensor, overlap: Tensor, masks: Tensor) -> Tensor:
        targets = []
        for mask in masks.any(1).cpu().numpy():
            stats = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=8)[2][1:]
            boxes = torch.tensor(
                np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]), device=pairs.device
            )
            targets.append(
                {"boxes": boxes.float(), "labels": boxes.new_ones(len(boxes), dtype=torch.int64)}
            )
        return torch.stack(
            [each.float() for each in self.detector(_stacked(pairs), targets).values()]
        ).sum()


def _stacked(pairs: Tensor) -> list[Tensor]:
    return list(pairs.permute(0, 1, 4, 2, 3).flatten(1, 2).float())
