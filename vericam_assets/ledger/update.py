"""Bring a ledger up to date with its source. A first run is an update of an empty ledger.

An update is a function of the ledger and the folder, and stores nothing. So one that is cut short
can simply be made again.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from vericam_assets.clustering.graph import Graph, Vectors
from vericam_assets.core.home_cache import array_cache
from vericam_assets.core.scratch import blocks_of, stack_rows, take_rows
from vericam_assets.discovery import transform
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.discovery.collection import distinct_images
from vericam_assets.ledger import refits
from vericam_assets.ledger.book import SCHEMAS, Event, Ledger, ModelNote, conform
from vericam_assets.ledger.exemplars import thin
from vericam_assets.ledger.grouping import regroup
from vericam_assets.ledger.identity import name_groups, pinned_to
from vericam_assets.ledger.model_changes import change_model, is_other_model, load_model
from vericam_assets.nn.checkpoints import Named
from vericam_assets.parameters import METHOD
from vericam_assets.sources.frame_tables import FramesByContent
from vericam_assets.sources.frames import Frame
from vericam_assets.sources.labels import Label
from vericam_assets.sources.source import Source

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Embedded:
    """A first run's model, and the vectors and graph of all its images, from stored steps."""

    model: ModelNote
    transform: bytes
    vectors: Vectors
    graph: Graph


def update_ledger(
    earlier: Ledger,
    source: Source,
    catalogue: pl.DataFrame,
    named: Named | None,
    *,
    time: str | None,
    device: str,
    labels: Mapping[str, Label] | None = None,
    refit: bool = False,
    ready: Embedded | None = None,
) -> Ledger:
    """The next revision, or `earlier` itself if nothing changed.

    Without `labels`, the earlier ones stand for the files that are still the same.
    """
    ledger = replace(earlier.revised(time), source=source, files=conform("files", catalogue))
    if labels is not None:
        ledger = ledger.with_labels(labels)
    else:
        gone = earlier.files.join(ledger.files, on=["image", "content"], how="anti")
        kept = ledger.labels.join(gone, on="image", how="anti", maintain_order="left")
        ledger = replace(ledger, labels=kept)
    frames, pins = FramesByContent(source, distinct_images(ledger.files)), _pins(ledger)
    known = set(ledger.images["content"])
    arrivals = [content for content in frames if content not in known]
    renew = is_other_model(ledger, named) or refits.has_more_images(ledger, len(arrivals))
    renew |= refit and not named
    repinned = pins != dict(ledger.images.filter("pinned")["content", "camera"].rows())
    same = ledger.files.equals(earlier.files) and ledger.labels.equals(earlier.labels)
    if same and source == earlier.source and not (renew or repinned):
        return earlier

    model, total = None, len(known) + len(arrivals)
    if ready:
        ledger = replace(ledger, model=ready.model, transform=ready.transform)
    elif renew:
        ledger, model = change_model(ledger, named, frames, total, device)
    if renew and ledger.model:
        ledger = replace(
            ledger, model=replace(ledger.model, revision=ledger.revision, images=total)
        )
    embedded = ledger.exemplars.height if renew else 0
    waiting, done = sorted([*arrivals, *(c for c in _strays(ledger, pins) if c in frames)]), 0
    if waiting:
        log.info("Filing %s images.", f"{len(waiting):,}")
    elif renew or repinned:
        ledger = _file(ledger, pins, frames, device)
    while done < len(waiting):
        # Rounds bound the memory of an update, which holds the exemplars too.
        size = (
            int(np.clip(held, *METHOD.lasting.round)) if (held := len(ledger.exemplars)) else total
        )
        batch = waiting[done : (done := done + size)]
        if ready:
            ledger = _file(_admit(ledger, batch, ready.vectors), pins, frames, device, ready.graph)
            continue
        model = model or load_model(named, ledger.transform)
        vectors = transform.embed(model, [frames[c] for c in batch], array_cache(), device)
        ledger = _file(_admit(ledger, batch, vectors), pins, frames, device)
    if renew and ledger.model:
        cameras = refits.count_cameras(ledger.images)
        ledger = replace(ledger, model=replace(ledger.model, cameras=cameras))
    elif arrivals and refits.has_more_cameras(ledger):
        # The model that found them knew too few, so none of what it did is kept.
        return update_ledger(
            earlier, source, catalogue, named, time=time, device=device, labels=labels, refit=True
        )
    ledger = ledger.with_events(*_replacements(earlier, ledger))
    return _with_counts(earlier, ledger, embedded + len(waiting))


def find_cameras(
    source: Source, catalogue: pl.DataFrame, named: Named | None, device: str
) -> DiscoveryResult:
    """What `discover` finds, for those who keep none of its steps."""
    return update_ledger(
        Ledger(source), source, catalogue, named, time=None, device=device
    ).result()


def _pins(ledger: Ledger) -> dict[str, str]:
    """The camera of each picture that the user has spoken for. A correction outranks a label."""
    given = (
        ledger.labels.drop_nulls("camera")
        .join(ledger.files.filter(pl.col("problem").is_null()), on="image")
        .join(ledger.images.filter("corrected"), on="content", how="anti")
        .group_by("content")
        .agg(pl.col("camera").replace(ledger.successors).min())
    )
    return dict(ledger.images.filter("pinned")["content", "camera"].rows() + given.rows())


def _strays(ledger: Ledger, pins: Mapping[str, str]) -> pl.Series:
    """Images that need a vector again: their exemplar is gone, or is not where they are pinned."""
    pin = pinned_to(pins)
    led = ledger.images.select(anchor="content", led_to=pl.coalesce(pin, "camera"))
    images = ledger.images.join(led, on="anchor", how="left")
    return images.filter(pl.col("anchor").is_null() | (pin != pl.col("led_to")))["content"]


def _admit(ledger: Ledger, contents: Sequence[str], vectors: Vectors) -> Ledger:
    """Make these pictures exemplars, as yet in no view."""
    batch = pl.DataFrame({"content": contents})
    new = batch.join(ledger.images, on="content", how="anti").with_columns(
        pinned=False, corrected=False, arrived=pl.lit(ledger.revision, pl.Int64)
    )
    own = pl.when(pl.col("content").is_in(contents)).then("content").otherwise("anchor")
    images = pl.concat([ledger.images, new], how="diagonal").with_columns(anchor=own)
    exemplars = pl.concat([ledger.exemplars, batch], how="diagonal")
    if len(ledger.exemplars):
        order = exemplars["content"].arg_sort().to_numpy()
        stacked = stack_rows(chain(blocks_of(ledger.vectors), blocks_of(vectors)))
        exemplars, vectors = exemplars[order], take_rows(stacked, order)
    return replace(ledger, images=images.sort("content"), exemplars=exemplars, vectors=vectors)


def _file(
    ledger: Ledger,
    pins: Mapping[str, str],
    frames: Mapping[str, Frame],
    device: str,
    graph: Graph | None = None,
) -> Ledger:
    assert ledger.model
    pin = pinned_to(pins)
    images = ledger.images.with_columns(pin=pin)
    # An exemplar holds the pins of its followers too, so a correction outlasts the frames it named.
    followed = images.drop_nulls("pin").select("anchor", camera="pin", inherited="pin").unique()
    fitted = images.filter(pl.col("arrived") <= ledger.model.revision)["anchor"]
    exemplars = (
        ledger.exemplars.join(images, on="content", maintain_order="left")
        .join(followed, on=["anchor", "camera"], how="left", maintain_order="left")
        .select("content", "view", "thumbnail", "camera", pin=pl.coalesce("pin", "inherited"))
        .with_columns(fitted=pl.col("content").is_in(fitted.implode()))
    )
    grouping = regroup(ledger, exemplars, frames, device, graph)
    ledger = replace(
        ledger, exemplars=conform("exemplars", grouping.exemplars), links=grouping.links
    )
    return thin(name_groups(ledger, grouping.exemplars, pins), grouping.keyframes, frames)


def _replacements(earlier: Ledger, ledger: Ledger) -> list[Event]:
    """Files that were overwritten with a picture from another camera."""
    both = ledger.usable.join(earlier.usable, on="image", suffix="_before")
    changed = both.filter(
        pl.col("content") != pl.col("content_before"), pl.col("camera") != pl.col("camera_before")
    )
    rows = changed["camera", "camera_before", "image"].sort("image").rows()
    return [Event("replaced", new, old, 1, detail=image) for new, old, image in rows]


def _with_counts(earlier: Ledger, ledger: Ledger, embedded: int) -> Ledger:
    same = ["image", "content", "problem"]
    changed = ledger.files.join(earlier.files, on=same, how="anti", nulls_equal=True)
    filed = ledger.usable.join(changed, on="image", how="semi")
    established = ledger.images.filter(pl.col("arrived") < ledger.revision)["camera"]
    row = {
        "revision": ledger.revision,
        "time": ledger.time,
        "files": changed.height,
        "removed": earlier.files.join(ledger.files, on="image", how="anti").height,
        "embedded": embedded,
        "new_camera": filed.filter(~pl.col("camera").is_in(established.implode())).height,
        "doubtful": filed.filter(pl.col("confidence") < METHOD.joining.doubtful_below).height,
        "dead": changed["problem"].count(),
    }
    return replace(ledger, updates=ledger.updates.vstack(pl.DataFrame([row], SCHEMAS["updates"])))
