"""Where VeriCam keeps its state, and the settings that come from the environment."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import OWN_FOLDER_MARK

LOOPBACK = "127.0.0.1"


def home() -> Path:
    """The state folder, created if need be."""
    chosen = os.environ.get("VERICAM_HOME") or platformdirs.user_data_dir("vericam", False)
    folder = Path(chosen).expanduser().resolve()
    if {"?", "%"} & set(str(folder)):
        # Dagster puts the path into a database URL as it is.
        raise VeriCamError(f"Cannot use {folder} as VERICAM_HOME: its path holds ? or %.")
    if not (folder / OWN_FOLDER_MARK).exists():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / OWN_FOLDER_MARK).touch()
        except OSError as error:
            raise VeriCamError(f"Cannot use {folder} as VERICAM_HOME: {error.strerror}.") from error
    return folder


def lock_file(name: str) -> Path:
    (locks := home() / "locks").mkdir(exist_ok=True)
    return locks / f"{name}.lock"


@contextmanager
def environment(**variables: str | None) -> Iterator[None]:
    """Set those that are given, for the block and for the processes that it starts."""
    before = {name: os.environ.get(name) for name, value in variables.items() if value}
    os.environ.update({name: str(variables[name]) for name in before})
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})


def file_memos() -> Path:
    return home() / "cache" / "files"


def cache_bytes() -> int:
    return int(_number("VERICAM_CACHE_GB", 20, highest=1e6) * 1e9)


def dagster_port() -> int:
    return int(_number("VERICAM_DAGSTER_PORT", 3000, highest=65535))


def mlflow_port() -> int:
    # MLflow's usual 5000 belongs to AirPlay on macOS.
    return int(_number("VERICAM_MLFLOW_PORT", 5001, highest=65535))


def report_port() -> int:
    return int(_number("VERICAM_REPORT_PORT", mlflow_port() + 1, highest=65535))


def _number(variable: str, default: float, highest: float) -> float:
    text = os.environ.get(variable) or default
    try:
        if 0 <= (value := float(text)) <= highest:
            return value
    except ValueError:
        pass
    raise VeriCamError(f"{variable} must be a number from 0 to {highest:,.0f}, not {text!r}.")
