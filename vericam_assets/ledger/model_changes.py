"""Which model an update uses, how another takes over, and what it is shown."""

import logging
from collections.abc import Mapping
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


def embed_keyframes(
    ledger: Ledger, named: Named | None, frames: Mapping[str, Frame], device: str
) -> tuple[Ledger, int]:
    """Show the network a few frames of each view that it has not seen. Returns how many."""
    unseen = ledger.exemplars.filter(pl.col("embedding").is_null().all().over("view"))
    present = unseen.filter(pl.Series([c in frames for c in unseen["content"]], dtype=pl.Boolean))
    contents = sorted(
        view["content"][row]
        for _, view in present.group_by("view")
        for row in choose_keyframes(edges_of(view))
    )
    if not contents:
        return ledger, 0
    embeddings = network.embed(named, [frames[content] for content in contents], device)
    made = pl.DataFrame({"content": contents, "embedding": embeddings})
    return replace(ledger, exemplars=ledger.exemplars.update(made, on="content")), len(contents)
