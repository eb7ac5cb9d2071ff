"""The paper's network at full size, and a verifier outside VeriCam."""

import os
import subprocess
import sys

import polars as pl
import pytest
import torch

import vericam_assets
from vericam_assets.tracking.store import Store
from vericam_assets.vehicles import fitting, lineup, trials
from vericam_assets.vehicles.checkpoints import create_verifier
from vericam_assets.vehicles.pairs import align_pairs, catalogue_pairs, examples_of
from vericam_assets.vehicles.sampling import Sampler
from vericam_assets.vehicles.training import train_verifier
from vericam_assets_tests.support import vericam

pytestmark = pytest.mark.system


@pytest.mark.parametrize("method", lineup.PAPER)
def test_the_paper_network_takes_steps_in_every_layer(fronts, tmp_path, method):
    pairs, _ = catalogue_pairs(fronts / "pairs.csv", None, 0, tmp_path)
    sampler = Sampler(examples_of(fronts, align_pairs(fronts, pairs), "train"), whole=True, seed=0)
    network = create_verifier(method, download=False)
    _, curves = train_verifier(network, sampler, tmp_path / "state", batch=2, steps=2)
    assert curves["step"] == [1, 2]
    weights = [each for each in network.parameters() if each.ndim > 1]
    assert len(weights) == 15 + 1 + 13 + 1
    assert all(each.grad.any() and torch.isfinite(each).all() for each in weights)


def test_the_paper_network_is_scored_beside_the_default(fronts, tmp_path, fresh_home, monkeypatch):
    monkeypatch.setattr(fitting, "VALIDATION_CASES", 4)
    monkeypatch.setattr(trials, "_COMPOSITES", 4)
    monkeypatch.setattr(lineup, "BATCH", 2)
    vericam("vehicles", fronts, "--max-steps", 1, "--against", "paper-weighted", "--out", tmp_path)
    scores = pl.read_csv(tmp_path / "vehicles" / "metrics.csv")
    own = scores.filter(method="paper-weighted", trial="composited")
    assert {"accuracy", "ap", "correlation"} <= set(own["metric"])


def test_a_registered_verifier_answers_through_mlflow(fronts, tmp_path, fresh_home, monkeypatch):
    monkeypatch.setattr(fitting, "VALIDATION_CASES", 8)
    monkeypatch.setattr(trials, "_COMPOSITES", 4)
    vericam("vehicles", fronts, "--max-steps", 2, "--against", "none", "--out", tmp_path)
    uri = "models:/vericam-fronts-verifier@champion"
    script = f"""
import sys, mlflow, pandas
model = mlflow.pyfunc.load_model("{uri}")
found = model.predict(pandas.DataFrame([sys.argv[1:]], columns=["a", "b"]))
print(found.verdict[0], found.score[0])
"""
    photos = [fronts / "vehicle-001" / f"{n}.jpg" for n in (0, 1)]
    environment = os.environ | {"MLFLOW_TRACKING_URI": Store.current().uri}
    printed = subprocess.check_output(
        [sys.executable, "-c", script, *photos], cwd=tmp_path, env=environment, text=True
    )
    ours = vericam_assets.compare(*photos, model=uri)
    assert printed.split() == [ours.verdict, str(ours.score)]
