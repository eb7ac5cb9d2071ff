"""Two sources as one: a pool that is held out, and the train set that it is held against."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from vericam_assets.sources.scan import Scan
from vericam_assets.sources.source import Source, Status

# Between the two locations, in the pair's.
AGAINST = " --against "
# A file's name starts with the partition of its side.
SIDES = ("test", "train")


def sides_of(location: str) -> list[str] | None:
    paired = AGAINST in location and not os.path.exists(location)
    return location.split(AGAINST, 1) if paired else None


@dataclass(frozen=True)
class Paired(Source):
    pool: Source
    train: Source

    def __post_init__(self) -> None:
        vars(self)["root"] = Path(f"{self.pool.root.name} against {self.train.root.name}")
        vars(self)["overlapping"] = self.pool.overlapping or self.train.overlapping

    def __str__(self) -> str:
        return f"{self.pool}{AGAINST}{self.train}"

    def _side(self, name: str) -> tuple[Source, str]:
        side, _, own = name.partition("/")
        return (self.pool, self.train)[SIDES.index(side)], own

    def scan(self, folder: str = "") -> Scan:
        sides = zip(SIDES, (self.pool, self.train), strict=True)
        return Scan([f"{side}/{name}" for side, its in sides for name in its.scan().files], {}, [])

    def status(self, name: str) -> Status:
        source, own = self._side(name)
        return source.status(own)

    def has(self, name: str) -> bool:
        source, own = self._side(name)
        return source.has(own)

    def open(self, name: str) -> IO[bytes]:
        source, own = self._side(name)
        return source.open(own)

    def fetch(self, name: str) -> bytes:
        source, own = self._side(name)
        return source.fetch(own)

    def kind(self, name: str) -> str | None:
        source, own = self._side(name)
        return source.kind(own)

    def pictures(self, image: str) -> Sequence[bytes]:
        source, own = self._side(image)
        return source.pictures(own)
