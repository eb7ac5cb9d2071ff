"""The study's splits of plates, and the texts that they leak."""

from collections.abc import Mapping

import polars as pl

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import digest
from vericam_assets.sources.partition_names import SPLITS
from vericam_assets.sources.protocols import CROSS_DEVICE, INTRA_DEVICE

LABEL_FREE, BY_TEXT = "label-free", "by-text"
# In the order of the table's columns.
SCENARIOS = (INTRA_DEVICE, CROSS_DEVICE, LABEL_FREE, BY_TEXT)
SCRATCH, PRETRAINED = "scratch", "pretrained"
STARTS = (SCRATCH, PRETRAINED)
_FIFTHS = ("train", "train", "train", "val", "test")


def arm_name(scenario: str, start: str) -> str:
    """An arm of the study is one reader."""
    return f"{scenario}.{start}"


ARMS = [arm_name(scenario, start) for start in STARTS for scenario in SCENARIOS]


def arm_parts(arm: str) -> tuple[str, str]:
    scenario, _, start = arm.partition(".")
    return scenario, start


def split_by_text(plates: pl.DataFrame, seed: int) -> pl.DataFrame:
    """For plates without cameras. A text keeps its partition whatever else comes or goes."""
    # Labels often mix up O and 0, and one plate must not pass for two.
    names = (digest(seed, text.replace("O", "0")) for text in plates["text"])
    return plates.with_columns(
        scenario=pl.lit(BY_TEXT),
        camera=pl.lit(None, pl.String),
        split=pl.Series([_FIFTHS[int(name, 16) % 5] for name in names], dtype=pl.String),
    )


def split_by_image(plates: pl.DataFrame, splits: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """A row for each plate in each scenario that has its image."""
    return pl.concat(
        plates.with_columns(scenario=pl.lit(scenario)).join(
            images.select("image", "camera", "split"), on="image", maintain_order="left"
        )
        for scenario, images in splits.items()
    )


def require_plates(splits: pl.DataFrame, scenario: str) -> None:
    if empty := [
        name for name in SPLITS if splits.filter(scenario=scenario, split=name).is_empty()
    ]:
        raise VeriCamError(
            f"Too few plates: the {scenario} split has none in {' or '.join(empty)}. Add plates, "
            "or try another --seed."
        )


def shared_texts(splits: pl.DataFrame) -> pl.DataFrame:
    """Texts in both train and test, which a reader can learn by heart."""
    counts = {f"{name}_plates": (pl.col("split") == name).sum() for name in ("train", "test")}
    return (
        splits.group_by("scenario", "text")
        .agg(**counts)
        .filter(pl.col("train_plates") > 0, pl.col("test_plates") > 0)
        .sort("scenario", "test_plates", "text", descending=[False, True, False])
    )


def summarise(splits: pl.DataFrame) -> pl.DataFrame:
    """Each scenario's sizes, and the test plates whose camera, or whose text, is in train."""
    train, test = (pl.col("split") == name for name in ("train", "test"))

    def leaked(column: str) -> pl.Expr:
        return (test & train.any().over("scenario", column) & pl.col(column).is_not_null()).sum()

    return pl.concat(
        splits.filter(scenario=scenario).select(
            pl.col("scenario").first(),
            *((pl.col("split") == name).sum().alias(name) for name in SPLITS),
            test_cameras=pl.col("camera").filter(test).drop_nulls().n_unique(),
            camera_in_train=leaked("camera"),
            text_in_train=leaked("text"),
        )
        for scenario in SCENARIOS
        if scenario in splits["scenario"]
    )
