"""Which model an update uses, and how another takes over."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from vericam_assets.datasets.frames import Frame
from vericam_assets.datasets.home_cache import array_cache
from vericam_assets.discovery import transform
from vericam_assets.files import content_digest, read_bytes
from vericam_assets.ledger.book import BUILT_IN, Event, Ledger, ModelNote
from vericam_assets.ledger.references import as_frame
from vericam_assets.ledger.witnesses import keep_embeddable

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Named:
    """A trained model, in place of the built-in one."""

    name: str
    checkpoint: Path

    @cached_property
    def digest(self) -> str:
        return content_digest(read_bytes(self.checkpoint))


def is_other_model(ledger: Ledger, named: Named | None) -> bool:
    if ledger.model is None:
        return True
    return named.digest != ledger.model.digest if named else ledger.model.name != BUILT_IN


def identity(named: Named | None, stored: bytes) -> tuple[str, str]:
    """A model's name and digest. `stored` is the built-in model's transform."""
    return (named.name, named.digest) if named else (BUILT_IN, content_digest(stored))


def load_model(named: Named | None, stored: bytes) -> transform.Model:
    return transform.trained_model(named.checkpoint) if named else transform.from_bytes(stored)


def change_model(
    ledger: Ledger, named: Named | None, frames: Mapping[str, Frame], images: int, device: str
) -> tuple[Ledger, transform.Model]:
    """Embed every witness anew, so that no vector of the earlier model is left."""
    ledger = keep_embeddable(ledger, frames) if ledger.model else ledger
    rows = ledger.witnesses["content", "reference"].rows()
    witnesses = [frames.get(content) or as_frame(reference) for content, reference in rows]
    if named:
        model = transform.trained_model(named.checkpoint)
    else:
        first = (frames[content] for content in sorted(frames)[: transform.SAMPLE])
        sample = {frame.content: frame for frame in (*first, *witnesses)}
        model = transform.fit_built_in([sample[c] for c in sorted(sample)], array_cache(), device)
    stored = b"" if named else transform.to_bytes(model)
    settings = model.description, model.resolution, model.layout_dimensions
    # The cameras are counted once they have been found.
    name, digest = identity(named, stored)
    note = ModelNote(name, digest, *settings, ledger.revision, images, cameras=0)
    if ledger.model:
        if note.name == ledger.model.name == BUILT_IN:
            event = Event("refitted", detail=f"to {images:,} images, from {ledger.model.images:,}")
        else:
            event = Event("model", detail=f"{note.name}, in place of {ledger.model.name}")
        log.info("%s: %s.", event.event.capitalize(), event.detail)
        ledger = ledger.with_events(replace(event, images=len(witnesses)))
    if witnesses:
        ledger = replace(ledger, vectors=transform.embed(model, witnesses, array_cache(), device))
    return replace(ledger, model=note, transform=stored), model
