import posixpath
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vericam_assets.core.errors import VeriCamError
from vericam_assets.sources.path_matching import match_names, tidied

PATHS = st.builds(
    lambda folders, stem, suffix: "/".join([*folders, stem]) + suffix,
    st.lists(st.sampled_from(["a", "B", "b"]), max_size=3),
    st.sampled_from(["1", "2", "x.y"]),
    st.sampled_from(["", ".jpg", ".JPG", ".png"]),
)


def fits(one, other):
    (ours, suffix), (theirs, other_suffix) = (
        posixpath.splitext(name) if name.endswith(("jpg", "png")) else (name, "")
        for name in (one.lower(), other.lower())
    )
    ends = f"/{ours}".endswith(f"/{theirs}") or f"/{theirs}".endswith(f"/{ours}")
    return ends and len({suffix, other_suffix} - {""}) < 2


@settings(max_examples=200)
@given(
    st.lists(PATHS, min_size=1, max_size=4), st.lists(PATHS, min_size=1, max_size=5, unique=True)
)
def test_the_joins_match_as_comparing_every_pair_does(names, known):
    plain = [[name] if name in known else [k for k in known if fits(name, k)] for name in names]
    arguments = pl.Series(names), pl.Series(known), Path("t.csv")
    if any(len(found) > 1 for found in plain):
        with pytest.raises(VeriCamError, match="could be"):
            match_names(*arguments)
    else:
        assert match_names(*arguments).to_list() == [next(iter(found), None) for found in plain]


def test_base_names_that_repeat_across_folders_are_told_apart():
    """Pair by pair, these would take billions of comparisons."""
    known = pl.Series([f"cam{n}/0001.jpg" for n in range(50_000)])
    assert match_names("/data/" + known, known, Path()).equals(known)


@given(st.lists(st.text("a./\\", min_size=1), min_size=1))
def test_paths_are_tidied_as_the_standard_library_does(names):
    expected = [posixpath.normpath(name.replace("\\", "/")) for name in names]
    assert tidied(pl.Series(names)).to_list() == expected
