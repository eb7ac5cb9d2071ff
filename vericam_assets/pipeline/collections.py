"""A collection: a folder of images and the model that looks at it, under one partition key."""

from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl

from vericam_assets.datasets.tables import table_digest
from vericam_assets.discovery.collection import read_collection
from vericam_assets.files import absolute, digest, existing_folder, slug
from vericam_assets.home import file_memos
from vericam_assets.ledger.models import Named
from vericam_assets.pipeline.records import load_record, save_record
from vericam_assets.tracking.registry import is_model_uri, resolve_model


@dataclass(frozen=True)
class Collection:
    dataset: str
    # A registry URI or a checkpoint; None is the built-in model.
    model: str | None = None

    def register(self) -> "Collection":
        model = self.model and (self.model if is_model_uri(self.model) else absolute(self.model))
        stored = Collection(existing_folder(self.dataset), model or None)
        stored.named_model()
        save_record(stored.key, asdict(stored))
        return stored

    @classmethod
    def load(cls, key: str) -> "Collection":
        return cls(**load_record(key, "add_collection"))

    @property
    def root(self) -> Path:
        return Path(self.dataset)

    @property
    def key(self) -> str:
        return f"{slug(self.root.name)}-images-{digest(asdict(self))[:8]}"

    def read_catalogue(self) -> pl.DataFrame:
        return read_collection(self.root, file_memos())

    def named_model(self) -> Named | None:
        return resolve_model(self.model) if self.model else None

    def source_version(self) -> str:
        """Changes with the images, and when an alias moves to another model."""
        named = self.named_model()
        return digest(table_digest(self.read_catalogue()), named and named.digest)
