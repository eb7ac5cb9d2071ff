import pickle
from dataclasses import replace

import numpy as np
import pytest
import timm

from vericam_assets.core.errors import VeriCamError
from vericam_assets.embedding.batch_embedder import BatchEmbedder
from vericam_assets.embedding.checkpoints import Card, load_checkpoint, save_checkpoint
from vericam_assets.embedding.networks import create_embedder
from vericam_assets.embedding.presets import load_preset
from vericam_assets.embedding.settings import Network, Preset
from vericam_assets.nn.devices import choose_device
from vericam_assets_tests.support import put_frames


def preset(kind="grid", backbone="test_vit", **changes):
    network = Network(kind, backbone, False, 64, 96, "stretch", 32, layers=[-2, -1])
    return Preset(replace(network, **changes))


@pytest.mark.parametrize("kind", ["pooled", "grid"])
@pytest.mark.parametrize(
    "backbone", ["test_vit", "resnet10t", "mobilenetv3_small_050", "swin_tiny_patch4_window7_224"]
)
def test_any_backbone_embeds_and_survives_a_checkpoint(tmp_path, kind, backbone):
    settings = preset(kind, backbone)
    embedder, card = create_embedder(settings), Card(settings, "cross-device", "data")
    save_checkpoint(tmp_path / "c.safetensors", embedder, card)
    loaded, loaded_card = load_checkpoint(tmp_path / "c.safetensors")
    vectors = BatchEmbedder(embedder).embed(frames := put_frames(tmp_path, 2))
    np.testing.assert_array_equal(BatchEmbedder(loaded).embed(frames), vectors)
    assert loaded_card == card
    assert vectors.shape == (2, 32)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "millions"), [("paper", 86.2), ("paper-small", 1.0), ("default", 16.3), ("gpu", 78.6)]
)
def test_the_shipped_networks_have_their_stated_size(name, millions):
    embedder = create_embedder(load_preset(name), download=False)
    assert sum(p.numel() for p in embedder.parameters()) / 1e6 == pytest.approx(millions, abs=0.06)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"backbone": "resnet1"}, "no model named 'resnet1'. Did you mean resnet"),
        ({"backbone": "resnet18.nothing"}, "cannot build resnet18.nothing"),
        ({"layers": [40]}, "cannot build test_vit"),
        ({"options": {"dept": 2}}, "cannot build test_vit.*dept"),
    ],
)
def test_a_network_that_cannot_be_built_is_named(changes, cause):
    with pytest.raises(VeriCamError, match=cause):
        create_embedder(preset(**changes))


def test_weights_that_cannot_be_downloaded_are_named(monkeypatch):
    create_model = timm.create_model

    def offline(name, pretrained, **arguments):
        if pretrained:
            raise ConnectionError()
        return create_model(name, **arguments)

    monkeypatch.setattr(timm, "create_model", offline)
    with pytest.raises(VeriCamError, match=r"Cannot download .* weights of test_vit"):
        create_embedder(preset(pretrained=True))


def test_a_pickle_is_not_opened(tmp_path):
    (path := tmp_path / "model.pt").write_bytes(pickle.dumps({"weights": [1]}))
    with pytest.raises(VeriCamError, match=r"model\.pt is not a whole VeriCam checkpoint"):
        load_checkpoint(path)


@pytest.mark.parametrize(
    ("name", "cause"), [("gpu", "Unknown device"), ("cuda:99", "not available")]
)
def test_a_wrong_device_is_named(name, cause):
    with pytest.raises(VeriCamError, match=cause):
        choose_device(name)
