"""VeriCam: find the cameras behind traffic images, and split them without camera leakage."""

import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

from vericam_assets.core.errors import VeriCamError
from vericam_assets.stored_imports import StoredImports

if TYPE_CHECKING:
    from vericam_assets.api.clustering import cluster
    from vericam_assets.api.correcting import correct
    from vericam_assets.api.discovery import audit, discover, split
    from vericam_assets.api.folds import CameraKFold
    from vericam_assets.api.plates import bias, read
    from vericam_assets.api.vehicles import compare, compare_pairs
    from vericam_assets.pipeline.building import build_definitions

__all__ = [
    "CameraKFold",
    "VeriCamError",
    "audit",
    "bias",
    "build_definitions",
    "cluster",
    "compare",
    "compare_pairs",
    "correct",
    "discover",
    "read",
    "split",
]
_HOMES = {
    "api.discovery": ("discover", "split", "audit"),
    "api.correcting": ("correct",),
    "api.folds": ("CameraKFold",),
    "api.clustering": ("cluster",),
    "api.plates": ("bias", "read"),
    "api.vehicles": ("compare", "compare_pairs"),
    "pipeline.building": ("build_definitions",),
}

sys.meta_path.append(StoredImports())
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    """The functions load on first use, so that `vericam --help` and bare training stay light."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
