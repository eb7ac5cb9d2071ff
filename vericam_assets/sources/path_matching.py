"""Match images between tables whose paths start in different folders."""

import posixpath
from pathlib import Path

import polars as pl

from vericam_assets.core.errors import VeriCamError
from vericam_assets.sources.file_kinds import SUFFIXES

_SUFFIXES = pl.Enum(sorted(suffix[1:] for suffix in SUFFIXES))
_SUFFIX = rf"\.({'|'.join(_SUFFIXES.categories)})$"
_UNTIDY = r"(^|/)\.\.?(/|$)|//|/$"


def tidied(names: pl.Series) -> pl.Series:
    names = names.str.normalize("NFC").str.replace_all("\\", "/", literal=True)
    names = names.str.replace(r"^\./([^/])", "${1}")
    rows = names.str.contains(_UNTIDY).arg_true()
    return names.scatter(rows, pl.Series(map(posixpath.normpath, names[rows]), dtype=pl.String))


def match_names(names: pl.Series, known: pl.Series, table: Path) -> pl.Series:
    """For each name, the one of `table`'s whose path ends in it or is its end, or else null.

    Case is ignored, and a suffix may be left off. `known` has each name once.
    """
    exact = names.is_in(known.implode())
    if exact.all():
        return names
    ours = _described(names, "name").filter(~exact).partition_by("folders", as_dict=True)
    theirs = _described(known, "listed").partition_by("folders", as_dict=True)
    # One join for each two lengths of path, of which a table has few.
    fits = pl.concat(
        [
            pl.DataFrame(schema={"name": pl.UInt32, "listed": pl.UInt32}),
            *(_fitting(ours[a], theirs[b], a[0] - b[0]) for a in ours for b in theirs),
        ]
    )
    if fits["name"].n_unique() < len(fits):
        row = fits.filter(pl.col("name").is_duplicated())["name"].sort()[0]
        first, second = known[fits.filter(name=row)["listed"]].sort().head(2)
        raise VeriCamError(
            f"{names[row]} could be {first} or {second} in {table}. Give its whole path."
        )
    rows = pl.repeat(None, len(names), dtype=pl.UInt32, eager=True)
    return names.zip_with(exact, known.gather(rows.scatter(fits["name"], fits["listed"])))


def _described(names: pl.Series, role: str) -> pl.DataFrame:
    folded = names.str.to_lowercase()
    columns = {
        "key": folded.str.replace(_SUFFIX, ""),
        "suffix": folded.str.extract(_SUFFIX).cast(_SUFFIXES),
        "folders": folded.str.count_matches("/", literal=True),
    }
    return pl.DataFrame(columns).with_row_index(role)


def _fitting(ours: pl.DataFrame, theirs: pl.DataFrame, longer_by: int) -> pl.DataFrame:
    """The rows that agree, once the longer paths have lost their first folders."""
    left, right = (
        side.lazy().with_columns(pl.col("key").str.replace(f"^([^/]*/){{{max(extra, 0)}}}", ""))
        for side, extra in ((ours, longer_by), (theirs, -longer_by))
    )
    suffixes_agree = (pl.col("suffix") == pl.col("suffix_right")).fill_null(True)
    return left.join(right, "key").filter(suffixes_agree).select("name", "listed").collect()
