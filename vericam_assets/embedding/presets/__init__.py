"""The camera networks' preset files: the shipped ones beside this module, and users' own."""

from pathlib import Path

from vericam_assets.core.errors import VeriCamError
from vericam_assets.embedding.settings import Preset
from vericam_assets.nn.preset_files import PresetFiles, read_toml

PRESETS = PresetFiles(Preset, "preset", Path(__file__).parent)


def load_preset(name: str) -> Preset:
    preset, path = PRESETS.load(name), PRESETS.path(name)
    kind = preset.network.kind
    unused = "discriminant" if kind == "pooled" else "triplet"
    if unused in read_toml(path):
        raise VeriCamError(f"{path}: [{unused}] has no effect on a {kind} network. Remove it.")
    return preset
