"""VeriCam: find the cameras behind traffic images, and split them without camera leakage."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from vericam_assets.errors import VeriCamError

if TYPE_CHECKING:
    from vericam_assets.api import audit, discover, split
    from vericam_assets.grouping import cluster
    from vericam_assets.plate_api import bias, read
    from vericam_assets.vehicle_api import compare, compare_pairs

__all__ = [
    "VeriCamError",
    "audit",
    "bias",
    "cluster",
    "compare",
    "compare_pairs",
    "discover",
    "read",
    "split",
]
_ELSEWHERE = {
    "cluster": "grouping",
    "bias": "plate_api",
    "read": "plate_api",
    "compare": "vehicle_api",
    "compare_pairs": "vehicle_api",
}

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    """The functions load on first use, so that `vericam --help` and bare training stay light."""
    if name in __all__:
        module = _ELSEWHERE.get(name, "api")
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
