import os

import numpy as np
import pytest

from vericam_assets.core.cache import ArrayCache
from vericam_assets_tests.support import DAMAGES, spoil


def test_the_least_recently_used_entries_go_at_the_cap(tmp_path):
    cache = ArrayCache(tmp_path, max_bytes=42_000)
    for age, key in enumerate(["aa", "bb", "cc"]):
        cache.put("s", key, np.full(10_000, age, np.uint8))
        os.utime(next(tmp_path.rglob(f"{key}.npy")), (age, age))
    assert cache.get("s", "aa")[0] == 0
    cache.put("other", "dd", np.zeros(10_000, np.uint8))
    assert {path.stem for path in tmp_path.rglob("*.npy")} == {"aa", "cc", "dd"}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_entry_counts_as_absent(tmp_path, damage):
    cache = ArrayCache(tmp_path, 10**6)
    cache.put("s", "aa", np.ones(1000))
    spoil(next(tmp_path.rglob("*.npy")), damage)
    assert cache.get("s", "aa") is None


def test_a_new_process_knows_the_size_without_listing_the_entries(tmp_path, monkeypatch):
    for key in ("aa", "bb"):
        ArrayCache(tmp_path, 42_000).put("s", key, np.zeros(10_000, np.uint8))
    walks, trim = [], ArrayCache._trim
    monkeypatch.setattr(ArrayCache, "_trim", lambda cache: walks.append(1) or trim(cache))
    for key, expected in (("cc", 0), ("dd", 1)):
        ArrayCache(tmp_path, 42_000).put("s", key, np.zeros(10_000, np.uint8))
        assert (len(walks), len(list(tmp_path.rglob("*.npy")))) == (expected, 3)
