"""Bring a ledger up to date with its source. A first run is an update of an empty ledger.

An update is a function of the ledger and the folder, and stores nothing. So one that is cut short
can simply be made again.
"""

import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.discovery.collection import distinct_pictures
from vericam_assets.ledger.arrivals import admit, regrouped, with_signatures
from vericam_assets.ledger.book import SCHEMAS, Event, Ledger, conform
from vericam_assets.ledger.copies import find_copies, with_views
from vericam_assets.ledger.exemplars import thin
from vericam_assets.ledger.grouping import regroup
from vericam_assets.ledger.identity import pinned_to
from vericam_assets.ledger.model_changes import (
    change_model,
    embed_keyframes,
    is_other_model,
    new_keyframes,
)
from vericam_assets.nn.checkpoint_files import Named
from vericam_assets.parameters import METHOD
from vericam_assets.sources.frame_tables import FramesByContent
from vericam_assets.sources.labels import Label
from vericam_assets.sources.source import Source

log = logging.getLogger(__name__)

_INPUTS = ("files", "labels", "classes")


def update_ledger(
    earlier: Ledger,
    source: Source,
    catalogue: pl.DataFrame,
    named: Named | None,
    *,
    time: str | None,
    device: str,
    labels: Mapping[str, Label] | None = None,
    classes: pl.DataFrame | None = None,
    refit: bool = False,
) -> Ledger:
    """The next revision, or `earlier` itself if nothing changed.

    Without `labels`, the earlier ones stand for the files that are still the same. So do `classes`.
    """
    ledger = open_revision(earlier, source, catalogue, time, labels)
    ledger = ledger if classes is None else replace(ledger, classes=classes)
    repinned = _pins(ledger) != dict(ledger.images.filter("pinned")["content", "camera"].rows())
    same = all(getattr(ledger, name).equals(getattr(earlier, name)) for name in _INPUTS)
    renew = refit or is_other_model(ledger, named)
    if same and source == earlier.source and not (renew or repinned):
        return earlier
    viewed, embedded = find_views(ledger, named, device, refit=refit)
    if viewed is not ledger or repinned:
        ledger = name_cameras(Ledger(source) if renew else earlier, viewed)
    return close_revision(earlier, ledger, embedded)


def open_revision(
    earlier: Ledger,
    source: Source,
    catalogue: pl.DataFrame,
    time: str | None,
    labels: Mapping[str, Label] | None = None,
) -> Ledger:
    ledger = replace(earlier.revised(time), source=source, files=conform("files", catalogue))
    if labels is not None:
        return ledger.with_labels(labels)
    gone = earlier.files.join(ledger.files, on=["image", "content"], how="anti")
    kept = ledger.labels.join(gone, on="image", how="anti", maintain_order="left")
    return replace(ledger, labels=kept)


def find_views(
    ledger: Ledger, named: Named | None, device: str, *, refit: bool = False
) -> tuple[Ledger, int]:
    """The ledger with every image in a view, and how many of them the network had to see.

    It is the same ledger if there was nothing to do.
    """
    images, pins = distinct_pictures(ledger.files), _pins(ledger)
    arrivals = images.join(ledger.images, on="content", how="anti")["content"]
    strays = images["content"].filter(images["content"].is_in(_strays(ledger, pins).implode()))
    if not (len(arrivals) or len(strays) or refit or is_other_model(ledger, named)):
        return ledger, 0
    frames = FramesByContent(ledger.source, images)
    ledger = thin(with_signatures(ledger, frames))
    if is_other_model(ledger, named):
        ledger = change_model(ledger, named)
    if refit and ledger.exemplars.height:
        ledger = regrouped(ledger).with_events(Event("refitted", images=ledger.exemplars.height))
        strays = images.join(ledger.exemplars, on="content", how="anti")["content"]
    if waiting := sorted({*arrivals, *strays}):
        log.info("Filing %s images.", f"{len(waiting):,}")
        ledger = admit(ledger, waiting, frames, pins)
    new = new_keyframes(ledger, frames)
    # torch takes seconds to load, on one core.
    with ThreadPoolExecutor(1) as meanwhile:
        copies = meanwhile.submit(find_copies, ledger, new, frames)
        ledger = embed_keyframes(ledger, named, [frames[content] for content in new], device)
    return with_views(replace(ledger, copies=copies.result())), len(new)


def name_cameras(earlier: Ledger, ledger: Ledger) -> Ledger:
    """Join the views into cameras. The exemplars that `earlier` lacks may change its decisions."""
    fresh = ledger.exemplars.join(earlier.exemplars, on="content", how="anti")["content"]
    return thin(regroup(ledger, _pins(ledger), fresh))


def close_revision(earlier: Ledger, ledger: Ledger, embedded: int) -> Ledger:
    return _with_counts(earlier, ledger.with_events(*_replacements(earlier, ledger)), embedded)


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
    """Images to place again: their exemplar is gone, or is not where they are pinned."""
    pin = pinned_to(pins)
    led = ledger.images.select(anchor="content", led_to=pl.coalesce(pin, "camera"))
    images = ledger.images.join(led, on="anchor", how="left")
    return images.filter(pl.col("anchor").is_null() | (pin != pl.col("led_to")))["content"]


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
