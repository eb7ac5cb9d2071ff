"""The user's own array cache. It is apart from `cache`, which a bare machine must import."""

from vericam_assets.datasets.cache import ArrayCache
from vericam_assets.home import cache_bytes, home


def array_cache() -> ArrayCache:
    return ArrayCache(home() / "cache" / "arrays", cache_bytes())
