import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from vericam_assets.synthetic import generate_dataset
from vericam_assets.synthetic.fronts import generate_fronts
from vericam_assets.watching.watches import watches_folder
from vericam_assets_tests.datasets import street_frames
from vericam_assets_tests.support import TINY_GRID, TINY_POOLED, Feed, draw_streets

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

CAMERA_SIZES = (20, 14, 12, 10, 10, 10, 10, 10, 10, 10, 3)


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_state(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VERICAM_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("DAGSTER_HOME", raising=False)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


@pytest.fixture
def fresh_home(tmp_path, monkeypatch):
    monkeypatch.setenv("VERICAM_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def streets(tmp_path_factory):
    """A small generated dataset. Tests that change one take `own_streets`."""
    root = tmp_path_factory.mktemp("data") / "streets"
    generate_dataset(root, CAMERA_SIZES, unlabelled=2, seed=1)
    return root


@pytest.fixture
def own_streets(streets, tmp_path):
    return Path(shutil.copytree(streets, tmp_path / "own"))


@pytest.fixture(scope="session")
def presets(tmp_path_factory):
    """Preset files for both kinds of network, small and with nothing to download."""
    folder = tmp_path_factory.mktemp("presets")
    (folder / "grid.toml").write_text(TINY_GRID)
    (folder / "pooled.toml").write_text(TINY_POOLED)
    return {path.stem: path for path in folder.iterdir()}


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("VERICAM_REAL_DATA")):
        pytest.skip("VERICAM_REAL_DATA does not name a folder of real camera images")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def deliveries(tmp_path_factory):
    source = tmp_path_factory.mktemp("deliveries")
    return source, draw_streets(source, [12] * 8)


@pytest.fixture
def feed(deliveries, tmp_path):
    """Eight cameras with twelve frames each to deliver. The home starts with no watch."""
    shutil.rmtree(watches_folder())
    return Feed(*deliveries, tmp_path)


@pytest.fixture(scope="session")
def fronts(tmp_path_factory):
    """Six generated vehicles. 000 and 004 also have a look-alike with a sticker, `2.jpg`."""
    generate_fronts(root := tmp_path_factory.mktemp("data") / "fronts", 6, seed=1)
    return root


@pytest.fixture(scope="session")
def frames():
    """Four pictures from each of nine cameras."""
    return street_frames(9, 4)
