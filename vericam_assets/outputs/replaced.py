"""Copies of what a new result ends, and that the same command could not make again."""

import logging
import posixpath
import shutil
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from vericam_assets.core.errors import VeriCamError, command
from vericam_assets.core.files import LEDGER, OWN_FOLDER_MARK, digest, new_folder, sync
from vericam_assets.ledger.ledger_file import read_summary
from vericam_assets.outputs import names
from vericam_assets.outputs.record import Entry, Facts, fingerprint

log = logging.getLogger(__name__)

REPLACED = "replaced"


def worth_keeping(
    out: Path, going: Mapping[str, Entry], new: Mapping[str, Entry], about: Facts, going_on: bool
) -> dict[str, str]:
    """The fingerprints, by name, of a split, a history, and another kind of result's tables."""
    lost = {name for name in going if name not in new or new[name].content != going[name].content}
    kept = {name for name in lost - new.keys() if going[name].about.keys().isdisjoint(about)}
    if not going_on:
        for folder, name in map(posixpath.split, lost):
            if name in names.SPLIT_TABLES[:2]:
                kept |= {posixpath.join(folder, each) for each in (*names.SPLIT_TABLES, LEDGER)}
        if LEDGER in lost and (not going[LEDGER].about or _summary(out).get("revision") != 1):
            kept.add(LEDGER)
    return {
        name: going[name].content[0]
        for name in kept & going.keys()
        if not name.endswith((".html", OWN_FOLDER_MARK)) and name not in names.TREES
    }


def keep_copies(out: Path, contents: Mapping[str, str]) -> None:
    if not contents:
        return
    # The same files are kept once. A copy that has been worked on since is left alone.
    for attempt in count():
        kept = out / REPLACED / digest(contents, attempt)[:8]
        if all(fingerprint(kept / name) == content for name, content in contents.items()):
            break
        if not kept.exists():
            with new_folder(kept) as draft:
                for name in contents:
                    (draft / name).parent.mkdir(parents=True, exist_ok=True)
                    sync(shutil.copyfile(out / name, draft / name))
            break
    log.warning("The earlier result in %s is replaced. A copy of it is in %s", out, kept)
    if summary := _summary(kept):
        job = "split" if summary["split"] or "splits.csv" in contents else "discover"
        going_on = command(job, summary["root"], "--extend", kept, "--out", out)
        log.warning("To go on from that, run: %s", going_on)


def _summary(folder: Path) -> dict:
    with suppress(VeriCamError):
        return read_summary(folder / LEDGER)
    return {}
