from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from vericam_assets.ledger.book import SCHEMAS, Ledger
from vericam_assets.ledger.drift_and_leaks import DRIFTS, run_checks
from vericam_assets.sources.source import Folder


@pytest.mark.parametrize("check", DRIFTS)
@pytest.mark.parametrize(
    ("updates", "warns"),
    [
        ([(100, 100)], False),
        ([(100, 5), (100, 5), (100, 40)], True),
        ([(200, 0), (200, 0), (200, 18)], True),
        ([(100, 40), (100, 40), (100, 45)], False),
        ([(100, 5), (100, 5), (100, 40), (100, 5)], False),
        ([(100, 0), (100, 0), (1, 1)], False),
        ([(100, 0), (100, 0), *[(1, 1)] * 20], True),
        ([(100, 5), (100, 5), (100, 40), (0, 0)], True),
    ],
)
def test_only_a_jump_warns(check, updates, warns):
    rows = [
        dict.fromkeys(("new_camera", "doubtful", "dead"), 0)
        | {"files": files, DRIFTS[check][0]: hits}
        for files, hits in updates
    ]
    ledger = replace(Ledger(Folder(Path())), updates=pl.DataFrame(rows, SCHEMAS["updates"]))
    assert [each.name for each in run_checks(ledger, None) if not each.passed] == [check] * warns


def test_the_counts_come_from_the_new_files(world, town):
    world.add("a", 4)
    world.add("y", 21)
    world.delete(town["b"][:2])
    ledger = world.update()
    counts = ledger.updates.select("files", "removed", "embedded", "new_camera").row(-1)
    assert counts == (25, 2, 1, 21)
    assert [c.name for c in run_checks(ledger, None) if not c.passed] == [
        "steady_share_of_new_cameras"
    ]
