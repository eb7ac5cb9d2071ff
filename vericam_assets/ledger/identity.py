"""Give new groups the IDs that their images had, and record every change."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from vericam_assets.core.errors import some
from vericam_assets.ledger.book import Event, Ledger, conform

_EXAMPLES = 3


def pinned_to(pins: Mapping[str, str]) -> pl.Expr:
    return pl.col("content").replace_strict(pins, default=None, return_dtype=pl.String)


def name_groups(ledger: Ledger, grouped: pl.DataFrame, pins: Mapping[str, str]) -> Ledger:
    """`grouped` has each exemplar's `content`, `group`, `pin` and `certainty`.

    A camera's heir is the group that takes most of its images, and a group keeps the ID of the
    camera that leaves it most. `pins` gives images their cameras by content.
    """
    anchors = grouped.select("group", "certainty", anchor="content")
    images = ledger.images.join(anchors, on="anchor", how="left", maintain_order="left")
    names: dict[int, str] = dict(grouped.drop_nulls("pin")["group", "pin"].rows())
    heirs = (
        images.drop_nulls(["camera", "group"])
        .group_by("camera", "group")
        .agg(pl.len(), pl.min("arrived"))
        .sort("len", "arrived", "camera", "group", descending=[True, False, False, False])
        .unique("camera", keep="first", maintain_order=True)
    )
    taken = set(names.values())
    for camera, group in heirs["camera", "group"].rows():
        if camera not in taken:
            names.setdefault(group, camera)

    sizes = images.drop_nulls("group").group_by("group").len()
    largest_first = sizes.sort("len", "group", descending=[True, False])["group"]
    nameless = [group for group in largest_first if group not in names]
    ledger, unused = ledger.new_names(len(nameless), pins.values())
    names.update(zip(nameless, unused, strict=True))
    successors = {camera: names[group] for camera, group in heirs["camera", "group"].rows()}
    kept = set(names.values())
    retired = {old: new for old, new in successors.items() if old not in kept}
    measured = pl.when(~pl.col("corrected")).then(pl.col("firmness") * pl.col("certainty")).round(4)
    after = images.with_columns(
        before="camera",
        camera=pl.coalesce(
            pinned_to(pins),
            pl.col("group").replace_strict(names, default=None, return_dtype=pl.String),
            pl.col("camera").replace(retired),
        ),
        confidence=pl.coalesce(measured, "confidence"),
        pinned=pl.col("content").is_in(list(pins)),
    )
    return record_changes(ledger, after)


def record_changes(ledger: Ledger, after: pl.DataFrame, by: str | None = None) -> Ledger:
    """Adopt a table of images, which has each one's camera `before` as well."""
    events = _changes(ledger, after)
    if by:
        events = (replace(event, by=by) for event in events)
    return replace(ledger.with_events(*events), images=conform("images", after))


def _changes(ledger: Ledger, after: pl.DataFrame) -> Iterator[Event]:
    """One event for each pair of an old and a new ID that some image has had."""
    existed, exists = set(after["before"].drop_nulls()), set(after["camera"])
    paths = ledger.files.group_by("content").agg(pl.min("image"))
    flows = (
        after.filter(pl.col("before").ne_missing(pl.col("camera")))
        .join(paths, on="content", how="left")
        .group_by("before", "camera")
        .agg(pl.len(), pl.col("image").drop_nulls().sort().head(_EXAMPLES))
        .sort("len", "camera", "before", descending=[True, False, False])
    )
    inheriting = existed.union(flows.drop_nulls("before")["camera"])
    retired = set()
    for before, camera, count, examples in flows.rows():
        if before is None:
            kind = None if camera in inheriting else "opened"
        elif before not in exists and before not in retired:
            retired.add(before)
            kind = "merged"
        else:
            kind = "moved" if camera in existed else "divided"
        if kind:
            yield Event(kind, camera, before, count, detail=some(examples) or None)
