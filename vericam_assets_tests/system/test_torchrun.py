"""Training under torchrun, with two processes on the CPU."""

import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from vericam_assets.embedding import standalone
from vericam_assets.embedding.batch_embedder import BatchEmbedder, weights_digest
from vericam_assets.embedding.checkpoints import load_checkpoint, read_card
from vericam_assets_tests.support import free_port, training_job, wait_for

pytestmark = pytest.mark.system
_SAVING_OFTEN = """
from vericam_assets.embedding import standalone
from vericam_assets.nn import loop
loop.SAVE_EVERY_SECONDS = loop.SAVE_TIME_RATIO = 0
standalone.main()
"""


@pytest.fixture
def job(streets, presets, tmp_path):
    """Five triplets do not divide evenly. Dropout would differ between the processes."""
    job = training_job(streets, presets["pooled"], tmp_path)
    network = replace(job.preset.network, options=job.preset.network.options | {"drop_rate": 0})
    triplet = replace(job.preset.triplet, triplets_per_batch=5)
    return replace(job, preset=replace(job.preset, network=network, triplet=triplet))


def torchrun(folder, monkeypatch, *program):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    meeting = ["--master-addr", "127.0.0.1", "--master-port", str(free_port())]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *meeting]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([*launcher, *program, "--device", "cpu"], cwd=folder, **output)


def test_two_processes_train_what_one_does(job, tmp_path, monkeypatch):
    for name in ("one", "two"):
        standalone.pack(replace(job, max_steps=20), tmp_path / name)
    standalone.main([str(tmp_path / "one"), "--device", "cpu"])
    printed = (
        process_group := torchrun(tmp_path / "two", monkeypatch, "-m", standalone.__name__)
    ).communicate()[0]
    assert process_group.returncode == 0, printed
    assert (printed.count("Step 10 ("), printed.count("Wrote")) == (1, 1)
    (one, card), (two, shared_card) = (
        load_checkpoint(tmp_path / name / standalone.CHECKPOINT) for name in ("one", "two")
    )
    for curve in ("train_loss", "val_loss"):
        assert shared_card.curves[curve] == pytest.approx(card.curves[curve], abs=1e-3)
    assert BatchEmbedder(two).embed(job.val) == pytest.approx(
        BatchEmbedder(one).embed(job.val), abs=5e-3
    )


def test_a_group_that_loses_a_process_resumes_to_the_same_weights(job, tmp_path, monkeypatch):
    job = replace(job, preset=replace(job.preset, triplet=replace(job.preset.triplet, epochs=15)))
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    for folder in (whole, broken):
        standalone.pack(job, folder)
        (folder / "often.py").write_text(_SAVING_OFTEN)
    process_group = torchrun(broken, monkeypatch, "often.py")
    wait_for(
        lambda: list(broken.glob("resume/*.safetensors")) or process_group.poll(), "a saved state"
    )
    psutil.Process(process_group.pid).children()[-1].kill()
    process_group.communicate(timeout=120)
    assert process_group.returncode != 0
    printed = [
        torchrun(folder, monkeypatch, "often.py").communicate()[0] for folder in (whole, broken)
    ]
    assert ["Resuming training" in text for text in printed] == [False, True]
    files = [folder / standalone.CHECKPOINT for folder in (whole, broken)]
    assert read_card(files[0]) == read_card(files[1])
    assert len({weights_digest(load_checkpoint(file)[0]) for file in files}) == 1
