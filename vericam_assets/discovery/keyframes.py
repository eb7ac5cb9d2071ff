"""The few frames of a view that the network sees."""

from vericam_assets.clustering.graph import unit_rows
from vericam_assets.parameters import METHOD
from vericam_assets.sources.edges import Signatures


def choose_keyframes(signatures: Signatures) -> list[int]:
    """A typical frame, then any that are unlike those chosen, such as one by night."""
    unit = unit_rows(signatures)
    alike = unit @ unit.T
    chosen = [int(alike.sum(axis=1).argmax())]
    while len(chosen) < min(METHOD.views.keyframes, len(unit)):
        if (closest := alike[chosen].max(axis=0)).min() > METHOD.views.keyframes_below:
            break
        chosen.append(int(closest.argmin()))
    return chosen
