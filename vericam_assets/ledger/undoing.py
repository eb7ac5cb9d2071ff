"""Note what each correction changed, so that it can be taken back."""

import uuid
from dataclasses import replace

import polars as pl

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.ledger.book import SCHEMAS, USER, Event, Ledger, conform

# So many of the latest corrections can be undone.
DEPTH = 100
_STATE = [column for column in SCHEMAS["before"] if column != "correction"]
_ID, _OPEN = pl.col("id"), pl.col("can_undo")


def new_id() -> str:
    return uuid.uuid4().hex


def noted(earlier: Ledger, ledger: Ledger, name: str | None = None) -> Ledger:
    """`ledger` is `earlier` after one correction, which gets this `name` as its ID."""
    name = name or new_id()
    same = (pl.col(column).eq_missing(pl.lit(ledger.images[column])) for column in _STATE)
    changed = earlier.images.filter(~pl.all_horizontal(same)).with_columns(correction=pl.lit(name))
    events = ledger.events[earlier.events.height :]
    summary = some(map(_describe, events.iter_rows(named=True)), 3) or "confirmed a camera"
    corrections = with_id(ledger, name, summary, can_undo=True).corrections.with_columns(
        _OPEN & (_OPEN.cum_sum(reverse=True) <= DEPTH)
    )
    return replace(
        ledger,
        corrections=corrections,
        before=ledger.before.vstack(conform("before", changed)).filter(
            pl.col("correction").is_in(corrections.filter(_OPEN)["id"].implode())
        ),
        apart=ledger.apart.with_columns(pl.col("correction").fill_null(name)),
    )


def with_id(ledger: Ledger, name: str, summary: str, *, can_undo: bool = False) -> Ledger:
    row = pl.DataFrame([(name, summary, can_undo)], SCHEMAS["corrections"], orient="row")
    return replace(ledger, corrections=ledger.corrections.vstack(row))


def _describe(event: dict[str, str]) -> str:
    phrase = {
        "merged": "merged {from_camera} into {camera}",
        "renamed": "renamed {from_camera} to {camera}",
        "separated": "kept {camera} and {from_camera} apart",
    }
    return phrase.get(event["event"], "moved {images} from {from_camera} to {camera}").format_map(
        event
    )


def latest(ledger: Ledger) -> tuple[str, str] | None:
    """The ID and the summary of the correction that `undo` would take back."""
    rows = ledger.corrections.filter(_OPEN)["id", "summary"].rows()
    return rows[-1] if rows else None


def undo(ledger: Ledger, name: str | None = None) -> Ledger:
    """Take back the latest correction, which must have this ID if one is given."""
    if not (last := latest(ledger)):
        raise VeriCamError("There is no correction to undo.")
    if name not in (None, last[0]):
        raise VeriCamError(f"Another correction has been made since: {last[1]}.")
    own = pl.col("correction") == last[0]
    views = ledger.exemplars.select("view", anchor="content")
    images = ledger.images.join(views, on="anchor", how="left", maintain_order="left")
    images = images.with_columns(was="camera").update(
        ledger.before.filter(own)[_STATE], on="content"
    )
    # Frames that have arrived since go with their view, if the whole of that goes one way.
    restored = pl.col("content").is_in(ledger.before.filter(own)["content"].implode())
    cell = ("view", "was")
    since = pl.col("arrived") > pl.col("arrived").filter(restored).max().over(cell)
    earlier = pl.col("camera").filter(~pl.col("since"))
    follows = pl.col("since") & (earlier.n_unique().over(cell) == 1)
    images = images.with_columns(since=since.fill_null(False) & ~pl.col("pinned")).with_columns(
        camera=pl.when(follows).then(earlier.first().over(cell)).otherwise("camera")
    )
    flows = images.filter(pl.col("was") != pl.col("camera")).group_by("camera", "was").len()
    events = [
        Event("undone", camera, was, count, USER, last[1])
        for camera, was, count in flows.sort(pl.all()).rows() or [(None, None, 0)]
    ]
    return replace(
        ledger.with_events(*events),
        images=conform("images", images),
        apart=ledger.apart.filter(~own),
        before=ledger.before.filter(~own),
        corrections=ledger.corrections.with_columns(_OPEN & (last[0] != _ID)),
    )
