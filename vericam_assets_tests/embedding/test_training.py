import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vericam_assets.core.cache import ArrayCache
from vericam_assets.core.errors import VeriCamError
from vericam_assets.embedding import standalone, tensor_cache, triplet_training
from vericam_assets.embedding.batch_embedder import BatchEmbedder, weights_digest
from vericam_assets.embedding.checkpoints import load_checkpoint
from vericam_assets.embedding.networks import create_embedder
from vericam_assets.embedding.training import adopt, train
from vericam_assets.embedding.triplet_training import TripletTrainer
from vericam_assets.embedding.triplets import TripletSampler, pair_accuracy, triplet_loss
from vericam_assets.nn import devices, loop
from vericam_assets.nn.process_group import ProcessGroup
from vericam_assets.sources.frames import Frame
from vericam_assets_tests.support import training_job


@pytest.fixture
def job(streets, presets, tmp_path):
    return training_job(streets, presets["pooled"], tmp_path)


@pytest.fixture
def run(tmp_path):
    def run(job, name="c"):
        cache, target = ArrayCache(tmp_path / "cache", 10**9), tmp_path / f"{name}.safetensors"
        train(job, target, tmp_path / "resume", cache, "cpu")
        return load_checkpoint(target)

    return run


def with_settings(job, **changes):
    return replace(job, preset=replace(job.preset, triplet=replace(job.preset.triplet, **changes)))


def test_triplets_pair_one_camera_against_another(job):
    frames = TripletSampler(job.train).draw(300, [0])
    assert set(frames) <= set(job.train)
    for anchor, positive, negative in zip(frames[::3], frames[1::3], frames[2::3], strict=True):
        assert anchor != positive
        assert anchor.camera == positive.camera != negative.camera
    assert frames != TripletSampler(job.train).draw(300, [1])


def test_loss_and_accuracy_use_the_cosine():
    vectors = torch.tensor([[2.0, 0], [0.8, 0.6], [0.6, 0.8]])
    assert float(triplet_loss(vectors, 0.5)) == pytest.approx(0.2 - 0.4 + 0.5)
    assert [pair_accuracy(vectors, level) for level in (0.5, 0.7, 0.9)] == [0.5, 1, 0.5]


def test_training_learns(job, run):
    _, card = run(with_settings(job, epochs=8))
    assert card.steps == 80
    assert card.curves["train_loss"][-1] < 0.6 * card.curves["train_loss"][0]


def test_max_steps_stops_inside_an_epoch(job, run):
    _, card = run(replace(job, max_steps=13))
    assert (card.steps, card.curves["step"]) == (13, [10, 13])


def test_early_stopping_keeps_the_best_epoch(job, run, monkeypatch):
    def validation_scores(*scores):
        script = iter(scores)
        monkeypatch.setattr(triplet_training, "pair_accuracy", lambda *_: next(script))

    validation_scores(0.5, 0.9, 0.8, 0.9, 1.0)
    stopped, card = run(with_settings(job, epochs=9, early_stopping_patience=2))
    validation_scores(0.5, 0.9)
    second_epoch, _ = run(with_settings(job, epochs=2))
    assert card.steps == 40
    assert weights_digest(stopped) == weights_digest(second_epoch)


def test_adams_rate_falls_on_a_plateau_to_its_floor(job, run, monkeypatch):
    monkeypatch.setattr(triplet_training, "triplet_loss", lambda vectors, _: 1 + 0 * vectors.sum())
    optimisers, adam = [], torch.optim.Adam
    monkeypatch.setattr(
        torch.optim, "Adam", lambda *a, **k: optimisers.append(adam(*a, **k)) or optimisers[0]
    )
    _, card = run(
        with_settings(job, epochs=20, batches_per_epoch=1, learning_rate=1e-4, min_lr=6e-5)
    )
    assert card.curves["learning_rate"] == pytest.approx([1e-4] * 7 + [7.5e-5] * 6 + [6e-5] * 7)
    assert {int(state["step"]) for state in optimisers[0].state.values()} == {20}


@pytest.mark.parametrize("precision", [None, torch.float16], ids=["fp32", "scaled fp16"])
def test_a_resumed_run_ends_where_an_unbroken_one_does(job, run, monkeypatch, tmp_path, precision):
    job = with_settings(job, triplets_per_batch=2, batches_per_epoch=4)
    monkeypatch.setattr(devices, "reduced_precision", lambda _: precision)
    whole, whole_card = run(job)
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
    monkeypatch.setattr(loop, "SAVE_TIME_RATIO", 0)
    take_step, steps = TripletTrainer._take_step, []

    def interrupted_once(self, pixels):
        steps.append(self.step)
        if len(steps) == 11:
            raise KeyboardInterrupt
        take_step(self, pixels)

    monkeypatch.setattr(TripletTrainer, "_take_step", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        run(job)
    resumed, card = run(job)
    assert steps == [*range(11), *range(10, 16)]
    assert (weights_digest(resumed), card) == (weights_digest(whole), whole_card)
    assert not list((tmp_path / "resume").iterdir())


def test_a_gpu_preset_estimates_its_time_before_any_step(job, tmp_path, monkeypatch):
    events = []
    monkeypatch.setattr(triplet_training.log, "warning", events.append)
    monkeypatch.setattr(TripletTrainer, "_take_step", lambda *_: sys.exit())
    settings = replace(job.preset.triplet, needs_gpu=True, epochs=1000)
    trainer = TripletTrainer(
        BatchEmbedder(create_embedder(job.preset)), settings, job.train, job.val, 0
    )
    with pytest.raises(SystemExit):
        trainer.run(tmp_path / "state")
    assert "needs a GPU" in events[0]
    assert "will take from" in events[0]


def test_cached_arrays_serve_by_content_and_by_weights(job, tmp_path, monkeypatch):
    embedder, cache = create_embedder(job.preset), ArrayCache(tmp_path / "cache", 10**9)
    first = BatchEmbedder(embedder, cache).embed(job.val)
    np.testing.assert_array_equal(first, BatchEmbedder(embedder).embed(job.val))
    monkeypatch.setattr(Frame, "read", lambda _: pytest.fail("an image was decoded again"))
    renamed = [replace(frame, path=tmp_path / "gone") for frame in job.val]
    np.testing.assert_array_equal(first, BatchEmbedder(embedder, cache).embed(renamed))
    assert not np.allclose(first, BatchEmbedder(create_embedder(job.preset), cache).embed(renamed))


def test_a_packed_grid_job_keeps_the_signatures(streets, presets, run, tmp_path):
    job = training_job(streets, presets["grid"], tmp_path)
    standalone.pack(job, tmp_path / "job")
    packed = standalone.unpack(tmp_path / "job")
    assert [frame.read() for frame in packed.train] == [frame.read() for frame in job.train]
    assert weights_digest(run(packed)[0]) == weights_digest(run(job)[0])


def test_a_packed_job_trains_the_same_weights_without_the_other_libraries(job, run, tmp_path):
    standalone.pack(job, folder := tmp_path / "job")
    absent = ["polars", "dagster", "mlflow", "sklearn", "pydantic", "platformdirs", "matplotlib"]
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({absent}));"
        "from vericam_assets.embedding import standalone;"
        "standalone.main(['--device', 'cpu']); print(standalone.__file__)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True)
    assert str(folder / "vericam_assets") in printed
    brought, back = folder / standalone.CHECKPOINT, tmp_path / "back.safetensors"
    adopt(job, brought, back)
    assert weights_digest(load_checkpoint(back)[0]) == weights_digest(run(job)[0])
    with pytest.raises(VeriCamError, match="trained on another split"):
        adopt(replace(job, data="other"), brought, back)
    with pytest.raises(VeriCamError, match="trained with another preset"):
        adopt(with_settings(job, margin=0.1), brought, back)


def test_the_gpus_way_of_feeding_and_reading_trains_the_same_weights(job, run, monkeypatch):
    plain, plain_card = run(job)
    decoded, pixels = [], BatchEmbedder.pixels
    monkeypatch.setattr(
        BatchEmbedder, "pixels", lambda s, frames: decoded.extend(frames) or pixels(s, frames)
    )
    monkeypatch.setattr(tensor_cache, "room_on", lambda _: 1e9)
    monkeypatch.setitem(loop.STEPS_PER_READING, "cpu", 7)
    banked, card = run(job)
    assert (weights_digest(banked), card) == (weights_digest(plain), plain_card)
    assert len(decoded) == len(set(decoded))


def test_divergence_is_named_by_its_step_though_read_later(job, run, monkeypatch):
    losses = iter([1, 1, float("nan"), 1, 1])
    monkeypatch.setattr(triplet_training, "triplet_loss", lambda v, _: next(losses) + 0 * v.sum())
    monkeypatch.setitem(loop.STEPS_PER_READING, "cpu", 5)
    with pytest.raises(VeriCamError, match="diverged at step 2"):
        run(job)


@given(st.integers(0, 100), st.integers(1, 9))
def test_a_teams_shares_cover_every_item_once(count, size):
    shares = [ProcessGroup(rank, size).share(count) for rank in range(size)]
    assert [item for share in shares for item in share] == list(range(count))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_a_team_refuses_work_that_it_cannot_share(job, streets, presets, tmp_path):
    few, grid = (
        with_settings(job, triplets_per_batch=2),
        training_job(streets, presets["grid"], tmp_path),
    )
    for work, cause in ((few, "3 processes cannot share 2 triplets"), (grid, "by one process")):
        with pytest.raises(VeriCamError, match=cause):
            train(work, tmp_path / "c", tmp_path, None, "cpu", ProcessGroup(0, 3))


class Shrinking(loop.Trainer):
    def __init__(self, fused):
        torch.manual_seed(0)
        network = torch.nn.Linear(2, 1)
        super().__init__(network, torch.optim.Adam(network.parameters(), fused=fused), 0, None)
        self.taken = []

    def batch(self, step):
        return step

    def loss(self, batch):
        self.taken.append(batch)
        return self.network(torch.ones(2)).square().sum()

    def schedule(self):
        return torch.optim.lr_scheduler.ReduceLROnPlateau(self.optimiser)

    def ends_a_stage(self):
        return True


def test_a_state_that_a_cpu_saved_resumes_under_a_gpus_fused_optimiser(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
    (whole := Shrinking(fused=False)).train(tmp_path / "whole", 2)
    Shrinking(fused=False).train(state := tmp_path / "state", 1)
    (resumed := Shrinking(fused=True)).train(state, 2)
    assert resumed.taken == [1]
    assert torch.allclose(resumed.network.weight, whole.network.weight)
    state.write_bytes(state.read_bytes()[:-10])
    (again := Shrinking(fused=True)).train(state, 2)
    assert again.taken == [0, 1]
