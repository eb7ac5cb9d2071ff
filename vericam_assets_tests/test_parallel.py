import time

import pytest

from vericam_assets import remote
from vericam_assets.errors import VeriCamError
from vericam_assets.parallel import in_order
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
