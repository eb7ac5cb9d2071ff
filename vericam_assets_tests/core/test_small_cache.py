import sqlite3

import pytest

from vericam_assets.core.small_cache import SmallCache
from vericam_assets_tests.support import DAMAGES, spoil

VALUES = {str(n): bytes([n % 256]) * 3000 for n in range(1200)}


def test_entries_come_back_until_they_are_forgotten(tmp_path):
    cache = SmallCache(tmp_path / "new" / "cache")
    assert cache.get(["0"]) == {}
    cache.put(VALUES)
    assert cache.get([*VALUES, "absent"]) == VALUES
    cache.forget(["1", "absent"])
    assert cache.get(["0", "1"]).keys() == {"0"}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_file_gives_nothing_wrong_and_mends(tmp_path, damage):
    (cache := SmallCache(tmp_path / "cache")).put(VALUES)
    spoil(cache.file, damage)
    assert cache.get(list(VALUES)).items() < VALUES.items()
    cache.put(VALUES)
    assert cache.get(list(VALUES)) == VALUES


def test_a_value_under_another_key_counts_as_absent(tmp_path):
    (cache := SmallCache(tmp_path / "cache")).put({"a": b"1"})
    with sqlite3.connect(cache.file) as database:
        database.execute("update entries set key = 'b'")
    assert cache.get(["a", "b"]) == {}
