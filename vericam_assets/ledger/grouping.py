"""From views to cameras: the one way, for a first run and for every update after it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vericam_assets.clustering.graph import Labels, Vectors, nearest, unit_rows
from vericam_assets.clustering.groups import members_of, renumber
from vericam_assets.core.files import digest
from vericam_assets.discovery.appearances import appearances_of
from vericam_assets.discovery.cameras import are_scenes, fragment_size
from vericam_assets.discovery.evidence import Views, link_views, weighed
from vericam_assets.discovery.joining import join_views
from vericam_assets.discovery.network import unpack_embeddings
from vericam_assets.discovery.tight_groups import device_numbers
from vericam_assets.ledger.book import Ledger, conform
from vericam_assets.ledger.copies import has_mirrors, view_sums
from vericam_assets.ledger.exemplars import devices_by, edges_of, sums_by
from vericam_assets.ledger.identity import name_groups, pinned_to
from vericam_assets.parameters import METHOD

_JOIN = METHOD.joining


def views_of(ledger: Ledger) -> Views:
    assert ledger.model
    table, (sums, mains) = ledger.exemplars, view_sums(ledger)
    framings = table.group_by("view").agg(pl.n_unique("framing")).sort("view")["framing"].to_numpy()
    keyframes = table.drop_nulls("embedding")
    signatures, layouts, embeddings = unpack_embeddings(
        keyframes["embedding"].to_list(), ledger.model
    )
    # The mean layout of several framings would resemble any street's.
    layouts = layouts * np.isin(keyframes["framing"], mains)[:, None]
    return Views(
        sums,
        # Copies add little to what a view's frames show.
        np.ceil(_followers(ledger) / framings**0.5).astype(np.int64),
        device_numbers(devices_by(table, "view")),
        appearances_of(signatures, layouts, embeddings, keyframes["view"].to_numpy()),
        has_mirrors(ledger),
    )


def _followers(ledger: Ledger) -> Labels:
    """How many pictures each view has had."""
    anchors = ledger.exemplars.select("view", anchor="content")
    return np.bincount(ledger.images.join(anchors, on="anchor")["view"].to_numpy())


def measure_links(ledger: Ledger, views: Views) -> pl.DataFrame:
    """Views that were one camera stay linked. Two are aligned again only if one has doubled."""
    # A view is known by its keyframes, which outlast its number and its other exemplars.
    lasting = pl.col("embedding").is_not_null() | pl.col("embedding").is_null().all().over("view")
    members = ledger.exemplars.filter(lasting).group_by("view").agg("content").sort("view")
    states = zip(members["content"].to_list(), views.frames.tolist(), strict=True)
    names = pl.Series([digest(contents, frames.bit_length()) for contents, frames in states])

    def compared(pairs: Labels) -> pl.Series:
        a, b = (pl.lit(names[ends]) for ends in pairs.T)
        return pl.select(pl.min_horizontal(a, b) + pl.max_horizontal(a, b)).to_series()

    def known(pairs: Labels) -> Vectors:
        asked = compared(pairs).to_frame("compared")
        found = asked.join(before, on="compared", how="left", maintain_order="left")
        return found["alignment", "posed"].to_numpy()

    before = ledger.links.drop_nulls("alignment").unique("compared")
    owned = pl.DataFrame({"camera": _cameras(ledger), "frames": views.frames}).with_row_index(
        "view"
    )
    main = pl.col("view").get(pl.col("frames").arg_max()).over("camera")
    also = owned.drop_nulls().select("view", main=main).filter(pl.col("view") != pl.col("main"))
    links = link_views(views, also.to_numpy().astype(np.int64), known)
    return links.with_columns(compared=compared(links["first", "second"].to_numpy()))


def weigh_links(ledger: Ledger, views: Views) -> pl.DataFrame:
    return weighed(measure_links(ledger, views), views.frames)


def regroup(ledger: Ledger, pins: Mapping[str, str], fresh: pl.Series) -> Ledger:
    """Link the views, join them, and name the cameras. The `fresh` exemplars are news."""
    views = views_of(ledger)
    links = weigh_links(ledger, views)
    cameras = join_views(links, views.frames, views.devices, _needed(ledger, links, fresh))
    links = conform("links", links)

    # Linked views are one camera, unless the user has said otherwise. An exemplar holds the pins of
    # its followers too, so a correction outlasts the frames that it named.
    images = ledger.images.with_columns(pin=pinned_to(pins))
    followed = images.drop_nulls("pin").select("anchor", camera="pin", inherited="pin").unique()
    table = (
        ledger.exemplars.join(images, on="content", maintain_order="left")
        .join(followed, on=["anchor", "camera"], how="left", maintain_order="left")
        .select("content", "view", "edges", pin=pl.coalesce("pin", "inherited"))
    )
    members = table["view"].to_numpy()
    groups = _obey_pins(cameras[members], table)
    certainty = _certainty(links, cameras, views.frames)[members]
    if not are_scenes(pl.Series(np.arange(len(cameras)).repeat(_followers(ledger)))):
        certainty *= _JOIN.doubtful_below
    grouped = table.with_columns(group=groups, certainty=certainty)
    return name_groups(replace(ledger, links=links), grouped, pins)


def _cameras(ledger: Ledger) -> pl.Series:
    """The camera that each view mostly was. Null for a new one."""
    table = ledger.exemplars.select("content", "view").join(ledger.images, on="content")
    usual = pl.col("camera").drop_nulls().mode().min()
    return table.group_by("view").agg(usual).sort("view")["camera"]


def _needed(ledger: Ledger, links: pl.DataFrame, fresh: pl.Series) -> NDArray:
    """Each link's threshold. Only news of views that the network has seen divides a camera."""
    cameras, pairs = _cameras(ledger), links["first", "second"].to_numpy()
    news = ledger.exemplars.select(
        "view",
        changed=pl.col("content").is_in(fresh.implode()),
        seen=pl.col("embedding").is_not_null(),
    )
    states = news.group_by("view").agg(pl.any("changed", "seen"))
    changed, seen = states.sort("view").drop("view").to_numpy().T
    open_again = changed[pairs].any(axis=1) & seen[pairs].all(axis=1)
    were_one = cameras[links["first"]] == cameras[links["second"]]
    return np.select(
        [were_one.is_null().to_numpy(), were_one.fill_null(False).to_numpy()],
        [_JOIN.joined_above, _JOIN.still_one_above * open_again],
        _JOIN.merged_above,
    )


def _certainty(links: pl.DataFrame, cameras: Labels, frames: Labels) -> NDArray:
    """Of each view: low in a likely fragment, and for one that a weak link holds to its camera."""
    sizes = np.bincount(cameras, frames)
    support = 1 - np.exp(-sizes[cameras] / fragment_size(cameras.repeat(frames)))
    pairs, probability = links["first", "second"].to_numpy(), links["probability"].to_numpy()
    inside = cameras[pairs[:, 0]] == cameras[pairs[:, 1]]
    held = (frames > sizes[cameras] / 2).astype(float)
    for ends in pairs[inside].T:
        np.maximum.at(held, ends, probability[inside])
    certainty: NDArray = support * held
    return certainty


def _obey_pins(groups: Labels, exemplars: pl.DataFrame) -> Labels:
    """Each pinned camera is one group. A frame that was found with some joins the nearest."""
    pinned = exemplars["pin"].is_not_null().to_numpy()
    if not pinned.any():
        return groups
    obeyed = groups.copy()
    obeyed[pinned] = groups.max() + 1 + renumber(exemplars["pin"].drop_nulls())
    for rows in members_of(groups):
        held, free = rows[pinned[rows]], rows[~pinned[rows]]
        if len(held) and len(free):
            cameras, classes = np.unique(obeyed[held], return_inverse=True)
            # By direction, a camera's many frames outweigh one that was moved out of it.
            directions = unit_rows(sums_by(exemplars[held], classes))
            queries = unit_rows(edges_of(exemplars[free]))
            obeyed[free] = cameras[nearest(queries, directions, 1)[0][:, 0]]
    return renumber(obeyed)
