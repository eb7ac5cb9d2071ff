"""`compare` as a function, for one pair or a table of them. It needs no Dagster instance."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl
from tqdm import tqdm

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import OWN_FOLDER_MARK, file_digest
from vericam_assets.nn.devices import choose_device
from vericam_assets.outputs import names
from vericam_assets.outputs.folder import drafting
from vericam_assets.reports.comparison import write_comparison
from vericam_assets.sources.tables import write_table
from vericam_assets.vehicles.checkpoints import load_verifier
from vericam_assets.vehicles.comparing import Comparison, compare_photos
from vericam_assets.vehicles.pair_tables import pair_paths
from vericam_assets.vehicles.photos import Photo
from vericam_assets.workflow.verifiers import resolve_verifier

PathLike = str | os.PathLike[str]


def compare(
    a: PathLike,
    b: PathLike,
    *,
    model: PathLike | None = None,
    out: PathLike | None = None,
    device: str = "auto",
) -> Comparison:
    """Do two photos show one vehicle? The result has `verdict`, `score` and `regions`."""
    paths = [Path(each).expanduser() for each in (a, b)]
    photos = [Photo.load(path) for path in paths]
    with drafting(out, names.COMPARE, [*paths, model]) as (output, folder):
        found = _verifier(model, device)(photos)
        if output:
            write_comparison(found, folder)
            output.publish(folder, {"comparison": file_digest(folder / names.RESULT)})
    return found


def compare_pairs(
    pairs: PathLike,
    *,
    model: PathLike | None = None,
    out: PathLike | None = None,
    device: str = "auto",
) -> pl.DataFrame:
    """The same for a table of `a` and `b`. A pair that cannot be read has no verdict."""
    table = Path(pairs).expanduser()
    listed, rows = pair_paths(table), []
    with drafting(out, names.comparisons(len(listed)), [table, model]) as (output, folder):
        verify = _verifier(model, device)
        for number, pair in enumerate(tqdm(listed, "Comparing", leave=False, disable=None), 1):
            row = dict(zip("ab", pair, strict=True))
            try:
                found = verify([Photo.load(table.parent / name) for name in pair])
            except VeriCamError as error:
                rows.append(row | {"reason": str(error)})
                continue
            evidence = names.EVIDENCE.format(number) if output else None
            if evidence:
                write_comparison(found, folder / evidence)
                (folder / evidence / OWN_FOLDER_MARK).touch()
            verdict = {name: getattr(found, name) for name in ("verdict", "score", "reason")}
            rows.append(row | verdict | {"regions": len(found.regions), "folder": evidence})
        texts = dict.fromkeys(("a", "b", "verdict"), pl.String)
        schema = texts | {
            "score": pl.Float64,
            "regions": pl.Int64,
            "reason": pl.String,
            "folder": pl.String,
        }
        verdicts = pl.DataFrame(rows, schema)
        if output:
            write_table(verdicts, folder / names.VERDICTS)
            output.publish(folder, {"comparison": file_digest(folder / names.VERDICTS)})
    return verdicts


def _verifier(model: PathLike | None, device: str) -> Callable[[Sequence[Photo]], Comparison]:
    place = choose_device(device)
    named = resolve_verifier(str(model) if model else None, device)
    network, card = load_verifier(named.checkpoint)
    return lambda photos: compare_photos(photos, network.to(place), card, named.name)
