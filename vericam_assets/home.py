"""Where VeriCam keeps its state, and the settings that come from the environment."""

import os
from pathlib import Path

import platformdirs

from vericam_assets.errors import VeriCamError
from vericam_assets.files import OWN_FOLDER_MARK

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


def file_memos() -> Path:
    return home() / "cache" / "files"


def cache_bytes() -> int:
    return int(_number("VERICAM_CACHE_GB", 20, highest=1e6) * 1e9)


def dagster_port() -> int:
    return int(_number("VERICAM_DAGSTER_PORT", 3000, highest=65535))


def mlflow_port() -> int:
    # MLflow's usual 5000 belongs to AirPlay on macOS.
    return int(_number("VERICAM_MLFLOW_PORT", 5001, highest=65535))


def _number(variable: str, default: float, highest: float) -> float:
    text = os.environ.get(variable) or default
    try:
        if 0 <= (value := float(text)) <= highest:
            return value
    except ValueError:
        pass
    raise VeriCamError(f"{variable} must be a number from 0 to {highest:,.0f}, not {text!r}.")
