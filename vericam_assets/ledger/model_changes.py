"""Which model an update uses, and how another takes over."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from vericam_assets.core.files import content_digest
from vericam_assets.core.home_cache import array_cache
from vericam_assets.discovery import transform
from vericam_assets.ledger.book import Event, Ledger, ModelNote
from vericam_assets.ledger.exemplars import keep_embeddable
from vericam_assets.nn.checkpoints import Named
from vericam_assets.nn.model_kinds import BUILT_IN
from vericam_assets.parameters import METHOD
from vericam_assets.sources.frames import Frame

log = logging.getLogger(__name__)


def is_other_model(ledger: Ledger, named: Named | None) -> bool:
    if ledger.model is None:
        return True
    return named.digest != ledger.model.digest if named else ledger.model.name != BUILT_IN


def choose_model(
    named: Named | None, sample: Sequence[Frame], device: str
) -> tuple[transform.Model, ModelNote, bytes]:
    """The model that is named, or else the built-in one fitted to `sample`, with its transform."""
    if named:
        model, stored = transform.trained_model(named.checkpoint), b""
    else:
        stored = transform.to_bytes(model := transform.fit_built_in(sample, array_cache(), device))
    name, digest = (named.name, named.digest) if named else (BUILT_IN, content_digest(stored))
    settings = model.description, model.resolution, model.layout_dimensions
    return model, ModelNote(name, digest, *settings), stored


def load_model(named: Named | None, stored: bytes) -> transform.Model:
    return transform.trained_model(named.checkpoint) if named else transform.from_bytes(stored)


def change_model(
    ledger: Ledger, named: Named | None, frames: Mapping[str, Frame], images: int, device: str
) -> tuple[Ledger, transform.Model]:
    """Embed every exemplar anew, so that no vector of the earlier model is left."""
    ledger = keep_embeddable(ledger, frames) if ledger.model else ledger
    rows = ledger.exemplars["content", "thumbnail"].rows()
    exemplars = [frames.get(content) or Frame.holding(thumbnail) for content, thumbnail in rows]
    first = (frames[content] for content in sorted(frames)[: METHOD.built_in.sample])
    sample = {frame.content: frame for frame in (*first, *exemplars)}
    model, note, stored = choose_model(named, [sample[c] for c in sorted(sample)], device)
    if ledger.model:
        if note.name == ledger.model.name == BUILT_IN:
            event = Event("refitted", detail=f"to {images:,} images, from {ledger.model.images:,}")
        else:
            event = Event("model", detail=f"{note.name}, in place of {ledger.model.name}")
        log.info("%s: %s.", event.event.capitalize(), event.detail)
        ledger = ledger.with_events(replace(event, images=len(exemplars)))
    if exemplars:
        ledger = replace(ledger, vectors=transform.embed(model, exemplars, array_cache(), device))
    return replace(ledger, model=note, transform=stored), model
