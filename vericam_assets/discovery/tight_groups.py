"""Group frames into views by their edge signatures, a block at a time.

A group is the sum of its signatures, so one odd frame has little say in what the group joins.
Groups merge in pairs, best first, and are then compared anew, so single links form no chain.
"""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray
from tqdm import tqdm

from vericam_assets.clustering.graph import Labels, Vectors, unit_rows
from vericam_assets.clustering.groups import group_sums, renumber
from vericam_assets.discovery.likeness import Gallery
from vericam_assets.parameters import METHOD

_VIEWS = METHOD.views
# In place of a device's number, where its files name none.
UNKNOWN = -1


def tight_groups(
    known: Vectors, sizes: Labels, signatures: Callable[[slice], NDArray], devices: Labels
) -> tuple[Labels, Vectors]:
    """A label for each `known` group and then for each new frame, and each label's sum.

    The known groups are sums of so many frames. `signatures` loads those of some new frames.
    `devices` has a number for each label to come, and two different numbers never share a label.
    Memory grows with the groups, and not with the frames.
    """
    groups, done, size = _Groups(known, sizes, devices[: len(known)]), 0, _VIEWS.block[0]
    new = devices[len(known) :]
    with tqdm(None, "Grouping", len(new), leave=False, disable=None, delay=1) as bar:
        while done < len(new):
            block = slice(done, done + size)
            groups.add(np.asarray(signatures(block), np.float32), new[block])
            bar.update(len(new[block]))
            done, size = done + size, min(2 * size, _VIEWS.block[1])
    return groups.labels, groups.sums


def device_numbers(devices: pl.Series) -> Labels:
    return devices.rank("dense").cast(pl.Int64).fill_null(UNKNOWN).to_numpy()


def two_devices(first: Labels, second: Labels) -> NDArray[np.bool_]:
    different: NDArray[np.bool_] = (first != second) & (np.minimum(first, second) != UNKNOWN)
    return different


class _Groups:
    def __init__(self, sums: Vectors, sizes: Labels, devices: Labels) -> None:
        self.sums, self._sizes, self._devices = sums, sizes, devices
        self.labels: Labels = np.arange(len(sums))
        # The length of each sum when it last looked for a partner.
        self._searched = np.linalg.norm(sums, axis=1)

    def add(self, frames: Vectors, devices: Labels) -> None:
        held = len(self.sums)
        targets = np.arange(held + len(frames))
        if held:
            # Most frames plainly show a known view, which one comparison settles.
            gallery, queries = Gallery(self.sums), unit_rows(frames)
            best = gallery.candidates(queries, 1)[:, 0]
            clear = gallery.clearly_match(queries, best)
            clear &= ~two_devices(devices, self._devices[best])
            targets[held:][clear] = best[clear]
        self.labels = np.r_[self.labels, held + np.arange(len(frames))]
        self.sums, self._devices = np.vstack([self.sums, frames]), np.r_[self._devices, devices]
        self._sizes = np.r_[self._sizes, np.ones(len(frames), np.int64)]
        self._searched = np.r_[self._searched, np.zeros(len(frames), np.float32)]
        self._trusted, self._held_apart = np.ones(len(targets), bool), np.zeros(len(targets), bool)
        self._merge(targets)
        # At first, anything that looks like an overlay is taken for one. What it held apart then
        # tries again, unless groups that formed all the same confirm the overlay.
        while self._pair_up():
            pass
        self._trusted = self._sizes > 1
        self._searched[self._held_apart] = 0
        while self._pair_up():
            pass

    def _pair_up(self) -> bool:
        """One round of merges, among the groups that are new or have grown, and their matches."""
        lengths = np.linalg.norm(self.sums, axis=1)
        seeking = np.flatnonzero(lengths > (1 + _VIEWS.regrown) * self._searched)
        if not len(seeking) or len(lengths) == 1:
            return False
        candidates, cosines, alike, _ = Gallery(self.sums).matches(seeking, self._trusted)
        alike[two_devices(self._devices[seeking, None], self._devices[candidates])] = 0
        best = candidates[np.arange(len(seeking)), alike.argmax(axis=1)]
        found = alike.max(axis=1) > _VIEWS.joined_above
        # One that has a match seeks on until it is merged.
        self._searched[seeking] = np.where(found, 0, lengths[seeking])
        self._held_apart[seeking] = cosines.max(axis=1) > _VIEWS.joined_above

        # The best pairs come first. A group that is spoken for takes in only those that also
        # match its partner.
        targets = np.arange(len(lengths))
        partners: dict[int, int] = {}
        taken: set[int] = set()
        for row in np.flatnonzero(found)[np.argsort(-alike.max(axis=1)[found], kind="stable")]:
            own, other = int(seeking[row]), int(best[row])
            if own in taken:
                continue
            if other not in taken:
                partners |= {own: other, other: own}
            elif partners.get(other) not in candidates[row, alike[row] > _VIEWS.joined_above]:
                continue
            targets[own] = targets[other]
            taken |= {own, other}
        return self._merge(targets)

    def _merge(self, targets: Labels) -> bool:
        """Make one group of those with the same target. Returns whether there were any."""
        # Frames of two devices can both match a group that names none.
        left_out = two_devices(self._devices, _largest(self._devices, targets)[targets])
        merged = renumber(np.where(left_out, -1 - np.arange(len(targets)), targets))
        self.sums, self.labels = group_sums(self.sums, merged)[0], merged[self.labels]
        self._sizes = np.bincount(merged, self._sizes).astype(np.int64)
        self._devices, self._searched, self._trusted, self._held_apart = (
            _largest(each, merged)
            for each in (self._devices, self._searched, self._trusted, self._held_apart)
        )
        return len(self.sums) < len(targets)


def _largest(values: NDArray, labels: Labels) -> NDArray:
    largest = np.full(labels.max() + 1, values.min())
    np.maximum.at(largest, labels, values)
    return largest
