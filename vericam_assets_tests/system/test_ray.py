"""Decoding and embedding on a Ray cluster of two nodes on loopback."""

import os
import subprocess
from contextlib import suppress

import numpy as np
import polars as pl
import psutil
import pytest
from PIL import Image

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import file_digest
from vericam_assets.core.small_cache import SmallCache
from vericam_assets.discovery.network import unpack_embeddings
from vericam_assets.embedding.batch_embedder import BatchEmbedder
from vericam_assets.embedding.networks import create_embedder
from vericam_assets.embedding.presets import load_preset
from vericam_assets.ledger.ledger_file import load_ledger
from vericam_assets.sources.frames import Frame
from vericam_assets.sources.inspection import inspect_files
from vericam_assets.sources.source import Folder
from vericam_assets_tests.support import VERICAM, put_frames, vericam, wait_for

pytestmark = pytest.mark.system
# Each is a view of its own, so the network sees them all.
IMAGES = 400


@pytest.fixture(scope="module")
def address():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Despite its name, this keeps every node on loopback on Linux too.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        import ray.cluster_utils

        # Even with statistics off, this server asks the clouds' metadata addresses where it is.
        patch.setattr(ray._private.node.Node, "start_api_server", lambda *_, **__: None)
        cluster = ray.cluster_utils.Cluster(enable_token_auth=False)
        for _ in range(2):
            cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1", object_store_memory=10**9)
        yield cluster.address
        ray.shutdown()
        cluster.shutdown()


def workers():
    """This cluster's, each with the process of its node."""
    found = {}
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "MapWorker" in " ".join(process.cmdline()):
                found[process] = process.ppid()
    return found


def test_a_worker_is_killed_and_the_outputs_are_those_of_one_machine(address, tmp_path, fresh_home):
    (root := tmp_path / "images").mkdir()
    for seed in range(IMAGES):
        noise = np.random.default_rng(seed).integers(256, size=(48, 64, 3), dtype=np.uint8)
        Image.fromarray(noise).resize((320, 240)).save(root / f"{seed}.jpg")
    (root / "broken.jpg").write_bytes(b"no image")
    far = {"VERICAM_RAY_ADDRESS": address, "VERICAM_HOME": str(home := tmp_path / "ray-home")}
    command = [*VERICAM, "discover", root, "--out", tmp_path / "ray"]
    run = subprocess.Popen(command, env=os.environ | far, stderr=subprocess.PIPE, text=True)

    contents = [file_digest(file) for file in root.iterdir()]

    def embedded():
        caches = map(SmallCache, home.glob("cache/small/embeddings-*.sqlite"))
        return sum(len(cache.get(contents)) for cache in caches)

    wait_for(lambda: (embedded() > 32 and len(workers()) == 2) or run.poll() is not None, "workers")
    assert len(set(workers().values())) == 2, run.communicate()[1]
    next(iter(workers())).kill()
    assert embedded() < IMAGES / 2
    printed = run.communicate(timeout=900)[1]
    assert run.returncode == 0, printed
    assert "Working on 2 Ray nodes" in printed
    assert "Traceback" not in printed

    vericam("discover", root, "--out", tmp_path / "here")
    ledgers = (load_ledger(tmp_path / out / "ledger.zip") for out in ("here", "ray"))
    ours, theirs = (
        np.hstack(unpack_embeddings(each.exemplars["embedding"].to_list(), each.model))
        for each in ledgers
    )
    np.testing.assert_allclose(theirs, ours, atol=5e-3)
    for table in ("cameras", "skipped"):
        here, there = (
            pl.read_parquet(tmp_path / out / f"{table}.parquet") for out in ("here", "ray")
        )
        assert here.drop("confidence", strict=False).equals(there.drop("confidence", strict=False))


@pytest.mark.parametrize("kind", ["grid", "pooled"])
def test_a_trained_model_embeds_the_same_on_ray(address, presets, tmp_path, monkeypatch, kind):
    batch_embedder, frames = (
        BatchEmbedder(create_embedder(load_preset(str(presets[kind])))),
        put_frames(tmp_path, 70),
    )
    here = batch_embedder.embed(frames)
    monkeypatch.setenv("VERICAM_RAY_ADDRESS", address)
    monkeypatch.setattr(
        "vericam_assets.embedding.runner.decode", lambda *_: pytest.fail("decoded here")
    )
    np.testing.assert_allclose(batch_embedder.embed(frames), here, atol=1e-5)


def test_files_that_the_workers_cannot_see_are_named(address, presets, tmp_path, monkeypatch):
    """A relative path stands in for a folder that only this machine has."""
    names = [frame.path.name for frame in put_frames(tmp_path / "private", 70)]
    frames = [
        Frame(f.path.relative_to(tmp_path), f.content) for f in put_frames(tmp_path / "private", 70)
    ]
    monkeypatch.setenv("VERICAM_RAY_ADDRESS", address)
    inspect_files(Folder(tmp_path / "private"), names, tmp_path / "memos")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(VeriCamError, match="Mount the images at the same path"):
        inspect_files(Folder(frames[0].path.parent), names, tmp_path / "memos")
    with pytest.raises(VeriCamError, match="Mount the images at the same path"):
        BatchEmbedder(create_embedder(load_preset(str(presets["grid"])))).embed(frames)
