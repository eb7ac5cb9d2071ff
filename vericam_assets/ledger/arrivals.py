"""From new frames to framings: the part of an update that needs no network."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from vericam_assets.clustering.graph import Vectors, nearest, unit_rows
from vericam_assets.clustering.groups import members_of, renumber
from vericam_assets.core.parallel import batches
from vericam_assets.core.scratch import BLOCK
from vericam_assets.discovery.tight_groups import device_numbers, tight_groups
from vericam_assets.ledger.book import Ledger, conform
from vericam_assets.ledger.exemplars import devices_by, edges_of, sums_by
from vericam_assets.ledger.identity import pinned_to
from vericam_assets.parameters import METHOD
from vericam_assets.sources.edges import LENGTH, Signatures
from vericam_assets.sources.frames import Frame
from vericam_assets.sources.signatures import signatures_of


def admit(
    ledger: Ledger, contents: Sequence[str], frames: Mapping[str, Frame], pins: Mapping[str, str]
) -> Ledger:
    """Put these pictures into known framings or new ones, each as an exemplar or following one."""
    batch = pl.DataFrame({"content": contents}, {"content": pl.String})
    new = batch.join(ledger.images, on="content", how="anti", maintain_order="left").with_columns(
        pinned=False, corrected=False, arrived=pl.lit(ledger.revision, pl.Int64)
    )
    images = pl.concat([ledger.images, new], how="diagonal").sort("content")
    batch = _with_devices(batch, ledger).join(
        images.select("content", "camera"), on="content", maintain_order="left"
    )

    def load(rows: slice | Sequence[int]) -> Signatures:
        return signatures_of([frames[content] for content in batch["content"][rows]])

    known = ledger.exemplars["framing"].to_numpy()
    devices = device_numbers(pl.concat([devices_by(ledger.exemplars, "framing"), batch["device"]]))
    labels, sums = tight_groups(sums_by(ledger.exemplars, known), np.bincount(known), load, devices)
    framings = labels[len(labels) - len(batch) :]

    # A frame follows only one that came with it, and that has the same camera, device and pin.
    alike = batch.select(
        pl.struct(pl.Series(framings), "camera", "device", pinned_to(pins)).rank("dense")
    )
    anchors, firmness = np.arange(len(batch)), np.zeros(len(batch))
    chosen: dict[int, bytes] = {}
    for members in _chunks(members_of(renumber(alike.to_series())) if len(batch) else []):
        signatures, start = load(np.concatenate(members).tolist()), 0
        for rows in members:
            own = signatures[start : (start := start + len(rows))]
            # Rows are in order of content, so the first are a random sample.
            first = rows[: METHOD.lasting.exemplars]
            chosen.update(zip(first.tolist(), map(bytes, own), strict=False))
            unit = unit_rows(own)
            closest = nearest(unit[len(first) :], unit[: len(first)], 1)[0][:, 0]
            anchors[rows[len(first) :]] = first[closest]
            firmness[rows] = _firmness(own.astype(np.float32), sums[framings[rows[0]]])

    placed = batch.select("content", anchor=batch["content"][anchors], firmness=firmness.round(4))
    exemplars = batch.with_columns(framing=framings)[list(chosen)].with_columns(
        edges=pl.Series(chosen.values(), dtype=pl.Binary)
    )
    every = [ledger.exemplars.with_columns(framing=labels[known]), exemplars]
    return replace(
        ledger,
        images=images.update(placed, on="content"),
        exemplars=conform("exemplars", pl.concat(every, how="diagonal").sort("content")),
    )


def _with_devices(table: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    devices = ledger.files.select("content", "device").drop_nulls().unique("content")
    return table.join(devices, on="content", how="left", maintain_order="left")


def _chunks(cells: Sequence[np.ndarray]) -> Iterator[list[np.ndarray]]:
    """Whole cells, or pieces of a large one, with about a block of rows at a time."""
    held: list[np.ndarray] = []
    size = 0
    for piece in (piece for cell in cells for piece in batches(cell, 4 * BLOCK)):
        held.append(piece)
        if (size := size + len(piece)) >= BLOCK:
            yield held
            held, size = [], 0
    if held:
        yield held


def _firmness(signatures: Vectors, view: Vectors) -> Vectors:
    """From 0 to 1: how far each frame's likeness to the rest of its view is above chance."""
    own, both = np.einsum("ij,ij->i", signatures, signatures), signatures @ view
    rest = view @ view - 2 * both + own
    alike = (both - own) / np.sqrt(own * rest.clip(0) + 1)
    firmness: Vectors = 1 - METHOD.views.chance / alike.clip(METHOD.views.joined_above)
    return firmness


def with_signatures(ledger: Ledger, frames: Mapping[str, Frame]) -> Ledger:
    """Exemplars from a ledger of version 1 get their signatures and devices from their files."""
    unsigned = ledger.exemplars.filter(pl.col("edges").is_null())["content"]
    if not (contents := [content for content in unsigned if content in frames]):
        return ledger
    edges = [
        bytes(row)
        for some in batches(contents, BLOCK)
        for row in signatures_of([frames[c] for c in some])
    ]
    found = _with_devices(pl.DataFrame({"content": contents, "edges": edges}), ledger)
    return replace(ledger, exemplars=ledger.exemplars.update(found, on="content"))


def regrouped(ledger: Ledger) -> Ledger:
    """The exemplars in framings that owe nothing to the order in which they came."""
    table, none = ledger.exemplars, np.empty((0, LENGTH), np.float32)
    framings, _ = tight_groups(
        none,
        np.empty(0, np.int64),
        lambda rows: edges_of(table[rows]),
        device_numbers(table["device"]),
    )
    return replace(ledger, exemplars=table.with_columns(framing=framings))
