from pathlib import Path

import numpy as np
import pytest
import scipy.fft
import torch
from sklearn.metrics import roc_auc_score

from vericam_assets.datasets.frames import Frame
from vericam_assets.embedding.discriminant import fit_head
from vericam_assets.embedding.networks import GridHead
from vericam_assets.embedding.settings import DiscriminantFit


class Patches:
    """Cameras differ faintly in every channel; light shifts half of the channels strongly."""

    def __init__(self, cameras, seed):
        rng = np.random.default_rng(seed)
        self.truth = np.repeat(np.arange(cameras), 8)
        values = rng.normal(size=(cameras, 12, 16))[self.truth]
        values += 0.5 * rng.normal(size=values.shape)
        values[..., :8] += 6 * rng.normal(size=(len(values), 1, 8))
        self.values = torch.from_numpy(values).float()
        self.frames = [Frame(Path(), str(i), str(camera)) for i, camera in enumerate(self.truth)]

    def patches(self, frames):
        return self.values[[int(frame.content) for frame in frames]]


def auc(vectors, truth):
    vectors = torch.nn.functional.normalize(vectors.flatten(1))
    pairs = np.triu_indices(len(truth), 1)
    return roc_auc_score(np.equal.outer(truth, truth)[pairs], (vectors @ vectors.T).numpy()[pairs])


def test_the_fit_ignores_light_on_cameras_it_never_saw():
    train, unseen, head = Patches(30, seed=0), Patches(20, seed=1), GridHead(3, 4, 16, 8, 64)
    curves = fit_head(head, train, train.frames, DiscriminantFit())
    assert auc(unseen.values, unseen.truth) < 0.7
    assert auc(head(unseen.values), unseen.truth) > 0.999
    assert min(curves["between_camera_share"]) > 0.75
    # Streaming over cameras gives what the whole array does.
    torch.testing.assert_close(head.patch_mean, train.values.mean(0))
    torch.testing.assert_close(head.centre, head.spectrum(train.values).mean(0)[head.selection])


def test_the_basis_is_the_two_dimensional_cosine_transform():
    grid = np.random.default_rng(0).normal(size=(3, 4))
    ours = GridHead(3, 4, 2, 2, 2).basis.numpy() @ grid.ravel()
    assert ours == pytest.approx(scipy.fft.dctn(grid, norm="ortho").ravel(), abs=1e-5)


def test_identical_images_give_a_finite_head():
    train, head = Patches(2, seed=0), GridHead(3, 4, 16, 8, 64)
    train.values[:] = 1
    fit_head(head, train, train.frames, DiscriminantFit())
    assert head(train.values).isfinite().all()
