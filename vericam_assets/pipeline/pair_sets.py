"""A table of vehicle pairs with its settings, under one partition key."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import polars as pl

from vericam_assets.datasets.pairs import pair_file
from vericam_assets.files import absolute, digest, slug
from vericam_assets.home import file_memos
from vericam_assets.pipeline.records import load_record, save_record
from vericam_assets.vehicles.pairs import catalogue_pairs


@dataclass(frozen=True)
class PairSet:
    # The table. Before `register`, it may be its folder.
    dataset: str
    splits: str | None = None
    seed: int = 0
    max_steps: int | None = None

    def register(self) -> "PairSet":
        table = str(pair_file(Path(absolute(self.dataset))))
        stored = replace(self, dataset=table, splits=self.splits and absolute(self.splits))
        stored.read_pairs()
        save_record(stored.key, asdict(stored))
        return stored

    @classmethod
    def load(cls, key: str) -> "PairSet":
        return cls(**load_record(key, "add_pair_set"))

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
