"""What a reader's preset can say. docs/plates.md describes each setting."""

from dataclasses import dataclass, field

from vericam_assets.embedding.settings import Settings

HEIGHT, WIDTH = 32, 128


@dataclass(frozen=True)
class Architecture(Settings):
    """The defaults are PARSeq-tiny."""

    width: int = 192
    depth: int = 12
    encoder_heads: int = 3
    decoder_heads: int = 6
    dropout: float = 0.1
    # The channels of three stages of convolutions, in place of 4x8 patches.
    stem: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._require(8, 1024, "width")
        self._require(1, 24, "depth", "encoder_heads", "decoder_heads")
        self._require(0, 0.9, "dropout")
        if self.width % self.encoder_heads or self.width % self.decoder_heads:
            raise ValueError("width must be a multiple of both numbers of heads")
        if len(self.stem) not in (0, 3) or not all(1 <= size <= 1024 for size in self.stem):
            raise ValueError("stem must be empty, or three numbers from 1 to 1024")


@dataclass(frozen=True)
class Schedule(Settings):
    """One training. The defaults are PARSeq's."""

    epochs: int = 20
    # If not 0, this many steps in place of `epochs`, whatever the dataset's size.
    steps: int = 0
    batch: int = 384
    learning_rate: float = 7e-4 * 384 / 256
    weight_decay: float = 0.0
    warm_up: float = 0.075
    clip: float = 20.0
    permutations: int = 6
    # The weight of a CTC loss on a stem's columns, which shows the encoder where characters are.
    ctc: float = 0.0

    def __post_init__(self) -> None:
        self._require(1, 1e5, "epochs")
        self._require(2, 8192, "batch")
        self._require(0, 1e8, "steps")
        self._require(1e-8, 1, "learning_rate")
        self._require(0, 1, "weight_decay")
        self._require(0.001, 0.9, "warm_up")
        self._require(0.001, 1e6, "clip")
        self._require(0, 100, "ctc")
        if self.permutations not in range(2, 25, 2):
            raise ValueError("permutations must be an even number from 2 to 24")


@dataclass(frozen=True)
class ReaderPreset(Settings):
    network: Architecture = Architecture()
    scratch: Schedule = Schedule()
    pretraining: Schedule = Schedule(steps=20_000)
    fine_tuning: Schedule = Schedule()

    def __post_init__(self) -> None:
        schedules = self.scratch, self.pretraining, self.fine_tuning
        if not self.network.stem and any(schedule.ctc for schedule in schedules):
            raise ValueError("ctc needs network.stem")
        if not self.pretraining.steps:
            raise ValueError("pretraining needs steps, as generated plates have no epochs")
