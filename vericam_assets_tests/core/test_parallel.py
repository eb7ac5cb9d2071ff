import os
import subprocess
import sys
import time

import pytest

from vericam_assets.core import remote
from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.parallel import in_order
from vericam_assets_tests.support import free_port


def test_results_keep_their_order_and_work_stays_close_to_them():
    taken = []
    items = (taken.append(item) or item for item in range(1000))
    results = in_order(lambda item: time.sleep(0.01 * (item % 3 == 0)) or -item, items, threads=2)
    assert [next(results) for _ in range(10)] == [-item for item in range(10)]
    results.close()
    assert len(taken) < 20


@pytest.mark.parametrize("address", ["local", "auto", "ray://127.0.0.1:10001", "127.0.0.1"])
def test_only_a_host_and_port_name_a_ray_cluster(monkeypatch, address):
    monkeypatch.setenv(remote.ADDRESS, address)
    with pytest.raises(VeriCamError, match="must be the head node's host:port"):
        remote.ray_address()


def test_a_ray_cluster_that_is_down_is_named(monkeypatch):
    monkeypatch.setenv(remote.ADDRESS, f"127.0.0.1:{free_port()}")
    with pytest.raises(VeriCamError, match=r"Cannot join the Ray cluster at .*127\.0\.0\.1"):
        next(remote.on_ray(lambda: abs, [1]))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setenv(remote.ADDRESS, "127.0.0.1:6379")
    monkeypatch.setattr(remote, "find_spec", lambda _: None)
    with pytest.raises(VeriCamError, match="needs the ray extra"):
        remote.ray_address()


def test_threads_follow_the_containers_limit_and_not_the_machines_cores():
    script = (
        "import os, torch; os.cpu_count = lambda: 64; torch.set_num_threads(64);"
        "from vericam_assets.nn.devices import choose_device; choose_device('cpu');"
        "from vericam_assets.core.parallel import cores; print(cores(), torch.get_num_threads())"
    )
    # joblib takes the least of this, the control group's quota and the affinity.
    limited = os.environ | {"LOKY_MAX_CPU_COUNT": "1"}
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=limited).split() == [b"1"] * 2
    )


@pytest.mark.parametrize(
    ("nodes", "count", "needs"),
    [
        ([{"CPU": 32}, {"CPU": 8, "GPU": 1}], 1, {"num_gpus": 1, "num_cpus": 4}),
        ([{"CPU": 64, "GPU": 2}, {"CPU": 4, "GPU": 4}], 6, {"num_gpus": 1, "num_cpus": 0}),
        ([{"CPU": 32}, {}, {"CPU": 8}], 40, {"num_cpus": 1}),
    ],
)
def test_a_ray_worker_fits_beside_every_gpu(nodes, count, needs):
    assert remote.worker_plan(nodes, gpus=True) == (count, needs)
