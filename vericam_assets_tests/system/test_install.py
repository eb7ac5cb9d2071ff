"""VeriCam as users install it: in a new environment, away from the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from vericam_assets_tests.support import scores_in

pytestmark = pytest.mark.system
CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    yield folder / "bin"
    # With PyTorch in it, this is several gigabytes.
    shutil.rmtree(folder)


def built_wheel(scratch):
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, scratch / "clone"], check=True)
    subprocess.run([sys.executable, "-m", "build", "-o", scratch, scratch / "clone"], check=True)
    shutil.rmtree(scratch / "clone")
    return next(scratch.glob("*.whl"))


def git_url(_):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_the_last_commit_installs_and_runs_the_demo(environment, source, tmp_path, fresh_home):
    pip = environment / "pip"
    subprocess.run([pip, "uninstall", "--yes", "vericam"], check=True)
    subprocess.run(
        [pip, "install", "-c", CHECKOUT / "constraints.txt", source(tmp_path)], check=True
    )
    demo = subprocess.run(
        [environment / "vericam", "demo"], cwd=tmp_path, capture_output=True, text=True
    )
    assert demo.returncode == 0, demo.stderr
    assert "Warning" not in demo.stderr
    assert str(tmp_path / "out" / "report.html") in demo.stdout
    assert "This dataset is generated" in (tmp_path / "out" / "report.html").read_text()
    assert scores_in(tmp_path / "out")["cross-device", "two-stage", "ari"] > 70
