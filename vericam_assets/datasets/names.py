"""Match images between tables whose paths start in different folders."""

import posixpath
from pathlib import Path

import polars as pl

from vericam_assets.datasets.kinds import SUFFIXES
from vericam_assets.errors import VeriCamError

_SUFFIX = rf"\.({'|'.join(sorted(suffix[1:] for suffix in SUFFIXES))})$"
_UNTIDY = r"(^|/)\.\.?(/|$)|//|/$"


def tidied(names: pl.Series) -> pl.Series:
    names = names.str.normalize("NFC").str.replace_all("\\", "/", literal=True)
    names = names.str.replace(r"^\./([^/])", "${1}")
    rows = names.str.contains(_UNTIDY).arg_true()
    return names.scatter(rows, pl.Series(map(posixpath.normpath, names[rows]), dtype=pl.String))


def match_names(names: pl.Series, known: pl.Series, table: Path) -> pl.Series:
    """For each name, the one of `table`'s whose path ends in it or is its end, or else null.

    Case is ignored, and a suffix may be left off.
    """
    exact = names.is_in(known.implode())
    if exact.all():
        return names
    ours, theirs = _described(names.filter(~exact)), _described(known)
    fits = pl.concat(
        [_ending_in(ours, theirs, "name"), _ending_in(theirs, ours, "listed")]
    ).unique()
    if len(torn := fits.filter(pl.col("name").is_duplicated())):
        name = torn["name"].sort()[0]
        first, second = torn.filter(name=name)["listed"].sort().head(2)
        raise VeriCamError(f"{name} could be {first} or {second} in {table}. Give its whole path.")
    found = names.to_frame("name").join(fits, "name", "left", maintain_order="left")
    return found.select(pl.when(exact).then("name").otherwise("listed")).to_series()


def _described(names: pl.Series) -> pl.DataFrame:
    folded = pl.col("own").str.to_lowercase()
    return (
        names.unique()
        .to_frame("own")
        .with_columns(key=folded.str.replace(_SUFFIX, ""), suffix=folded.str.extract(_SUFFIX))
        .with_columns(folders=pl.col("key").str.count_matches("/", literal=True))
    )


def _ending_in(longer: pl.DataFrame, shorter: pl.DataFrame, role: str) -> pl.DataFrame:
    """Pairs of `name` and `listed`, of which `role` is the longer. One join for each length."""
    pairs = [pl.DataFrame(schema={"name": pl.String, "listed": pl.String})]
    other = "listed" if role == "name" else "name"
    suffixes_agree = (pl.col("suffix") == pl.col("suffix_right")).fill_null(True)
    for (folders,), ends in shorter.group_by("folders"):
        end = pl.col("key").str.split("/").list.tail(folders + 1).list.join("/")
        # Paths of one length would otherwise be compared twice.
        long_enough = longer.lazy().filter(pl.col("folders") >= folders + (role != "name"))
        pairs.append(
            long_enough.select("own", "suffix", key=end)
            .join(ends.lazy(), "key")
            .filter(suffixes_agree)
            .select(**{role: "own", other: "own_right"})
            .select("name", "listed")
            .collect(engine="streaming")
        )
    return pl.concat(pairs)
