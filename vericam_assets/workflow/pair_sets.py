"""A table of vehicle pairs with its settings, under one partition key."""

from dataclasses import asdict, replace
from pathlib import Path

import polars as pl
from pydantic import Field
from pydantic.dataclasses import dataclass

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import absolute, digest, slug
from vericam_assets.core.home import file_memos
from vericam_assets.vehicles.pair_tables import pair_file
from vericam_assets.vehicles.pairs import catalogue_pairs
from vericam_assets.workflow.partition_settings import Settings


@dataclass(frozen=True)
class PairSet(Settings):
    adding_job = "add_pair_set"
    dataset: str = Field(description="A table of vehicle pairs, or its folder.")
    splits: str | None = Field(default=None, description="A table of vehicle and split.")
    seed: int = Field(default=0, ge=0, lt=2**32, description="Seeds split, training and trials.")
    max_steps: int | None = Field(default=None, ge=1, description="Stop training so early.")

    def register(self) -> "PairSet":
        if not self.dataset.strip():
            raise VeriCamError("Name a table of pairs, or its folder.")
        table = str(pair_file(Path(absolute(self.dataset))))
        stored = replace(self, dataset=table, splits=self.splits and absolute(self.splits))
        stored.read_pairs()
        return stored.saved(stored.key)

    @property
    def root(self) -> Path:
        return Path(self.dataset).parent

    @property
    def key(self) -> str:
        return f"{slug(self.root.name)}-pairs-{digest(asdict(self))[:8]}"

    def read_pairs(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        splits = Path(self.splits) if self.splits else None
        return catalogue_pairs(Path(self.dataset), splits, self.seed, file_memos())

    def source_version(self) -> str:
        return digest([table.rows() for table in self.read_pairs()])
