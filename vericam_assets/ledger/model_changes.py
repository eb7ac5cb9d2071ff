"""Which model an update uses, how another takes over, and what it is shown."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from vericam_assets.discovery import network
from vericam_assets.discovery.keyframes import choose_keyframes
from vericam_assets.ledger.book import Event, Ledger
from vericam_assets.ledger.exemplars import edges_of
from vericam_assets.nn.checkpoint_files import Named
from vericam_assets.sources.frames import Frame

log = logging.getLogger(__name__)


def is_other_model(ledger: Ledger, named: Named | None) -> bool:
    return not ledger.model or ledger.model.digest != (named or network.note_of(None)).digest


def change_model(ledger: Ledger, named: Named | None) -> Ledger:
    """No embedding of the earlier model is left."""
    note = network.note_of(named)
    if ledger.model:
        detail = f"{note.name}, in place of {ledger.model.name}"
        log.info("Model: %s.", detail)
        ledger = ledger.with_events(Event("model", images=ledger.exemplars.height, detail=detail))
    cleared = ledger.exemplars.with_columns(embedding=pl.lit(None, pl.Binary))
    return replace(ledger, model=note, exemplars=cleared)


def new_keyframes(ledger: Ledger, frames: Mapping[str, Frame]) -> list[str]:
    """A few frames of each framing that the network has not seen."""
    unseen = ledger.exemplars.filter(pl.col("embedding").is_null().all().over("framing"))
    present = unseen.filter(pl.Series([c in frames for c in unseen["content"]], dtype=pl.Boolean))
    return sorted(
        framing["content"][row]
        for _, framing in present.group_by("framing")
        for row in choose_keyframes(edges_of(framing))
    )


def embed_keyframes(
    ledger: Ledger, named: Named | None, keyframes: Sequence[Frame], device: str
) -> Ledger:
    if not keyframes:
        return ledger
    contents, embeddings = (
        [each.content for each in keyframes],
        network.embed(named, keyframes, device),
    )
    made = pl.DataFrame({"content": contents, "embedding": embeddings})
    return replace(ledger, exemplars=ledger.exemplars.update(made, on="content"))
