"""The readers' preset files: the shipped ones beside this module, and users' own."""

from pathlib import Path

from vericam_assets.nn.preset_files import PresetFiles
from vericam_assets.plates.settings import ReaderPreset

READERS = PresetFiles(ReaderPreset, "reader", Path(__file__).parent)
