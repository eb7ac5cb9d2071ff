"""Cross-validation by camera, for scikit-learn."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils.multiclass import type_of_target

from vericam_assets.api.arguments import Images, PathLike, paths_in
from vericam_assets.api.discovery import split
from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.discovery.collection import BLANK
from vericam_assets.sources.dataset import MAX_CLASSES
from vericam_assets.splitting.plans import SplitPlan


class CameraKFold(BaseCrossValidator):
    """Folds that share no camera. Each image is held out once, apart from augmented copies."""

    def __init__(
        self,
        n_splits: int = 5,
        *,
        random_state: int = 0,
        model: PathLike | None = None,
        device: str = "auto",
    ) -> None:
        SplitPlan.parse(None, n_splits)
        self.n_splits, self.random_state = n_splits, random_state
        self.model, self.device = model, device

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:  # noqa: N803
        return self.n_splits

    def split(
        self,
        X: Images,  # noqa: N803
        y: Any = None,
        groups: Any = None,
    ) -> Iterator[tuple[NDArray, NDArray]]:
        """The train and the test indices of these paths, fold by fold.

        Classes in `y` are balanced, and images with one value in `groups` share a fold.
        """
        given = pl.DataFrame({"image": paths_in(X)})
        classes = (
            y is not None and np.ndim(y) == 1 and type_of_target(y) in ("binary", "multiclass")
        )
        more = {"y": y if classes and len(set(y)) <= MAX_CLASSES else None, "groups": groups}
        more = {name: [f"#{v}" for v in its] for name, its in more.items() if its is not None}
        if any(len(values) != len(given) for values in more.values()):
            raise VeriCamError("y and groups need one value for each image.")
        found = split(
            given,
            folds=self.n_splits,
            seed=self.random_state,
            labels=given.hstack(pl.DataFrame(more)) if more else None,
            balance="y" if "y" in more else "none",
            keep_together="groups" if "groups" in more else None,
            model=self.model,
            device=self.device,
        )
        if len(unread := found.skipped.filter(pl.col("reason") != BLANK)):
            named = (f"{image} ({reason})" for image, reason in unread.rows())
            raise VeriCamError(f"These cannot be put in a fold: {some(named)}.")
        rows = given.join(found.table, on="image", how="left", maintain_order="left")
        # A blank frame has no camera to give away.
        folds = (
            rows["fold"].fill_null(pl.int_range(len(rows), eager=True) % self.n_splits).to_numpy()
        )
        original = (
            rows.get_column("copy_of", default=pl.Series([None] * len(rows))).is_null().to_numpy()
        )
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero((folds == fold) & original)
