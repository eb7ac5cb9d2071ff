"""The train image that each held-out image is most like, to show why it leaks or does not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from vericam_assets.clustering.graph import Labels, nearest
from vericam_assets.clustering.groups import group_means, members_of
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.splitting.doubts import Doubts

LEAKS_ABOVE = 0.5
# A match is chosen from this many exemplars of a view.
_CANDIDATES = 256


@dataclass(frozen=True)
class Matches:
    """Both sides have each image's `cell`, and the held-out side its `probability` of leaking."""

    held: pl.DataFrame
    train: pl.DataFrame
    doubts: Doubts
    discovery: DiscoveryResult

    @cached_property
    def per_image(self) -> pl.DataFrame:
        probability = pl.col("probability").round(4)
        return self._matched.select(
            "image",
            leak_probability=probability,
            leaks=probability > LEAKS_ABOVE,
            train_image="train_image",
        )

    @cached_property
    def per_view(self) -> pl.DataFrame:
        return (
            self._matched.sort("likeness", "content", "image", descending=[True, False, False])
            .group_by("view")
            .agg(pl.first("image", "train_image"), images=pl.len(), chance=pl.mean("probability"))
            .sort("chance", "images", "image", descending=[True, True, False])
            .drop("view")
        )

    @cached_property
    def _matched(self) -> pl.DataFrame:
        """An image is compared by its exemplar. Its own copy in train comes before any likeness."""
        vectors, train = self.discovery.vectors, self.train.sort("content", "image")
        own, theirs = (
            side.unique(["cell", "row"], keep="first", maintain_order=True)
            for side in (self.held, train)
        )
        rows, their_rows = own["row"].to_numpy(), theirs["row"].to_numpy()
        cells, members = np.unique(own["cell"], return_inverse=True)
        their_cells, their_members = np.unique(theirs["cell"], return_inverse=True)
        means = group_means(vectors, members, rows), group_means(vectors, their_members, their_rows)
        partners = self._partners(cells, their_cells, nearest(*means, 1)[0][:, 0])

        best, likeness = np.zeros(len(own), np.int64), np.zeros(len(own))
        candidates = members_of(their_members)
        for here, partner in zip(members_of(members), partners, strict=True):
            there = candidates[partner][:_CANDIDATES]
            cosines = vectors[rows[here]] @ vectors[their_rows[there]].T
            best[here], likeness[here] = there[cosines.argmax(axis=1)], cosines.max(axis=1)
        found = own.select("cell", "row", train_image=theirs["image"][best], likeness=likeness)
        matched = self.held.join(found, on=["cell", "row"], maintain_order="left")
        for tie in ("photo", "content"):
            copies = train.drop_nulls(tie).unique(tie, keep="first")
            matched = matched.update(copies.select(tie, train_image="image", likeness=1.0), on=tie)
        return matched

    def _partners(self, cells: Labels, trained: Labels, nearest: Labels) -> Labels:
        """For each cell, a place in `trained`: its own view, its own camera, or the likeliest."""
        doubts = self.doubts
        table = doubts.cells.select("view", "number").with_row_index("cell")
        here, there = table[cells].with_row_index("at"), table[trained].with_row_index("partner")
        views = doubts.cells["view"]
        inside = doubts.inside.select(
            first=views[doubts.inside["cell"]],
            second=views[doubts.inside["other"]],
            rank=2 + pl.col("probability"),
        )
        between = pl.DataFrame(
            {
                "first": doubts.views[:, 0],
                "second": doubts.views[:, 1],
                "rank": doubts.probabilities,
            }
        )
        links = pl.concat([inside, between.filter(pl.col("rank") > 0)])
        links = links.vstack(links.select(first="second", second="first", rank="rank"))
        options = [
            here.join(there.unique("view", keep="first"), on="view").with_columns(rank=4.0),
            here.join(links, left_on="view", right_on="first").join(
                there, left_on="second", right_on="view"
            ),
            here.join(there.unique("number", keep="first"), on="number").with_columns(rank=1.0),
        ]
        chosen = pl.concat(each["at", "partner", "rank"] for each in options)
        chosen = chosen.sort("rank", "partner").unique("at", keep="last")
        partners = nearest.copy()
        partners[chosen["at"]] = chosen["partner"]
        return partners
