"""A collection: a dataset and the model that looks at it, under one partition key."""

from dataclasses import asdict
from pathlib import Path

import polars as pl
from pydantic import Field
from pydantic.dataclasses import dataclass

from vericam_assets.core.files import digest, slug
from vericam_assets.core.home import file_memos
from vericam_assets.discovery.collection import read_collection
from vericam_assets.nn.checkpoint_files import Named
from vericam_assets.nn.model_kinds import EMBEDDER, lasting_model
from vericam_assets.sources.dataset import Dataset, open_dataset
from vericam_assets.sources.locations import lasting_location
from vericam_assets.sources.tables import table_digest
from vericam_assets.tracking.models import resolve
from vericam_assets.workflow.partition_settings import Settings


@dataclass(frozen=True)
class Collection(Settings):
    adding_job = "add_collection"
    dataset: str = Field(description="A folder, a .zip, a data.yaml, a COCO file or a bucket.")
    model: str | None = Field(default=None, description="A models:/ URI, a file, or built-in.")

    def register(self) -> "Collection":
        stored = Collection(lasting_location(self.dataset), lasting_model(self.model))
        stored.named_model()
        return stored.saved(stored.key)

    @property
    def root(self) -> Path:
        return Path(self.dataset)

    @property
    def key(self) -> str:
        return f"{slug(self.root.name)}-images-{digest(asdict(self))[:8]}"

    def opened(self) -> Dataset:
        return open_dataset(self.dataset)

    def read_catalogue(self) -> pl.DataFrame:
        dataset = self.opened()
        if dataset.catalogue is None:
            dataset.catalogue = read_collection(dataset, file_memos())
        return dataset.catalogue

    def named_model(self) -> Named | None:
        return resolve(self.model, EMBEDDER) if self.model else None

    def source_version(self) -> str:
        """Changes with the images, and when an alias moves to another model."""
        named = self.named_model()
        return digest(table_digest(self.read_catalogue()), named and named.digest)
