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


def test_the_stages_run_past_the_size_of_exact_search():
    printed = subprocess.check_output(
        [sys.executable, "-m", "benchmarks.speed.stages", "20000"], cwd=CHECKOUT, text=True
    )
    assert float(printed.split("BCubed F ")[1].split(". ")[0]) > 95
