"""From vectors to cameras: the one way, for a first run and for every update after it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from vericam_assets.clustering.graph import Graph, Labels, Vectors, nearest, unit_rows
from vericam_assets.clustering.groups import group_means, group_sums, members_of, renumber
from vericam_assets.clustering.leiden import leiden
from vericam_assets.core.files import digest
from vericam_assets.discovery.cameras import camera_confidence, layout_graph
from vericam_assets.discovery.transform import ADAPTED
from vericam_assets.discovery.views import cameras_of, layouts, link_views, match_views
from vericam_assets.ledger.book import Ledger, conform
from vericam_assets.ledger.thumbnails import choose_keyframes
from vericam_assets.nn.devices import choose_device
from vericam_assets.parameters import METHOD
from vericam_assets.sources.frames import Frame


@dataclass(frozen=True)
class Grouping:
    # The rows that were given, with their new `view`, `group` and `confidence`.
    exemplars: pl.DataFrame
    links: pl.DataFrame
    # The rows that stand for a view.
    keyframes: list[int]


def regroup(
    ledger: Ledger,
    exemplars: pl.DataFrame,
    frames: Mapping[str, Frame],
    device: str,
    graph: Graph | None = None,
) -> Grouping:
    """`exemplars` are the ledger's, with `fitted`, `camera` and `pin`. New ones lack `view`.

    `graph` is their `layout_graph`, if that is at hand.
    """
    model = ledger.model
    assert model
    table = exemplars.with_columns(fresh=pl.col("view").is_null())
    layout = layouts(ledger.vectors, model.layout_dimensions)
    vectors, grouped = _as_trusted(ledger, table, layout)

    # Views are frames that look alike in place. Known ones start from where they were.
    start = table.select(pl.col("view").fill_null(-1 - pl.int_range(pl.len())))["view"]
    initial = None if table["fresh"].all() else renumber(start)
    graph, place = graph or layout_graph(grouped, device), str(choose_device(device))
    views = leiden(grouped, graph, model.resolution, initial=initial, device=place)
    table = table.with_columns(view=views)

    # Each is linked to its nearest others, and the likeliest links are checked by local features.
    links = link_views(vectors, views, model.resolution)
    keyframes = choose_keyframes(table, ledger.vectors, frames)
    compared, were_one = _compared_in(links, table["content"], keyframes), _were_one(table, links)
    counted = dict(ledger.links.drop_nulls("inliers")["compared", "inliers"].rows())
    pairs = zip(links["first", "second"].rows(), compared, strict=True)
    known = {pair: counted[key] for pair, key in pairs if key in counted}
    pictures = [
        [Frame.holding(kept) if kept else frames[own] for own, kept in shown.rows()]
        for shown in (table["content", "thumbnail"][rows] for rows in keyframes)
    ]
    links = match_views(links, pictures, known, links.filter(were_one)["first", "second"].rows())

    # Linked views are one camera, unless the user has said otherwise.
    groups = _obey_pins(cameras_of(views, links, were_one), table["pin"], ledger.vectors)
    confidence = camera_confidence(layout, views, groups, model.resolution).round(4)
    return Grouping(
        table.with_columns(group=groups, confidence=confidence),
        conform("links", links.with_columns(compared=compared)),
        [row for rows in keyframes for row in rows],
    )


def _as_trusted(ledger: Ledger, table: pl.DataFrame, layout: Vectors) -> tuple[Vectors, Vectors]:
    """The vectors and layouts, shortened for a frame unlike any that the model was fitted to.

    A fit to few cameras pushes those apart, and its low resolution suits only them. Cameras that
    come later look more alike, so they need more likeness to be joined, until the next refit.
    """
    model = ledger.model
    assert model
    fitted, trust = table["fitted"].to_numpy(), model.resolution / METHOD.lasting.general_resolution
    known = fitted & ~table["fresh"].to_numpy()
    if model.description != ADAPTED or trust >= 1 or fitted.all() or not known.any():
        return ledger.vectors, layout
    views = group_means(layout[known], renumber(table["view"].filter(known)))
    strange = ~fitted & (nearest(layout, views, 1)[1][:, 0] < METHOD.lasting.familiar_above)
    factors = np.where(strange, trust, 1).astype(np.float32)[:, None]
    return ledger.vectors * factors, layout * factors


def _compared_in(
    links: pl.DataFrame, contents: pl.Series, keyframes: Sequence[Sequence[int]]
) -> pl.Series:
    """A name for the frames that each link compares, which outlasts the views' numbers."""
    names = [digest(sorted(contents[row] for row in rows)) for rows in keyframes]
    keys = ["".join(sorted((names[a], names[b]))) for a, b in links["first", "second"].rows()]
    return pl.Series(keys, dtype=pl.String)


def _were_one(table: pl.DataFrame, links: pl.DataFrame) -> pl.Series:
    """Whether each link's two views were mostly one camera's. Null if one of them is new."""
    usual = pl.col("camera").drop_nulls().mode().min()
    cameras = table.group_by("view").agg(usual).sort("view")["camera"]
    return cameras[links["first"]] == cameras[links["second"]]


def _obey_pins(groups: Labels, pins: pl.Series, vectors: Vectors) -> Labels:
    """Each pinned camera is one group. A frame that was found with some joins the nearest."""
    pinned = pins.is_not_null().to_numpy()
    if not pinned.any():
        return groups
    obeyed = groups.copy()
    obeyed[pinned] = groups.max() + 1 + renumber(pins.drop_nulls())
    for rows in members_of(groups):
        held, free = rows[pinned[rows]], rows[~pinned[rows]]
        if len(held) and len(free):
            cameras, classes = np.unique(obeyed[held], return_inverse=True)
            # By direction, a camera's many frames outweigh one that was moved out of it.
            directions = unit_rows(group_sums(vectors[held], classes)[0])
            obeyed[free] = cameras[nearest(vectors[free], directions, 1)[0][:, 0]]
    return renumber(obeyed)
