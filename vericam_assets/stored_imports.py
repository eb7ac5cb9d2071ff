"""The modules that a model registered by version 0.1.0 imports, at the places they had then.

MLflow runs such a model's stored source against whichever VeriCam its process has imported.
"""

from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "datasets": "sources",
    "datasets.frames": "sources.frames",
    "embedding.devices": "nn.devices",
    "embedding.inference": "embedding.batch_embedder",
    "files": "core.files",
    "ocr": "plates",
    "ocr.checkpoints": "plates.checkpoints",
    "ocr.reading": "plates.reading",
}
_RENAMED = {"Feeder": "BatchEmbedder"}


class StoredImports:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, _dot, inner = name.partition(".")
        known = package == __package__ and inner in _MOVED
        return ModuleSpec(name, self, is_package=True) if known else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        today = import_module(f"{__package__}.{_MOVED[module.__name__.partition('.')[2]]}")
        vars(module)["__getattr__"] = lambda name: getattr(today, _RENAMED.get(name) or name)
