"""Group the witnesses and the arrivals again, starting from where they were."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from vericam_assets.clustering.graph import Labels, Vectors, nearest, unit_rows
from vericam_assets.clustering.groups import connect, group_means, group_sums, members_of, renumber
from vericam_assets.clustering.leiden import cluster_vectors
from vericam_assets.datasets.frames import Frame
from vericam_assets.discovery.cameras import camera_confidence
from vericam_assets.discovery.transform import ADAPTED
from vericam_assets.discovery.views import JOINED_ABOVE, layouts, link_views, match_views
from vericam_assets.files import digest
from vericam_assets.ledger.book import ModelNote, conform
from vericam_assets.ledger.references import as_frame, choose_references, with_references

# The chance above which two views are joined, if they were one camera and if they were two. Each
# update is another throw of the dice, so a change needs more than a first decision does.
_STILL_ONE_ABOVE, _MERGED_ABOVE = 0.5, 0.85
# Similarities of layouts, chosen on development cameras.
_FAMILIAR_ABOVE, _GENERAL_RESOLUTION = 0.25, 0.2


@dataclass(frozen=True)
class Grouping:
    # The rows that were given, with their new `view`, `reference`, `group` and `confidence`.
    witnesses: pl.DataFrame
    links: pl.DataFrame
    # The rows whose references stand for a view.
    shots: list[int]


def regroup(
    witnesses: pl.DataFrame,
    vectors: Vectors,
    earlier_links: pl.DataFrame,
    model: ModelNote,
    frames: Mapping[str, Frame],
) -> Grouping:
    """`witnesses` have content, reference and `fitted`, and any `view`, `camera` and `pin`."""
    layout = layouts(vectors, model.layout_dimensions)
    fresh = pl.col("view").is_null()
    start = witnesses.select(pl.col("view").fill_null(-1 - pl.int_range(pl.len())))["view"]
    trust = _trust(layout, witnesses, model)
    views = cluster_vectors(layout * trust, model.resolution, renumber(start))
    table = witnesses.with_columns(fresh=fresh, view=views)

    chosen = choose_references(table, vectors, frames)
    table = with_references(table, shots := [row for rows in chosen for row in rows], frames)
    links = link_views(vectors * trust, views, model.resolution)
    pairs, compared = links["first", "second"].rows(), compared_in(links, table["content"], chosen)
    counted = dict(earlier_links.drop_nulls("places")["compared", "places"].rows())
    known = {
        pair: counted[key] for pair, key in zip(pairs, compared, strict=True) if key in counted
    }
    were_one = _were_one(table, links)
    references = table["reference"].to_list()
    pictures = [[as_frame(references[row]) for row in rows] for rows in chosen]
    links = match_views(links, pictures, known, links.filter(were_one)["first", "second"].rows())

    needed = were_one.replace_strict(
        {True: _STILL_ONE_ABOVE, False: _MERGED_ABOVE}, default=JOINED_ABOVE
    )
    joined = links.filter(links["chance"] > needed)
    groups = connect(views.max() + 1, joined["first"], joined["second"])[views]
    groups = _obey_pins(groups, table["pin"], vectors)
    confidence = camera_confidence(layout, views, groups, model.resolution).round(4)
    table = table.with_columns(group=groups, confidence=confidence)
    return Grouping(table, conform("links", links.with_columns(compared=compared)), shots)


def _trust(layout: Vectors, witnesses: pl.DataFrame, model: ModelNote) -> Vectors:
    """A factor for each vector, below 1 for a frame unlike any that the model was fitted to.

    A fit to few cameras pushes those apart, and its low resolution suits only them. Cameras that
    come later look more alike, so they need more likeness to be joined, until the next refit.
    """
    fitted, trust = witnesses["fitted"].to_numpy(), np.ones((len(layout), 1), np.float32)
    known = fitted & witnesses["view"].is_not_null().to_numpy()
    if model.description == ADAPTED and model.resolution < _GENERAL_RESOLUTION and known.any():
        views = group_means(layout[known], renumber(witnesses["view"].filter(known)))
        strange = ~fitted & (nearest(layout, views, 1)[1][:, 0] < _FAMILIAR_ABOVE)
        trust[strange] = model.resolution / _GENERAL_RESOLUTION
    return trust


def compared_in(
    links: pl.DataFrame, contents: pl.Series, shots: Sequence[Sequence[int]]
) -> pl.Series:
    """A name for the frames that each link compares, which outlasts the views' numbers."""
    names = [digest(sorted(contents[row] for row in rows)) for rows in shots]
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
