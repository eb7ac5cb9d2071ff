import json

import polars as pl
import pytest

from vericam_assets.core.errors import VeriCamError
from vericam_assets.sources.protocols import read_protocol

CATALOGUE = pl.DataFrame(
    {"image": ["i/a.jpg", "i/b.jpg", "i/c.jpg", "i/d.jpg"], "camera": ["1", "1", "2", "007"]}
)


def assign(tmp_path, content):
    (path := tmp_path / "p.json").write_text(json.dumps(content))
    protocol = read_protocol(path)
    return protocol.scenario, protocol.assign(CATALOGUE)


def test_lists_of_cameras_are_cross_device(tmp_path):
    assert assign(tmp_path, {"Train": [1], "valid": ["2"], "test": ["007"], "note": "x"}) == (
        "cross-device",
        {"i/a.jpg": "train", "i/b.jpg": "train", "i/c.jpg": "val", "i/d.jpg": "test"},
    )


def test_maps_of_images_are_intra_device(tmp_path):
    content = {"train": {"1": ["a"]}, "val": {"1": ["b.jpg"]}, "test": {"2": ["i\\c.jpg"]}}
    expected = {"i/a.jpg": "train", "i/b.jpg": "val", "i/c.jpg": "test"}
    assert assign(tmp_path, content) == ("intra-device", expected)


@pytest.mark.parametrize(
    "valid",
    [
        {"pairs": [["b", "./data/images/c.jpg", 0], ["b", "b.jpg", 1]]},
        {"1": ["b"], "2": ["c"], "pairs": [["a", "b", True]]},
    ],
)
def test_the_authors_validation_pairs_stand_for_their_images(tmp_path, valid):
    content = {"train": {"1": ["a"]}, "valid": valid, "test": {"007": ["d"]}}
    expected = {"i/a.jpg": "train", "i/b.jpg": "val", "i/c.jpg": "val", "i/d.jpg": "test"}
    assert assign(tmp_path, content) == ("intra-device", expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"train": [1], "val": [2], "test": [7, 99]}, "cameras that the dataset lacks: 7, 99"),
        ({"train": [1], "val": [2], "test": ["1"]}, "camera 1 in both train and test"),
        ({"train": [1], "val": [2], "tset": [3]}, "nothing under test"),
        ({"train": [1], "val": [2], "valid": [2], "test": [3]}, "val partition twice"),
        ({"train": [1], "val": [2], "test": [None]}, "None in test is not a camera"),
        ({"train": [1], "val": [2], "test": {"1": ["a"]}}, "every partition must be"),
        ({"train": {"1": ["a"]}, "val": {"1": ["b"]}, "test": {"1": ["c"]}}, "camera lacks: c"),
        ({"train": {"1": ["a"]}, "val": {"1": ["b"]}, "test": {"1": ["a.jpg"]}}, "i/a.jpg in both"),
        (
            {"train": {"1": ["a"]}, "val": {"pairs": [["a", "b", 1]]}, "test": {"2": ["c"]}},
            "a.jpg in both",
        ),
        (
            {"train": {"1": ["a"]}, "val": {"pairs": [["x", "b", 1]]}, "test": {"2": ["c"]}},
            "dataset lacks: x",
        ),
        (
            {"train": {"1": ["a"]}, "val": {"pairs": [["b"]]}, "test": {"2": ["c"]}},
            "must be .a, b, label",
        ),
        ([1, 2], "nothing under train, val, test"),
    ],
)
def test_a_bad_protocol_is_named(tmp_path, content, cause):
    with pytest.raises(VeriCamError, match=rf"p\.json.*{cause}"):
        assign(tmp_path, content)
