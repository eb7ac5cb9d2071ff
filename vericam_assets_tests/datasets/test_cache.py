import os

import numpy as np

from vericam_assets.datasets.cache import ArrayCache


def test_the_least_recently_used_entries_go_at_the_cap(tmp_path):
    cache = ArrayCache(tmp_path, max_bytes=35_000)
    for age, key in enumerate(["aa", "bb", "cc"]):
        cache.put("s", key, np.full(10_000, age, np.uint8))
        os.utime(next(tmp_path.rglob(f"{key}.npy")), (age, age))
    assert cache.get("s", "aa")[0] == 0
    cache.put("other", "dd", np.zeros(10_000, np.uint8))
    assert {path.stem for path in tmp_path.rglob("*.npy")} == {"aa", "cc", "dd"}


def test_a_damaged_entry_counts_as_absent(tmp_path):
    cache = ArrayCache(tmp_path, 10**6)
    cache.put("s", "aa", np.zeros(1000))
    path = next(tmp_path.rglob("*.npy"))
    path.write_bytes(path.read_bytes()[:500])
    assert cache.get("s", "aa") is None
