"""How well a map finds the differences, as the paper measures it."""

import numpy as np
from numpy.typing import NDArray

from vericam_assets.vehicles.verdicts import regions_in

LEVELS = 256


def map_scores(saliency: NDArray, mask: NDArray, overlap: NDArray) -> dict[str, object]:
    """One pair's figures within the overlap. Its curve is empty if it has no difference."""
    found, truth = saliency[overlap], mask[overlap]
    boxes = regions_in(saliency >= 0.5)
    precision, recall = precision_recall(found, truth) if truth.any() else ([], [])
    return {
        "mae": float(np.mean((found >= 0.5) != truth)),
        "true_share": float(truth.mean()),
        "mean_saliency": float(found.mean()),
        "regions": len(boxes),
        "regions_right": sum(bool(mask[region].any()) for region in boxes),
        "true_regions": len(true := regions_in(mask)),
        "true_regions_found": sum(bool((saliency[region] >= 0.5).any()) for region in true),
        "precision": list(precision),
        "recall": list(recall),
    }


def precision_recall(saliency: NDArray, truth: NDArray) -> tuple[list[float], list[float]]:
    """Of the pixels at or above each threshold from 0 to 255. Finding none has precision 0."""
    levels = np.round(saliency * (LEVELS - 1)).astype(int)
    chosen, right = (
        np.bincount(each, minlength=LEVELS)[::-1].cumsum()[::-1] for each in (levels, levels[truth])
    )
    return (right / np.maximum(chosen, 1)).tolist(), (right / truth.sum()).tolist()


def average_precision(precision: NDArray, recall: NDArray) -> float:
    """The area under a curve by rising threshold, with the best precision at no less recall."""
    return float(-np.diff(recall, append=0) @ np.maximum.accumulate(precision))
