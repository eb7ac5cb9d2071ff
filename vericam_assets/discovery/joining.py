"""Join linked views into cameras."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vericam_assets.clustering.graph import Labels
from vericam_assets.clustering.groups import renumber
from vericam_assets.discovery.evidence import probabilities, share_of_turns
from vericam_assets.discovery.tight_groups import two_devices
from vericam_assets.parameters import METHOD


def join_views(
    links: pl.DataFrame, frames: Labels, devices: Labels, needed: NDArray | float
) -> Labels:
    """Each view's camera. A link must reach the probability that is `needed` of it.

    Those that need least come first, and then the likeliest. Each is judged by the sizes that its
    two cameras have by then, so a stray frame that resembles two cameras joins one, and does not
    chain them.
    """
    count, pairs = len(frames), links["first", "second"].to_numpy()
    turns, needed = share_of_turns(links, count), np.broadcast_to(needed, len(links))
    probability = links["probability"].to_numpy()
    open_links = np.flatnonzero(probability >= needed)
    open_links = open_links[np.lexsort([-probability[open_links], needed[open_links]])]
    most = METHOD.joining.frames
    by_size = [
        probabilities(links[open_links], np.full(len(open_links), size), turns, count)
        for size in range(1, most + 1)
    ]
    cameras, sizes, devices = np.arange(count), frames.copy(), devices.copy()
    members = [[view] for view in range(count)]
    for place, link in enumerate(open_links):
        small, large = ends = sorted(cameras[pairs[link]], key=sizes.item)
        likely = by_size[min(sizes[small], most) - 1][place] >= needed[link]
        if small != large and likely and not two_devices(*devices[ends]):
            cameras[members[small]] = large
            members[large] += members[small]
            sizes[large], devices[large] = sizes[ends].sum(), devices[ends].max()
    return renumber(cameras)
