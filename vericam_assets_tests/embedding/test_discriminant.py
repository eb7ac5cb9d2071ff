from pathlib import Path

import numpy as np
import pytest
import scipy.fft
import torch
from sklearn.metrics import roc_auc_score

from vericam_assets.embedding.cosines import cosine_basis
from vericam_assets.embedding.discriminant import fit_head
from vericam_assets.embedding.grid_head import Features, GridHead
from vericam_assets.embedding.settings import DiscriminantFit
from vericam_assets.embedding.signature import SIGNATURE_LENGTH
from vericam_assets.sources.frames import Frame


class Cameras:
    """Cameras differ faintly in every channel; light shifts half of the channels strongly.

    A camera that `turns` shows each frame's patches in another order.
    """

    def __init__(self, count, seed, turns=False):
        rng = np.random.default_rng(seed)
        self.truth = np.repeat(np.arange(count), 8)
        patches = rng.normal(size=(count, 48, 16))[self.truth]
        patches += 0.3 * rng.normal(size=patches.shape)
        patches[..., :8] += 6 * rng.normal(size=(len(patches), 1, 8))
        if turns:
            patches = np.stack([rng.permutation(frame) for frame in patches])
        signatures = rng.normal(size=(count, SIGNATURE_LENGTH))[self.truth]
        signatures += rng.normal(size=signatures.shape)
        self.every = Features(*(torch.from_numpy(a).float() for a in (patches, signatures)))
        self.frames = [Frame(Path(), str(i), str(camera)) for i, camera in enumerate(self.truth)]

    def features(self, frames):
        return Features(*(t[[int(frame.content) for frame in frames]] for t in self.every))

    def each_features(self, frames, _):
        return [self.features(frames)]

    def auc(self, vectors):
        vectors = torch.nn.functional.normalize(vectors.flatten(1))
        pairs = np.triu_indices(len(self.truth), 1)
        genuine = np.equal.outer(self.truth, self.truth)[pairs]
        return roc_auc_score(genuine, (vectors @ vectors.T).numpy()[pairs])


def fitted(train, **settings):
    fit = DiscriminantFit(channels=8, **settings)
    head = GridHead((6, 8, 16), 64, fit)
    return head, fit_head(head, train, train.frames, fit)


def test_the_layout_ignores_light_on_cameras_it_never_saw():
    train, unseen = Cameras(30, seed=0), Cameras(20, seed=1)
    head, curves = fitted(train, appearance=0, signature=0)
    assert unseen.auc(unseen.every.patches) < 0.7
    assert unseen.auc(head(unseen.every)) > 0.999
    assert min(curves["between_camera_share"]) > 0.75
    # Streaming over cameras gives what the whole array does.
    torch.testing.assert_close(head.patch_mean, train.every.patches.mean(0))
    for part, rows in zip(head.parts, head.inputs(train.every), strict=True):
        torch.testing.assert_close(part.centre, rows.mean(0))


def test_only_the_signature_and_the_appearance_outlast_a_turn():
    head, _ = fitted(Cameras(60, seed=0), shrinkage=0.001)
    turning = Cameras(20, seed=1, turns=True)
    parts = head(turning.every).split(DiscriminantFit().lengths(64), dim=1)
    layout, appearance, signature = map(turning.auc, parts)
    assert layout < 0.6
    assert min(appearance, signature) > 0.8


def test_each_part_has_its_weight():
    train = Cameras(10, seed=0)
    head, _ = fitted(train, layout=0.2, appearance=0.6, signature=0.2)
    parts = head(train.every).split(DiscriminantFit().lengths(64), dim=1)
    for part, weight in zip(parts, (0.2, 0.6, 0.2), strict=True):
        assert (part**2).sum(1).numpy() == pytest.approx(weight, abs=1e-5)


def test_the_basis_is_the_two_dimensional_cosine_transform():
    grid = np.random.default_rng(0).normal(size=(3, 4))
    ours = cosine_basis(3, 4).numpy() @ grid.ravel()
    assert ours == pytest.approx(scipy.fft.dctn(grid, norm="ortho").ravel(), abs=1e-5)


def test_identical_images_give_a_finite_head():
    train = Cameras(2, seed=0)
    for tensor in train.every:
        tensor.fill_(1)
    assert fitted(train)[0](train.every).isfinite().all()
