"""The two sides of a champion and challenger evaluation, and how it ends."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl


@dataclass(frozen=True)
class Entrant:
    version: int
    checkpoint: Path
    # The pictures that it learnt from, which must not judge it.
    seen: pl.DataFrame
    tags: Mapping[str, str]


@dataclass(frozen=True)
class Verdict:
    won: bool
    reason: str
    figures: Mapping[str, float] = field(default_factory=dict)


# Takes the challenger and the champion.
Evaluation = Callable[[Entrant, Entrant], Verdict]
