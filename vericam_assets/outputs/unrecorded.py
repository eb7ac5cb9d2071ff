"""Recognise VeriCam's files by their content, in a folder that has no record of them.

Version 0.1.0 kept none, and a copy of a folder may have lost its hidden files.
"""

import json
import posixpath
from pathlib import Path

import polars as pl

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import LEDGER, OWN_FOLDER_MARK
from vericam_assets.ledger.ledger_file import is_ledger, read_summary
from vericam_assets.outputs import names
from vericam_assets.outputs.record import Entry, Record, fingerprint, tree_entries
from vericam_assets.sources.protocols import SCENARIOS
from vericam_assets.sources.tables import defused

# Nothing is known of which of these files belong together.
UNRECORDED = {"unrecorded": "yes"}
_FIXED = {
    *names.WATCH,
    *names.AUDIT,
    *names.BIAS,
    *names.PLATE_STUDY,
    *names.VEHICLE_STUDY,
    *names.COMPARE,
    *names.benchmark(SCENARIOS),
    *names.comparisons(0),
}
_KEYS = {
    "split.json": {"partitions", "notes"},
    "audit.json": {"leaked_fraction", "leaked_fraction_upper"},
    "bias.json": {"scores", "notes"},
    names.RESULT: {"verdict", "regions", "compared"},
}
# These are known by the file that is written with them.
_COMPANIONS = {names.PICTURE: names.RESULT, "curves.png": "metrics.csv"}
_TITLE = " · VeriCam</title>".encode()


def recognise(out: Path) -> Record:
    globs = ("yolo/*", "protocol*.json", *names.TREES, "comparisons/[0-9]*/*")
    found = {path.relative_to(out).as_posix() for each in globs for path in out.glob(each)}
    found |= {name for name in _FIXED if (out / name).is_file()}
    ours = {name for name in found if _is_ours(out, name)}
    # A table and its twin alone could be anybody's.
    if all(name.endswith((".csv", ".parquet")) for name in ours):
        ours &= {*names.comparisons(0)} if (out / "comparisons").is_dir() else set()
    if ours and (out / LEDGER).is_file() and is_ledger(out / LEDGER):
        ours.add(LEDGER)
    contents = {name: fingerprint(out / name) for name in ours}
    return Record({name: Entry([each], UNRECORDED) for name, each in contents.items() if each})


def _is_ours(out: Path, name: str) -> bool:
    path, export = out / name, names.export_kind(name)
    try:
        marked = (out / name.partition("/")[0] / OWN_FOLDER_MARK).is_file()
        if name in names.TREES:
            return marked and all((path / inner).is_symlink() for inner, _ in tree_entries(path))
        if export == "yolo" and path.suffix != ".txt":
            return marked and path.is_file()
        if export == "yolo":
            root, lines = read_summary(out / LEDGER)["root"], path.read_text("utf-8").split("\n")
            listed = lines[:-1]
            inside = all(line.startswith(root) for line in listed)
            return bool(listed) and inside and not lines[-1] and listed == sorted(listed)
        if export == "protocol":
            content = json.loads(text := path.read_text("utf-8"))
            as_written = json.dumps(content, indent=1, sort_keys=True) + "\n" == text
            return (
                as_written and set(content) == {"train", "val", "test"} and (out / LEDGER).exists()
            )
        if name == LEDGER:
            return bool(read_summary(path))
        if path.name in _COMPANIONS:
            return _is_ours(out, posixpath.join(posixpath.dirname(name), _COMPANIONS[path.name]))
        if path.name in _KEYS:
            return _KEYS[path.name] | {"format"} <= set(json.loads(path.read_bytes()))
        if path.suffix == ".html":
            with path.open("rb") as page:
                return _TITLE in page.read(8192)
        return path.name == OWN_FOLDER_MARK or (name in _FIXED and _are_twins(path))
    except (OSError, ValueError, TypeError, VeriCamError, pl.exceptions.PolarsError):
        return False


def _are_twins(path: Path) -> bool:
    """A CSV that no longer matches its Parquet twin is the user's."""
    table = pl.read_parquet(path.with_suffix(".parquet").read_bytes())
    text = pl.read_csv(path.with_suffix(".csv").read_bytes(), schema=table.schema)
    return text.equals(defused(table))
