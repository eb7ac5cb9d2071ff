from dataclasses import dataclass
from pathlib import Path

import pytest

from vericam_assets.workflow.experiments import Experiment
from vericam_assets_tests.support import vericam


@dataclass(frozen=True)
class Finished:
    key: str
    out: Path
    printed: str
    command: tuple


@pytest.fixture(scope="session")
def finished(streets, presets, tmp_path_factory):
    """One whole run of both scenarios, in the shared home."""
    out, command = tmp_path_factory.mktemp("out"), ("run", streets, "--preset", presets["grid"])
    printed = vericam(*command, "--out", out)
    return Finished(Experiment(str(streets), str(presets["grid"])).key, out, printed, command)
