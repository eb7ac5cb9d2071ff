"""The partitions that are asked for."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vericam_assets.core.errors import VeriCamError
from vericam_assets.parameters import METHOD
from vericam_assets.sources.partition_names import SPLITS

_SPLIT = METHOD.splitting
MAX_FOLDS = 100


def title(partition: str | int) -> str:
    return str(partition) if partition in SPLITS else f"fold {partition}"


@dataclass(frozen=True)
class SplitPlan:
    """The partitions to make: a column name, and each value's share of the images."""

    column: str
    shares: Mapping[str | int, float]

    @property
    def stakes(self) -> NDArray:
        """The cost of an image in one partition whose camera is also in another."""
        apart = 1 - np.eye(len(self.shares))
        if self.column == "split":
            # Train is never scored, and val only guides the choice of a model.
            apart[0] = 0
            apart[1:, 1:] *= _SPLIT.val_and_test
            if len(apart) == len(SPLITS):
                apart[1] *= _SPLIT.val
        return apart

    @classmethod
    def parse(cls, ratios: str | None, folds: int | None) -> "SplitPlan":
        if folds is not None:
            if ratios is not None:
                raise VeriCamError("Give ratios or folds, not both.")
            if not 2 <= folds <= MAX_FOLDS:
                raise VeriCamError(f"There can be 2 to {MAX_FOLDS} folds, not {folds}.")
            return cls("fold", dict.fromkeys(range(folds), 1 / folds))
        try:
            parts = [float(part) for part in re.split(r"[/:,]", ratios or "60/20/20")]
        except ValueError:
            parts = []
        if len(parts) == 2:
            parts.insert(1, 0)
        total = sum(parts)
        valid = len(parts) == 3 and min(parts) >= 0 and 0 < parts[0] < total
        if not valid or not any(math.isclose(total, whole, rel_tol=0.011) for whole in (1, 100)):
            raise VeriCamError(
                f"Cannot read the ratios {ratios!r}. Give train/val/test or train/test, adding up "
                "to 100, such as 70/15/15 or 80/20."
            )
        return cls("split", {name: n / total for name, n in zip(SPLITS, parts, strict=True) if n})
