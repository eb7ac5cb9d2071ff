"""From two aligned photos to a verdict, and its evidence in each original."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from vericam_assets.nn import devices
from vericam_assets.vehicles.checkpoints import VerifierCard
from vericam_assets.vehicles.common_frame import Frames
from vericam_assets.vehicles.networks.base import Verifier
from vericam_assets.vehicles.sampling import WHOLE

SAME, DIFFERENT, CANNOT_ALIGN = "same", "different", "cannot_align"
_SMALLEST_REGION = 12


@torch.no_grad()
def look(network: Verifier, aligned: Frames) -> tuple[float, NDArray]:
    """The network's raw score, and its map of the frame."""
    frames, seen = pair, overlap = aligned.pair, aligned.overlap
    if network.whole:
        frames = np.stack(
            [cv2.resize(each, (WHOLE, WHOLE), interpolation=cv2.INTER_AREA) for each in pair]
        )
        seen = cv2.resize(overlap.view(np.uint8), (WHOLE, WHOLE)) > 0
    inputs = (torch.from_numpy(each)[None].to(network.device) for each in (frames, seen))
    with devices.autocast(network.device, devices.training_precision(network.device)):
        raw, saliency = network(*inputs)
    return float(raw), cv2.resize(saliency[0].cpu().numpy(), overlap.shape[::-1]) * overlap


def judge(network: Verifier, card: VerifierCard, aligned: Frames) -> tuple[str, float, NDArray]:
    """The verdict, the probability of `different`, and the map."""
    raw, saliency = look(network, aligned)
    if (score := card.score(raw)) >= 0.5:
        return DIFFERENT, score, saliency
    # The likeliest spot of a `same` pair stays under the cut that makes regions.
    return SAME, score, 0.49 * saliency if network.relative else saliency


def regions_in(chosen: NDArray, least: int = _SMALLEST_REGION) -> list[tuple[NDArray, ...]]:
    """The pixels of each 8-connected region that is more than a speck."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(chosen.view(np.uint8), connectivity=8)
    large = np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= least) + 1
    return [np.nonzero(labels == label) for label in large]
