"""Link the views that may be one camera's, and weigh all that speaks for and against each link."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit

from vericam_assets.clustering.graph import Labels, Vectors
from vericam_assets.discovery.alignment import alignments
from vericam_assets.discovery.appearances import Appearances, paired_products
from vericam_assets.discovery.likeness import Gallery
from vericam_assets.discovery.poses import agreement, is_still, refined
from vericam_assets.parameters import METHOD

_JOIN = METHOD.joining
# "Many" and "few" are weights that add up to 1, and follow the number of views.
TERMS = (
    "alignment",
    "posed",
    "likeness x many",
    "likeness x few",
    "lead x many",
    "margin x many",
    "layout x few",
    "layout beyond the usual x few",
    "log share of turns x many",
    "log frames x many",
    "log frames x few",
    "few",
    "constant",
)


@dataclass(frozen=True)
class Views:
    """A row for each view."""

    # Of its exemplars' edge signatures.
    sums: Vectors
    frames: Labels
    devices: Labels
    appearances: Appearances
    # Whether some are mirror images, so that any may be.
    mirrors: bool = False


def link_views(views: Views, also: Labels, known: Callable[[Labels], Vectors]) -> pl.DataFrame:
    """Pairs of a `first` and a `second` view, with what was measured of each.

    Those in `also` are linked in any case. `known` gives any `_aligned` rows from before.
    """
    count, gallery, looks = len(views.sums), Gallery(views.sums), views.appearances
    candidates, cosines, _, scene = gallery.matches(np.arange(count), views.frames > 1)
    by_edges = candidates[:, : _JOIN.by_edges]
    likely = [np.c_[np.arange(count).repeat(by_edges.shape[1]), by_edges.ravel()], also]
    likely.append(looks.scenes.nearest_pairs(_JOIN.aligned))
    listed = np.sort(np.vstack([*likely, looks.with_devices.nearest_pairs(_JOIN.links)]))
    keys, places = np.unique(listed @ [count, 1], return_index=True)
    pairs, aligned = np.c_[keys // count, keys % count], places < sum(map(len, likely))

    scenes, slid = gallery.without_overlays(scene), np.full((len(pairs), 2), np.nan, np.float32)
    slid[aligned] = known(pairs[aligned])
    new = aligned & np.isnan(slid[:, 0])
    slid[new] = _aligned(scenes, pairs[new], views.mirrors)
    alignment, posed = slid.T
    # Edges that many views share are an overlay. Those that only two share are a busy street's.
    third = np.sort(np.c_[np.zeros((count, 3), np.float32), cosines])[:, -3]
    cosine = paired_products(gallery.signatures, pairs)
    links = pl.DataFrame(
        {
            "first": pairs[:, 0],
            "second": pairs[:, 1],
            "alignment": pl.Series(alignment, nan_to_null=True),
            "posed": pl.Series(posed, nan_to_null=True),
            "likeness": paired_products(scenes, pairs),
            "cosine": cosine,
            "lead": cosine - third[pairs].max(axis=1).clip(METHOD.views.chance),
            "margin": looks.scenes.margins(pairs),
            "layout": looks.layouts.cosines(pairs, 0),
            "kinship": looks.with_devices.margins(pairs),
        }
    )
    return _beyond_usual(links)


def _aligned(scenes: Vectors, pairs: Labels, mirrors: bool) -> Vectors:
    """Each pair's alignment and, if that is high and no overlay's, their cosine in its pose."""
    scores, poses = alignments(scenes, pairs[:, 0], pairs[:, 1], mirrors)
    posed = np.full(len(pairs), np.nan, np.float32)
    for row in np.flatnonzero(scores > METHOD.copies.posed_above):
        first, second = scenes[pairs[row]]
        pose = refined(first, second, poses[row])
        if not is_still(pose) and (found := agreement(first, second, pose)).all_over:
            posed[row] = found.cosine
    return np.column_stack([scores, posed])


def _beyond_usual(links: pl.DataFrame) -> pl.DataFrame:
    """With `aligned`, `gained` and `laid_out`: less what look-alikes or an overlay give."""

    def excess(name: str, usual: float) -> float:
        values = links[name].drop_nulls().to_numpy()
        above = max(float(np.median(values)) - usual, 0) if len(values) else 0
        # Two or three pairs may all be one camera's.
        return above * len(values) / (len(values) + 3)

    (usual, factor), overlay = _JOIN.usual_alignment, pl.col("cosine") - pl.col("likeness")
    alike = excess("alignment", usual)
    shared = _JOIN.overlay_layout * overlay.clip(0) + excess("layout", _JOIN.usual_layout)
    return links.with_columns(
        aligned=pl.col("alignment").fill_null(0) - factor * alike,
        gained=(
            pl.col("posed") - pl.col("likeness").clip(0) - _JOIN.gained_alike * alike
        ).fill_null(0),
        laid_out=pl.col("layout") - shared,
    )


def share_of_turns(links: pl.DataFrame, views: int) -> float:
    """The share of views that are plainly another view again, after a turn or in other light.

    Where that is small, cameras keep still, and two views that only look alike are two cameras.
    """
    alignment, cosine = _JOIN.turned_above
    plain = (pl.col("aligned") > alignment) | (pl.col("cosine") > cosine)
    turned = np.unique(links.filter(plain, pl.col("margin") > 0)["first", "second"].to_numpy())
    return (len(turned) + _JOIN.turn_prior[0]) / (views + _JOIN.turn_prior[1])


def fewness(views: int) -> float:
    """Margins and shares need many views. Among few, only what is absolute counts."""
    return 1 / (1 + (views / _JOIN.many_views) ** 2)


def evidence(links: pl.DataFrame, smaller: NDArray, turns: float, views: int) -> NDArray:
    """A column for each of TERMS. `smaller` has the number of frames on each link's smaller side.

    A few frames can be strays. Many frames whose edges agree with each other, and not with those of
    the other side, are a camera.
    """

    def within(name: str, span: tuple[float, float]) -> NDArray:
        return links[name].to_numpy().clip(*span) - span[0]

    few = np.full(len(links), fewness(views))
    many = 1 - few
    likeness, frames = within("likeness", _JOIN.likeness), np.log(np.minimum(smaller, _JOIN.frames))
    return np.column_stack(
        [
            within("aligned", _JOIN.alignment),
            within("gained", _JOIN.gained),
            likeness * many,
            likeness * few,
            within("lead", _JOIN.lead) * many,
            links["margin"].to_numpy().clip(*_JOIN.margin) * many,
            within("layout", _JOIN.layout) * few,
            within("laid_out", _JOIN.layout) * few,
            np.log(turns) * many,
            frames * many,
            frames * few,
            few,
            np.ones(len(links)),
        ]
    )


def probabilities(links: pl.DataFrame, smaller: NDArray, turns: float, views: int) -> NDArray:
    return np.asarray(expit(evidence(links, smaller, turns, views) @ _JOIN.log_odds))


def weighed(links: pl.DataFrame, frames: Labels) -> pl.DataFrame:
    """With each link's `probability` of one camera. `frames` has each view's number of them."""
    smaller, views = frames[links["first", "second"].to_numpy()].min(axis=1), len(frames)
    turns = share_of_turns(links, views)
    return links.with_columns(probability=probabilities(links, smaller, turns, views))
