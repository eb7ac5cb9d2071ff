"""The benchmarks run. What they measure is not judged here."""

import subprocess
import sys
from pathlib import Path

import pytest

from vericam_assets.embedding.presets import load_preset

pytestmark = pytest.mark.system
CHECKOUT = Path(__file__).parents[2]
_ABSENT = ["polars", "dagster", "mlflow", "sklearn", "scipy", "pydantic", "faiss", "platformdirs"]


def run(script):
    return subprocess.check_output([sys.executable, "-c", script], cwd=CHECKOUT, text=True)


def test_the_gpu_script_needs_only_the_training_libraries():
    sizes = {"images": 32, "steps": 1, "triplets": 1, "embeddings": 2000}
    options = ["--device=cpu", *(f"--{name}={size}" for name, size in sizes.items())]
    printed = run(
        f"import sys; sys.modules.update(dict.fromkeys({_ABSENT}));"
        f"from benchmarks import gpu; gpu.main({options}); print(gpu.PAPER, gpu.DEFAULT)"
    )
    assert sum(line.startswith("| ") for line in printed.splitlines()) == 5
    assert f"{load_preset('paper').network} {load_preset('default').network}" in printed


def test_an_interface_is_timed_by_command_and_from_python():
    printed = run("from benchmarks.speed import interfaces; interfaces.main(['bias'])")
    assert [line.count("|") for line in printed.splitlines() if "`bias`" in line] == [4, 4]
