import pytest

from vericam_assets.watching.registration import register
from vericam_assets.watching.update import update_watch


@pytest.fixture
def watched(feed):
    """A watch whose first update has been made."""
    feed.deliver(range(5), 3)
    watch = register(str(feed.images), {"out": str(feed.out), "settle": 0})
    update_watch(watch.key, "cpu")
    return watch
