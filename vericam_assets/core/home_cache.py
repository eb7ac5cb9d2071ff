"""The user's own caches. They are apart from `cache`, which a bare machine must import."""

from functools import lru_cache

from vericam_assets.core.cache import ArrayCache
from vericam_assets.core.home import cache_bytes, home
from vericam_assets.core.small_cache import SmallCache

# A cache adds up its files before its first write, so a process keeps one.
_shared = lru_cache(1)(ArrayCache)


def array_cache() -> ArrayCache:
    return _shared(home() / "cache" / "arrays", cache_bytes())


def small_cache(name: str) -> SmallCache:
    return SmallCache(home() / "cache" / "small" / f"{name}.sqlite")
