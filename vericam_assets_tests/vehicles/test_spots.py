from types import SimpleNamespace

import numpy as np
import pytest
import torch

from vericam_assets.vehicles import verdicts
from vericam_assets.vehicles.checkpoints import VerifierCard
from vericam_assets.vehicles.networks.spots import strongest_spots

NOTHING = torch.full((1, 100, 300), -9.0)


def squares(*strengths):
    """The score, and the map's mean on each of some squares of those log-odds."""
    marks, places = NOTHING.clone(), [np.s_[0, 40:56, x : x + 16] for x in (30, 130, 230)]
    for place, strength in zip(places, strengths, strict=False):
        marks[place] = strength
    best, saliency = strongest_spots(marks, NOTHING)
    assert saliency[marks == -9].max() < 0.02
    return best.item(), [saliency[place].mean().item() for place in places[: len(strengths)]]


def test_a_doubtful_spot_is_drawn_whole_unless_a_stronger_one_explains_the_pair():
    assert squares(-0.5) == (-0.5, [pytest.approx(0.78, abs=0.01)])
    best, (doubtful, plain) = squares(-0.5, 6)
    assert (best, doubtful < 0.05, plain > 0.9) == (6, True, True)


def test_a_plain_mark_does_not_hide_another():
    assert min(squares(4.5, 12, 7)[1]) > 0.6


def test_noise_stays_dark():
    assert squares(-7)[1][0] < 0.02


def test_another_body_counts_only_over_a_wide_area():
    for side, expected in ((70, True), (20, False)):
        body = NOTHING.clone()
        body[0, 15 : 15 + side, 100 : 100 + side] = 6
        best, saliency = strongest_spots(NOTHING, body)
        assert (best.item() > 3, saliency.max().item() > 0.5) == (expected, expected)


@pytest.mark.parametrize(("raw", "verdict", "regions"), [(1, "different", 1), (-1, "same", 0)])
def test_a_relative_map_has_regions_only_if_the_photos_differ(monkeypatch, raw, verdict, regions):
    monkeypatch.setattr(verdicts, "look", lambda *_: (raw, np.ones((9, 9))))
    card = VerifierCard("default", "nothing", slope=1, offset=0)
    found, _, saliency = verdicts.judge(SimpleNamespace(relative=True), card, None)
    assert (found, len(verdicts.regions_in(saliency >= 0.5))) == (verdict, regions)
