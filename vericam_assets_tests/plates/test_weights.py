"""The published file is not at hand, so these build one from its documented names and shapes."""

import huggingface_hub
import pytest
import safetensors.torch
import torch
from huggingface_hub.errors import EntryNotFoundError

from vericam_assets.core.errors import VeriCamError
from vericam_assets.embedding.checkpoints import read_card
from vericam_assets.plates import checkpoints
from vericam_assets.plates.presets import READERS

TINY = READERS.load("paper").network


@pytest.fixture(scope="module")
def published():
    layers = {"head": (95, 192), "encoder.patch_embed.proj": (192, 3, 4, 8)}
    layers |= {"encoder.norm": (192,), "decoder.norm": (192,)}
    block = {"norm1": (192,), "norm2": (192,), "attn.qkv": (576, 192), "attn.proj": (192, 192)}
    block |= {"mlp.fc1": (768, 192), "mlp.fc2": (192, 768)}
    layers |= {f"encoder.blocks.{n}.{name}": block[name] for n in range(12) for name in block}
    own = dict.fromkeys(("norm1", "norm2", "norm_q", "norm_c"), (192,))
    own |= {"linear1": (768, 192), "linear2": (192, 768)}
    own |= {f"{kind}_attn.out_proj": (192, 192) for kind in ("self", "cross")}
    layers |= {f"decoder.layers.0.{name}": shape for name, shape in own.items()}
    shapes = {f"{name}.weight": shape for name, shape in layers.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in layers.items()}
    for kind in ("self", "cross"):
        shapes[f"decoder.layers.0.{kind}_attn.in_proj_weight"] = (576, 192)
        shapes[f"decoder.layers.0.{kind}_attn.in_proj_bias"] = (576,)
    shapes |= {"pos_queries": (1, 26, 192), "encoder.pos_embed": (1, 128, 192)}
    shapes["text_embed.embedding.weight"] = (97, 192)
    return {name: torch.randn(shape) for name, shape in shapes.items()}


@pytest.mark.parametrize("form", ["plain.pt", "wrapped.ckpt", "plain.safetensors"])
def test_every_documented_tensor_is_loaded(published, tmp_path, form):
    wrapped = {"epoch": 19, "state_dict": {f"model.{k}": v for k, v in published.items()}}
    save = safetensors.torch.save_file if form.endswith("safetensors") else torch.save
    save(wrapped if "wrapped" in form else published, tmp_path / form)
    loaded = checkpoints.load_weights(tmp_path / form, TINY).state_dict()
    assert loaded.keys() == published.keys()
    assert all(torch.equal(loaded[name], published[name]) for name in published)


def test_weights_that_do_not_fit_are_named(published, tmp_path):
    state = {k: v for k, v in published.items() if k != "pos_queries"}
    state |= {"head.bias": torch.zeros(37), "extra": torch.zeros(1)}
    torch.save(state | {"decoder.norm.bias": torch.full((192,), torch.nan)}, tmp_path / "w.pt")
    faults = "missing: pos_queries; unknown: extra; of another shape: head.bias; not finite: dec"
    with pytest.raises(VeriCamError, match=faults):
        checkpoints.load_weights(tmp_path / "w.pt", TINY)


def test_a_pickle_runs_no_code(tmp_path):
    class Touching:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    torch.save({"pos_queries": Touching()}, tmp_path / "w.pt")
    with pytest.raises(VeriCamError, match="holds more than tensors"):
        checkpoints.load_weights(tmp_path / "w.pt", TINY)
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize("name", ["w.pt", "w.safetensors"])
@pytest.mark.parametrize(
    "data", [b"", b"<html>Not Found</html>", b"PK\x03\x04cut short", b"Not Found"]
)
def test_a_failed_download_is_named(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(VeriCamError, match=f"{name} is damaged"):
        checkpoints.load_weights(tmp_path / name, TINY)


def test_a_hub_name_gives_whichever_file_the_repository_has(tmp_path, monkeypatch):
    def download(repository, name):
        if (repository, name) != ("owner/tiny", "pytorch_model.bin"):
            raise EntryNotFoundError("404\nmore")
        return str(tmp_path / name)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert checkpoints.weights_file("hf-hub:owner/tiny") == tmp_path / "pytorch_model.bin"
    with pytest.raises(VeriCamError, match=r"from hf-hub:owner/other: 404$"):
        checkpoints.weights_file("hf-hub:owner/other")


def test_our_own_reader_serves_as_weights_but_not_as_a_model_of_cameras(tmp_path):
    network = READERS.load("cpu").network
    reader, card = checkpoints.PARSeq(network), checkpoints.ReaderCard(network, "nothing")
    checkpoints.save_reader(path := tmp_path / "reader.safetensors", reader, card)
    assert checkpoints.load_reader(path)[1] == card
    assert torch.equal(checkpoints.load_weights(path, network).head.weight, reader.head.weight)
    with pytest.raises(VeriCamError, match="is a plate reader, not a model of cameras"):
        read_card(path)
