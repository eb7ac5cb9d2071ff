"""What a preset can say. docs/presets.md describes each setting."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from vericam_assets.sources.images import Fit

Threshold = float | Literal["calibrate"]
# Shares of a grid network's dimensions. The layout has the rest.
_APPEARANCE_SHARE, _SIGNATURE_SHARE = 11 / 32, 5 / 32


class Settings:
    # Read by pydantic when a preset file is checked; training itself runs without pydantic.
    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "allow_inf_nan": False}

    def _require(self, low: float, high: float, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            if not isinstance(value, str) and not low <= value <= high:
                raise ValueError(f"{name} must be from {low:g} to {high:g}, not {value}")


@dataclass(frozen=True)
class Network(Settings):
    kind: Literal["pooled", "grid"]
    backbone: str
    pretrained: bool
    height: int
    width: int
    fit: Fit
    dimensions: int
    layers: list[int] = field(default_factory=lambda: [-1])
    options: dict[str, bool | int | float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._require(16, 2048, "height", "width")
        self._require(2, 8192, "dimensions")
        if not self.layers:
            raise ValueError("layers must name at least one layer")
        # A checkpoint carries these too, and timm has text options that would open other files.
        if not all(isinstance(value, int | float) for value in self.options.values()):
            raise ValueError("options must be numbers or booleans")


@dataclass(frozen=True)
class TripletTraining(Settings):
    """For a `pooled` network. The defaults are the paper's."""

    epochs: int = 1000
    batches_per_epoch: int = 120
    early_stopping_patience: int = 40
    learning_rate: float = 1e-4
    lr_factor: float = 0.75
    lr_patience: int = 5
    min_lr: float = 1e-6
    triplets_per_batch: int = 16
    margin: float = 0.5
    validation_triplets: int = 640
    genuine_above: float = 0.5
    needs_gpu: bool = False

    def __post_init__(self) -> None:
        counts = ("epochs", "batches_per_epoch", "triplets_per_batch", "validation_triplets")
        self._require(1, 1e6, *counts, "early_stopping_patience")
        self._require(0, 1e6, "lr_patience")
        self._require(0, 1, "learning_rate", "min_lr")
        self._require(0.001, 0.999, "lr_factor")
        self._require(0.001, 2, "margin")
        self._require(-1, 1, "genuine_above")


@dataclass(frozen=True)
class DiscriminantFit(Settings):
    """For a `grid` network."""

    channels: int = 384
    images_per_camera: int = 40
    shrinkage: float = 2.0
    layout: float = 0.35
    appearance: float = 0.4
    signature: float = 0.25

    def __post_init__(self) -> None:
        self._require(2, 1e6, "channels", "images_per_camera")
        self._require(0.001, 1e6, "shrinkage")
        self._require(0.001, 1, "layout")
        self._require(0, 1, "appearance", "signature")

    def lengths(self, dimensions: int) -> tuple[int, int, int]:
        """How many dimensions the layout, the appearance and the signature have."""
        appearance = int(_APPEARANCE_SHARE * dimensions) if self.appearance else 0
        signature = int(_SIGNATURE_SHARE * dimensions) if self.signature else 0
        return dimensions - appearance - signature, appearance, signature


@dataclass(frozen=True)
class Thresholds(Settings):
    pair: Threshold = "calibrate"
    naive: Threshold = "calibrate"
    resolution: Threshold = "calibrate"

    def __post_init__(self) -> None:
        self._require(-1, 1, "pair", "naive")
        self._require(0, 1, "resolution")


@dataclass(frozen=True)
class Clustering(Settings):
    method: Literal["two-stage", "leiden", "naive"] = "leiden"
    neighbours: int = 15
    edge_floor: float = 0.0
    max_group_size: int = 0
    seed: int = 42

    def __post_init__(self) -> None:
        self._require(1, 1000, "neighbours")
        self._require(0, 1, "edge_floor")
        self._require(0, 2**31 - 1, "max_group_size", "seed")


@dataclass(frozen=True)
class Preset(Settings):
    network: Network
    triplet: TripletTraining = TripletTraining()
    discriminant: DiscriminantFit = DiscriminantFit()
    thresholds: Thresholds = Thresholds()
    clustering: Clustering = Clustering()

    @property
    def training(self) -> TripletTraining | DiscriminantFit:
        return self.triplet if self.network.kind == "pooled" else self.discriminant

    @property
    def layout_dimensions(self) -> int:
        """Images are grouped by this many of an embedding's first dimensions."""
        whole = self.network.dimensions
        return whole if self.network.kind == "pooled" else self.discriminant.lengths(whole)[0]
