"""Open a ledger on a survey, and bring one up to date with its folder.

An update is a function of the ledger and the folder, and stores nothing. So one that is cut short
can simply be made again.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import polars as pl

from vericam_assets.clustering.graph import Vectors
from vericam_assets.datasets.frame_tables import FramesByContent
from vericam_assets.datasets.frames import Frame
from vericam_assets.datasets.home_cache import array_cache
from vericam_assets.datasets.labels import Label
from vericam_assets.datasets.scratch import blocks_of, stack_rows, take_rows
from vericam_assets.discovery import transform
from vericam_assets.discovery.cameras import DOUBTFUL_BELOW, Survey
from vericam_assets.discovery.collection import distinct_images
from vericam_assets.discovery.views import choose_shots
from vericam_assets.ledger import models, refits
from vericam_assets.ledger.book import SCHEMAS, Event, Ledger, ModelNote, conform
from vericam_assets.ledger.grouping import compared_in, regroup
from vericam_assets.ledger.identity import name_groups, record_changes
from vericam_assets.ledger.witnesses import thin

log = logging.getLogger(__name__)

# Many arrivals are filed in rounds, which bounds memory. Each round groups every witness again, so
# between these sizes it takes as many arrivals as there are witnesses.
ROUND, _LARGEST_ROUND = 20_000, 250_000


def open_ledger(
    survey: Survey, named: models.Named | None, stored: bytes, labelled: pl.DataFrame | None = None
) -> Ledger:
    """The first revision, from a survey by a `named` model or by the `stored` transform.

    `labelled` has the `camera` and `label` that a split gave each file.
    """
    found = survey.found
    if labelled is None:
        found = found.with_columns(pinned=False)
    else:
        given = labelled.group_by("content").agg(pl.min("camera"), pinned=pl.count("label") > 0)
        found = found.drop("camera").join(given, on="content", maintain_order="left")
    settings = survey.model, survey.resolution, survey.layout_dimensions
    name, digest = models.identity(named, stored)
    shots = choose_shots(survey.vectors, found["view"].to_numpy())
    compared = compared_in(survey.links, found["content"], shots)
    ledger = Ledger(
        survey.root,
        revision=1,
        numbered=survey.found["camera"].n_unique(),
        model=ModelNote(name, digest, *settings, 1, found.height, refits.count_cameras(found)),
        transform=stored,
        files=conform("files", survey.catalogue),
        witnesses=conform("witnesses", found.with_columns(reference=None)),
        vectors=survey.vectors,
        links=conform("links", survey.links.with_columns(compared=compared)),
    )
    unknown = pl.lit(None, pl.String)
    images = found.with_columns(
        anchor="content", corrected=False, partition=unknown, arrived=1, before=unknown
    )
    ledger = record_changes(ledger, images)
    ledger = thin(ledger, [row for rows in shots for row in rows], _frames(ledger))
    return _with_counts(Ledger(survey.root), ledger, found.height)


def update_ledger(
    earlier: Ledger,
    root: Path,
    catalogue: pl.DataFrame,
    named: models.Named | None,
    *,
    time: str,
    device: str,
    labels: Mapping[str, Label] | None = None,
    refit: bool = False,
) -> Ledger:
    """The next revision, or `earlier` itself if nothing changed.

    Without `labels`, the earlier ones stand for the files that are still the same.
    """
    ledger = replace(earlier.revised(time), root=root, files=conform("files", catalogue))
    if labels is not None:
        ledger = ledger.with_labels(labels)
    else:
        gone = earlier.files.join(ledger.files, on=["image", "content"], how="anti")
        kept = ledger.labels.join(gone, on="image", how="anti", maintain_order="left")
        ledger = replace(ledger, labels=kept)
    frames, pins = _frames(ledger), _pins(ledger)
    known = set(ledger.images["content"])
    arrivals = [content for content in frames if content not in known]
    renew = models.is_other_model(ledger, named) or refits.has_more_images(ledger, len(arrivals))
    renew |= refit and not named
    repinned = pins != dict(ledger.images.filter("pinned")["content", "camera"].rows())
    same = ledger.files.equals(earlier.files) and ledger.labels.equals(earlier.labels)
    if same and root == earlier.root and not (renew or repinned):
        return earlier

    model, embedded = None, 0
    if renew:
        total = len(known) + len(arrivals)
        ledger, model = models.change_model(ledger, named, frames, total, device)
        embedded = ledger.witnesses.height
    waiting = sorted([*arrivals, *(c for c in _strays(ledger, pins) if c in frames)])
    if waiting:
        log.info("Filing %s images.", f"{len(waiting):,}")
        model = model or models.load_model(named, ledger.transform)
        done = 0
        while done < len(waiting):
            size = min(max(ROUND, ledger.witnesses.height), _LARGEST_ROUND)
            batch = waiting[done : (done := done + size)]
            vectors = transform.embed(model, [frames[c] for c in batch], array_cache(), device)
            ledger = _file(_admit(ledger, batch, vectors), pins, frames)
    elif renew or repinned:
        ledger = _file(ledger, pins, frames)
    if renew and ledger.model:
        cameras = refits.count_cameras(ledger.images)
        ledger = replace(ledger, model=replace(ledger.model, cameras=cameras))
    elif arrivals and refits.has_more_cameras(ledger):
        # The model that found them knew too few, so none of what it did is kept.
        return update_ledger(
            earlier, root, catalogue, named, time=time, device=device, labels=labels, refit=True
        )
    ledger = ledger.with_events(*_replacements(earlier, ledger))
    return _with_counts(earlier, ledger, embedded + len(waiting))


def _frames(ledger: Ledger) -> Mapping[str, Frame]:
    return FramesByContent(ledger.root, distinct_images(ledger.files))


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
    """Images that need a vector again: their witness is gone, or is not where they are pinned."""
    pin = pl.col("content").replace_strict(pins, default=None, return_dtype=pl.String)
    led = ledger.images.select(anchor="content", led_to=pl.coalesce(pin, "camera"))
    images = ledger.images.join(led, on="anchor", how="left")
    return images.filter(pl.col("anchor").is_null() | (pin != pl.col("led_to")))["content"]


def _admit(ledger: Ledger, contents: Sequence[str], vectors: Vectors) -> Ledger:
    """Make these pictures witnesses, as yet in no view."""
    batch = pl.DataFrame({"content": contents})
    new = batch.join(ledger.images, on="content", how="anti").with_columns(
        pinned=False, corrected=False, arrived=pl.lit(ledger.revision, pl.Int64)
    )
    own = pl.when(pl.col("content").is_in(contents)).then("content").otherwise("anchor")
    images = pl.concat([ledger.images, new], how="diagonal").with_columns(anchor=own)
    witnesses = pl.concat([ledger.witnesses, batch], how="diagonal")
    earlier = ledger.vectors.reshape(-1, vectors.shape[1])
    stacked = stack_rows(chain(blocks_of(earlier), blocks_of(vectors)))
    order = witnesses["content"].arg_sort().to_numpy()
    return replace(
        ledger,
        images=images.sort("content"),
        witnesses=witnesses[order],
        vectors=take_rows(stacked, order),
    )


def _file(ledger: Ledger, pins: Mapping[str, str], frames: Mapping[str, Frame]) -> Ledger:
    assert ledger.model
    pin = pl.col("content").replace_strict(pins, default=None, return_dtype=pl.String)
    images = ledger.images.with_columns(pin=pin)
    # A witness holds the pins of its followers too, so a correction outlasts the frames it named.
    followed = images.drop_nulls("pin").select("anchor", camera="pin", inherited="pin").unique()
    fitted = images.filter(pl.col("arrived") <= ledger.model.revision)["anchor"]
    witnesses = (
        ledger.witnesses.join(images, on="content", maintain_order="left")
        .join(followed, on=["anchor", "camera"], how="left", maintain_order="left")
        .select("content", "view", "reference", "camera", pin=pl.coalesce("pin", "inherited"))
        .with_columns(fitted=pl.col("content").is_in(fitted.implode()))
    )
    grouping = regroup(witnesses, ledger.vectors, ledger.links, ledger.model, frames)
    ledger = replace(
        ledger, witnesses=conform("witnesses", grouping.witnesses), links=grouping.links
    )
    return thin(name_groups(ledger, grouping.witnesses, pins), grouping.shots, frames)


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
        "doubtful": filed.filter(pl.col("confidence") < DOUBTFUL_BELOW).height,
        "dead": changed["problem"].count(),
    }
    return replace(ledger, updates=ledger.updates.vstack(pl.DataFrame([row], SCHEMAS["updates"])))
