"""An experiment: a dataset, a preset and settings, under one partition key."""

from dataclasses import asdict, replace
from pathlib import Path

import polars as pl
from pydantic import Field
from pydantic.dataclasses import dataclass

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import (
    absolute,
    content_digest,
    digest,
    existing_folder,
    read_bytes,
    slug,
)
from vericam_assets.core.home import file_memos, home
from vericam_assets.embedding.checkpoints import read_card
from vericam_assets.embedding.presets import PRESETS, load_preset
from vericam_assets.embedding.settings import Preset
from vericam_assets.embedding.training import TrainingJob
from vericam_assets.plates.annotations import PlateLabels, read_plate_labels
from vericam_assets.plates.checkpoints import HUB, load_weights, weights_file
from vericam_assets.plates.crops import inspect_plates, plates_digest
from vericam_assets.plates.presets import READERS
from vericam_assets.plates.settings import ReaderPreset
from vericam_assets.sources.catalogue import build_catalogue, read_labels
from vericam_assets.sources.frame_tables import frames_of
from vericam_assets.sources.labels import Label
from vericam_assets.sources.protocols import Protocol, read_protocol
from vericam_assets.sources.source import Folder
from vericam_assets.tracking.store import Store
from vericam_assets.tracking.versions import own_name
from vericam_assets.workflow.partition_settings import Settings


@dataclass(frozen=True)
class Experiment(Settings):
    adding_job = "add_experiment"
    dataset: str = Field(description="The dataset's folder.")
    preset: str = Field(default="default", description="A preset's name, or a TOML file.")
    labels: str | None = Field(default=None, description="Camera labels from outside the folder.")
    protocols: list[str] = Field(default_factory=list, description="At most one a scenario.")
    checkpoints: list[str] = Field(default_factory=list, description="From packed jobs.")
    min_images: int = Field(default=10, ge=1, description="Cameras with fewer are dropped.")
    seed: int = Field(default=0, ge=0, lt=2**32, description="Seeds splits, training and pairs.")
    max_steps: int | None = Field(default=None, ge=1, description="Stop training so early.")
    reader: str = Field(default="cpu", description="For plates: cpu, paper, or a TOML file.")
    weights: str | None = Field(default=None, description="PARSeq's: a file or hf-hub:OWNER/NAME.")

    def register(self) -> "Experiment":
        """Check what can be checked at once, make the paths absolute, and store the result."""
        load_preset(self.preset)
        on_hub = self.weights and self.weights.startswith(HUB)
        stored = replace(
            self,
            dataset=existing_folder(self.dataset),
            labels=self.labels and absolute(self.labels),
            preset=PRESETS.lasting_name(self.preset),
            protocols=sorted(map(absolute, self.protocols)),
            checkpoints=sorted(map(absolute, self.checkpoints)),
            reader=READERS.lasting_name(self.reader),
            weights=self.weights if on_hub else self.weights and absolute(self.weights),
        )
        network = stored.read_reader().network
        if weights := stored.weights_file():
            load_weights(weights, network)
        for files, by_scenario in (
            (stored.protocols, stored.read_protocols()),
            (stored.checkpoints, stored.imported_checkpoints()),
        ):
            if len(by_scenario) < len(files):
                raise VeriCamError(f"Give one file a scenario, not all of {', '.join(files)}.")
        return stored.saved(stored.key)

    @property
    def root(self) -> Path:
        return Path(self.dataset)

    @property
    def preset_name(self) -> str:
        return Path(self.preset).stem

    @property
    def name(self) -> str:
        return f"{slug(self.root.name)}-{slug(self.preset_name)}"

    @property
    def key(self) -> str:
        """Stored keys have no part for the plate study, which adds one only if it is set up."""
        settings = asdict(self)
        if (self.reader, self.weights) == ("cpu", None):
            del settings["reader"], settings["weights"]
        return f"{self.name}-{digest(settings)[:8]}"

    @property
    def model_name(self) -> str:
        return own_name(Store.current(), f"vericam-{self.name}", self.root)

    def reader_name(self, start: str) -> str:
        name = f"vericam-{slug(self.root.name)}-reader-{slug(Path(self.reader).stem)}-{start}"
        return own_name(Store.current(), name, self.root)

    def read_reader(self) -> ReaderPreset:
        return READERS.load(self.reader)

    def weights_file(self) -> Path | None:
        return weights_file(self.weights) if self.weights else None

    def read_plates(self) -> PlateLabels:
        return read_plate_labels(self.root, Path(self.labels) if self.labels else None)

    def plates_version(self) -> str:
        """Changes with the plates, their images, the reader, or a file of weights."""
        plates = inspect_plates(self.root, self.read_plates(), file_memos())
        files = filter(None, [READERS.path(self.reader), self.weights_file()])
        return digest(plates_digest(plates), [content_digest(read_bytes(path)) for path in files])

    def read_preset(self) -> Preset:
        return load_preset(self.preset)

    def read_labels(self) -> dict[str, Label]:
        return read_labels(self.root, Path(self.labels) if self.labels else None)

    def read_catalogue(self) -> pl.DataFrame:
        return build_catalogue(self.root, file_memos(), Path(self.labels) if self.labels else None)

    def read_protocols(self) -> dict[str, Protocol]:
        protocols = [read_protocol(Path(path)) for path in self.protocols]
        return {protocol.scenario: protocol for protocol in protocols}

    def imported_checkpoints(self) -> dict[str, Path]:
        return {read_card(Path(path)).scenario: Path(path) for path in self.checkpoints}

    def source_version(self) -> str:
        """Changes with the images, their labels, or any file that the experiment names."""
        files = [PRESETS.path(self.preset), *map(Path, self.protocols + self.checkpoints)]
        contents = [content_digest(read_bytes(path)) for path in files]
        return digest(self.read_catalogue().rows(), contents)

    def ledger(self, scenario: str) -> Path:
        """Shared by all presets, so that they are compared on one split as the dataset grows."""
        identity = digest(self.dataset, self.labels, self.min_images, self.seed)
        return home() / "splits" / f"{slug(self.root.name)}-{identity}" / f"{scenario}.json"

    def training_job(self, scenario: str, splits: pl.DataFrame) -> TrainingJob:
        train, val = (
            frames_of(Folder(self.root), splits.filter(split=part)) for part in ("train", "val")
        )
        return TrainingJob.plan(self.read_preset(), scenario, self.seed, self.max_steps, train, val)
