"""The shipped models at their real size."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch

from vericam_assets import discover
from vericam_assets.clustering.scores import cluster_scores
from vericam_assets.embedding.checkpoints import load_checkpoint
from vericam_assets.embedding.networks import create_embedder
from vericam_assets.sources.catalogue import read_labels
from vericam_assets.splitting.fair import fair_split
from vericam_assets.splitting.plans import SplitPlan
from vericam_assets_tests.support import scores_in, vericam

pytestmark = pytest.mark.system


def test_the_paper_preset_takes_real_steps(streets, tmp_path, fresh_home):
    options = ["--max-steps", 2, "--scenario", "cross-device", "--device", "cpu"]
    printed = vericam("run", streets, "--preset", "paper", *options, "--out", tmp_path / "out")
    assert printed.index("needs a GPU") < printed.index("Step 2 (")
    trained, card = load_checkpoint(next(fresh_home.glob("assets/checkpoint/*/*.safetensors")))
    torch.manual_seed(0)
    start = create_embedder(card.preset)
    moved = (
        trained.backbone.patch_embed.proj.weight - start.backbone.patch_embed.proj.weight
    ).abs()
    assert card.steps == 2
    # Each of Adam's first steps moves a weight by at most about the learning rate.
    assert 1.5e-4 < moved.max() < 2.2e-4


def test_the_default_preset_on_real_cameras(real_data, tmp_path):
    dataset = real_data / "nyc-2020"
    options = ["--protocol", dataset / "protocol.json", "--min-images", 2]
    vericam("run", dataset, *options, "--scenario", "cross-device", "--out", tmp_path)
    scores = scores_in(tmp_path)
    assert scores["cross-device", "leiden", "ari"] >= 72
    assert scores["cross-device", "two-stage", "ari"] >= 79
    assert scores["cross-device", "verification", "f1"] >= 89


@pytest.mark.parametrize(("name", "ari", "leak"), [("nyc-2017", 97, 1), ("nyc-2020", 80, 12)])
def test_discover_and_split_on_real_cameras(real_data, name, ari, leak):
    truth = {image: label.camera for image, label in read_labels(real_data / name).items()}
    discovery = discover(real_data / name)
    found = dict(discovery.cameras["image", "camera"].rows())
    assert cluster_scores(list(truth.values()), [found.get(i, i) for i in truth])["ari"] >= ari
    leaks = []
    for seed in range(5):
        split = fair_split(discovery, SplitPlan.parse(None, None), seed, {})
        train = {truth[image] for image in split.part("train")["image"]}
        leaks += [truth[image] in train for image in split.part("test")["image"]]
    assert 100 * sum(leaks) / len(leaks) <= leak


def test_five_real_cameras_are_found_and_only_a_few_doubtful_frames_are_apart(real_data, tmp_path):
    labels = read_labels(root := real_data / "nyc-2017")
    for draw in range(10):
        cameras = sorted({label.camera for label in labels.values()})
        chosen = np.random.default_rng(draw).permutation(cameras)[:5]
        (folder := tmp_path / str(draw)).mkdir()
        for image in (image for image, label in labels.items() if label.camera in chosen):
            shutil.copy(root / image, folder)
        found = discover(folder).cameras
        truth = {Path(image).name: label.camera for image, label in labels.items()}
        groups = found.group_by("camera").agg("image", pl.max("confidence")).rows()
        assert all(len({truth[image] for image in images}) == 1 for _, images, _ in groups)
        assert sum(len(images) > 3 for _, images, _ in groups) == 5
        assert all(confidence < 0.4 for _, images, confidence in groups if len(images) <= 3)
