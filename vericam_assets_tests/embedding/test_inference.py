import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from vericam_assets.core.cache import ArrayCache
from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.parallel import in_order
from vericam_assets.embedding.batch_embedder import BatchEmbedder, weights_digest
from vericam_assets.embedding.cpu_layers import with_fast_layers
from vericam_assets.embedding.networks import create_embedder
from vericam_assets.embedding.presets import load_preset
from vericam_assets.embedding.runner import Runner
from vericam_assets.nn import devices
from vericam_assets_tests.support import put_frames


@pytest.fixture(scope="module")
def built_in():
    return create_embedder(load_preset("default"))


@pytest.fixture
def tiny(presets):
    return create_embedder(load_preset(str(presets["grid"])))


@pytest.mark.parametrize(
    ("precision", "alike"), [("fp32", 0.99999), ("bf16", 0.995), ("int8", 0.95)]
)
def test_fast_layers_give_the_plain_networks_features_in_any_batch(
    built_in, tmp_path, monkeypatch, precision, alike
):
    monkeypatch.setenv("VERICAM_CPU_PRECISION", precision)
    weights, batch_embedder, frames = (
        weights_digest(built_in),
        BatchEmbedder(built_in),
        put_frames(tmp_path, 5),
    )
    plain, fast = (
        built_in.patches(batch_embedder.pixels(frames)),
        batch_embedder.features(frames).patches,
    )
    assert torch.cosine_similarity(fast.float(), plain.float(), dim=2).mean() > alike
    assert precision == "fp32" or not torch.equal(fast, plain)
    for together, alone in zip(
        batch_embedder.features(frames), batch_embedder.features(frames[3:4]), strict=True
    ):
        torch.testing.assert_close(together[3:4], alone, atol=1e-3, rtol=1e-3)
    assert weights_digest(built_in) == weights


@pytest.mark.parametrize("precision", [torch.float32, torch.int8])
def test_a_layer_without_bias_and_a_row_of_zeros(precision):
    torch.manual_seed(0)
    network, rows = nn.Sequential(nn.Linear(64, 8, bias=False)), torch.randn(2, 3, 64)
    rows[0, 0] = 0
    with torch.no_grad():
        fast = with_fast_layers(network, precision)(rows)
        torch.testing.assert_close(fast, network(rows), atol=0.03, rtol=0)


@pytest.mark.parametrize(
    ("bf16", "vnni", "expected"),
    [(True, True, torch.bfloat16), (False, True, torch.int8), (False, False, torch.float32)],
)
def test_the_precision_follows_the_processor(monkeypatch, bf16, vnni, expected):
    monkeypatch.delenv("VERICAM_CPU_PRECISION", raising=False)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: bf16)
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: vnni)
    assert devices.frozen_precision(torch.device("cpu")) == expected
    monkeypatch.setenv("VERICAM_CPU_PRECISION", "half")
    with pytest.raises(VeriCamError, match="must be bf16, int8 or fp32, not 'half'"):
        devices.frozen_precision(torch.device("cpu"))


def test_attention_is_fused(built_in):
    layers = [layer.fused_attn for layer in built_in.modules() if hasattr(layer, "fused_attn")]
    assert layers == [True] * 9


def test_batches_run_side_by_side_and_keep_their_order(tiny, tmp_path, monkeypatch):
    frames, threads = put_frames(tmp_path, 32), torch.get_num_threads()
    plain = np.concatenate([Runner(tiny).embed([frame]) for frame in frames])
    meeting, embed = threading.Barrier(2, timeout=60), Runner.embed
    monkeypatch.setattr(Runner, "embed", lambda *a: (meeting.wait(), embed(*a))[1])
    torch.set_num_threads(2)
    try:
        np.testing.assert_allclose(BatchEmbedder(tiny).embed(frames), plain, atol=2e-3)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)


def test_features_fill_only_half_of_the_cache_and_serve_the_next_head(tiny, tmp_path, monkeypatch):
    frames, size = put_frames(tmp_path, 400), 2 * int(np.prod(tiny.grid_shape))
    cache = ArrayCache(tmp_path / "cache", 10**9)
    first = BatchEmbedder(tiny, cache).embed(frames[:1])
    cache.max_bytes = 2 * 96 * size
    monkeypatch.setattr(cache, "_trim", lambda: 0)
    np.testing.assert_allclose(BatchEmbedder(tiny, cache).embed(frames)[:1], first)
    kept = {path.stem for path in tmp_path.glob("cache/patches-*/*/*.npy")}
    assert kept == {frame.content for frame in frames[:96]}
    tiny.head.layout.centre += 1
    for frame in frames[:96]:
        frame.path.unlink()
    assert not np.allclose(BatchEmbedder(tiny, cache).embed(frames)[:1], first)


def test_a_failure_in_one_batch_stops_the_rest(tiny, tmp_path):
    frames, threads = put_frames(tmp_path, 40), torch.get_num_threads()
    frames[20].path.write_bytes(b"other")
    with pytest.raises(VeriCamError, match=r"20\.png changed"):
        BatchEmbedder(tiny).embed(frames)
    assert torch.get_num_threads() == threads


def test_a_gpu_for_which_torch_has_no_kernels_is_not_chosen(monkeypatch, request):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", no_kernel)
    devices._best_device.cache_clear()
    request.addfinalizer(devices._best_device.cache_clear)
    assert devices.choose_device("auto").type == "cpu"
    with pytest.raises(VeriCamError, match=r"cannot use cuda: .* no kernel image is available$"):
        devices.choose_device("cuda")


def test_a_backbone_with_hooks_gives_each_thread_its_own_features(presets, tmp_path):
    preset = load_preset(str(presets["grid"]))
    network = replace(preset.network, backbone="legacy_xception", options={}, layers=[1, 2])
    runner = Runner(create_embedder(replace(preset, network=network)))
    frames = put_frames(tmp_path, 12)
    alone = [runner.records([frame])["patches"] for frame in frames]
    together = in_order(lambda frame: runner.records([frame])["patches"], frames, threads=3)
    assert np.allclose(list(together), alone, atol=0.05)
