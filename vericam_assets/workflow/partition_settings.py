"""The stored settings behind each partition key."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import read_record, write_record
from vericam_assets.core.home import home

_FORMAT = 1
SETTINGS = "settings.json"


def partition_folder(key: str) -> Path:
    return home() / "partitions" / key


def load_record(key: str, advice: str = "") -> dict[str, Any]:
    if not (path := partition_folder(key) / SETTINGS).is_file():
        raise VeriCamError(f"The partition {key!r} has no settings in {home()}.{advice}")
    return read_record(path, _FORMAT)


@dataclass(frozen=True)
class Settings:
    """The fields of a subclass are also the configuration of the job that adds it."""

    adding_job: ClassVar[str]

    @classmethod
    def load(cls, key: str) -> Self:
        return cls(**load_record(key, f" Add partitions with the {cls.adding_job} job."))

    def saved(self, key: str) -> Self:
        write_record(partition_folder(key) / SETTINGS, _FORMAT, asdict(self))
        return self


def split_key(key: str) -> tuple[str, str | None]:
    """The experiment and the scenario. Dagster joins dimensions in the order of their names."""
    experiment, _, scenario = key.partition("|")
    return experiment, scenario or None


def join_key(key: str, scenario: str) -> str:
    """`scenario` may also be an arm of the plate study, or a baseline of a pair set."""
    return f"{key}|{scenario}"
