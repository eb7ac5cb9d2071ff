"""Join framings into views. The ledger keeps each copy under two exemplars, which then stay."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from vericam_assets.clustering.graph import Labels, Vectors
from vericam_assets.discovery.copies import (
    Copy,
    by_corners,
    by_flipping,
    in_one_pose,
    views_from,
)
from vericam_assets.discovery.poses import Pose, is_mirrored, is_turned
from vericam_assets.ledger.book import SCHEMAS, Ledger
from vericam_assets.ledger.exemplars import sums_by
from vericam_assets.parameters import METHOD
from vericam_assets.sources.frames import Frame


def find_copies(ledger: Ledger, new: Sequence[str], frames: Mapping[str, Frame]) -> pl.DataFrame:
    """The ledger's copies, and those that these `new` keyframes have."""
    if not new:
        return ledger.copies
    table, sums = ledger.exemplars, _framing_sums(ledger.exemplars)
    is_key = pl.col("content").is_in(new) | pl.col("embedding").is_not_null()
    anchors = table.select("framing", anchor="content", key=is_key)
    pictures = ledger.images.select("content", "anchor").join(
        anchors, on="anchor", maintain_order="left"
    )
    pictures = pictures.with_columns(key=pl.col("key") & (pl.col("content") == pl.col("anchor")))
    pictures = pictures.sort("key", descending=True, maintain_order=True)

    def among(count: int) -> list[tuple[str, str, Pose, bool]]:
        """Keyframes come first, and then frames at random."""
        some = pictures.head(count)
        some = some.filter(pl.Series([content in frames for content in some["content"]]))
        asking = some["content"].is_in(new).arg_true().to_numpy()
        given = [frames[content] for content in some["content"]], some["framing"].to_numpy()
        found, names = by_corners(*given, asking), some["anchor"].to_list()
        return [(names[a], names[b], pose, identical) for a, b, pose, identical in found]

    rows = among(keyframes := int(pictures["key"].sum()))
    head = dict(table.filter(is_key).unique("framing", keep="first")["framing", "content"].rows())
    fresh = np.unique(table.filter(pl.col("content").is_in(new))["framing"].to_numpy())
    rows += [
        (head[a], head[b], pose, False) for a, b, pose, _ in by_flipping(sums, fresh) if b in head
    ]
    # In an augmented dataset, a copy is best found beside the very frame that it was made from.
    augmented = sum(identical for *_, identical in rows) > METHOD.copies.augmented * len(new)
    if len(pictures) > keyframes and (augmented or any(is_turned(row[2]) for row in rows)):
        fewest, each = METHOD.copies.further
        rows += among(keyframes + max(fewest, each * len(new)))
    found = [(first, second, pose[:2].ravel().round(4).tolist()) for first, second, pose, _ in rows]
    every = ledger.copies.vstack(pl.DataFrame(found, SCHEMAS["copies"], orient="row"))
    return every.unique(["first", "second"], keep="first", maintain_order=True)


def with_views(ledger: Ledger) -> Ledger:
    framings = ledger.exemplars["framing"].to_numpy()
    views = views_from(framings.max(initial=-1) + 1, _between_framings(ledger))
    return replace(ledger, exemplars=ledger.exemplars.with_columns(view=views[framings]))


def has_mirrors(ledger: Ledger) -> bool:
    return any(is_mirrored(copy.pose) for copy in _between_framings(ledger))


def view_sums(ledger: Ledger) -> tuple[Vectors, Labels]:
    table = ledger.exemplars
    framings = table.group_by("framing").agg(pl.len(), pl.first("view")).sort("framing")
    sizes, views = framings["len"].to_numpy(), framings["view"].to_numpy()
    return in_one_pose(_framing_sums(table), sizes, views, _between_framings(ledger))


def _framing_sums(exemplars: pl.DataFrame) -> Vectors:
    return sums_by(exemplars, exemplars["framing"].to_numpy())


def _between_framings(ledger: Ledger) -> list[Copy]:
    """Two devices can stand side by side, and are still two cameras."""
    table = ledger.exemplars.select("content", "framing", pl.max("device").over("framing"))
    pairs = (
        ledger.copies.join(table, left_on="first", right_on="content", maintain_order="left")
        .join(table, left_on="second", right_on="content", maintain_order="left")
        .filter(
            pl.col("framing") != pl.col("framing_right"),
            (pl.col("device") == pl.col("device_right")).fill_null(True),
        )
    )
    rows = pairs["framing", "framing_right", "pose"].rows()
    return [Copy(a, b, np.reshape([*pose, 0, 0, 1], (3, 3))) for a, b, pose in rows]
