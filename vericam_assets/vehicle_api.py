"""`compare` as a function, for one pair or a table of them. It needs no Dagster instance."""

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl
from tqdm import tqdm

from vericam_assets.datasets.pairs import pair_paths
from vericam_assets.datasets.tables import write_table
from vericam_assets.embedding.devices import choose_device
from vericam_assets.errors import VeriCamError
from vericam_assets.files import OWN_FOLDER_MARK
from vericam_assets.reports.comparison import PICTURE, RESULT, write_comparison
from vericam_assets.reports.output import publish, require_writable
from vericam_assets.tracking.verifiers import resolve_verifier
from vericam_assets.vehicles.checkpoints import load_verifier
from vericam_assets.vehicles.comparing import Comparison, compare_photos
from vericam_assets.vehicles.photos import Photo

PathLike = str | os.PathLike[str]
VERDICTS, _EVIDENCE = "verdicts.csv", "comparisons"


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
    photos, folder = [Photo.load(path) for path in paths], _writable(out, PICTURE, paths)
    found = _verifier(model, device)(photos)
    if folder:
        with tempfile.TemporaryDirectory() as scratch:
            write_comparison(found, Path(scratch))
            publish(Path(scratch), folder)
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
    names, folder = pair_paths(table), _writable(out, VERDICTS, [table])
    verify, rows = _verifier(model, device), []
    with tempfile.TemporaryDirectory() as scratch:
        for number, pair in enumerate(tqdm(names, "Comparing", leave=False, disable=None), 1):
            row = dict(zip("ab", pair, strict=True))
            try:
                found = verify([Photo.load(table.parent / name) for name in pair])
            except VeriCamError as error:
                rows.append(row | {"reason": str(error)})
                continue
            evidence = f"{_EVIDENCE}/{number:05}" if folder else None
            if evidence:
                write_comparison(found, Path(scratch, evidence))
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
        if folder:
            write_table(verdicts, Path(scratch, VERDICTS))
            _publish_batch(Path(scratch), folder)
    return verdicts


def _publish_batch(source: Path, out: Path) -> None:
    """An earlier batch's picture must not pass for evidence of this one."""
    publish(source, out)
    if (evidence := out / _EVIDENCE).is_dir():
        (evidence / OWN_FOLDER_MARK).touch()
    for name in (RESULT, PICTURE):
        for file in evidence.glob(f"{'[0-9]' * 5}/{name}"):
            if not (source / file.relative_to(out)).exists():
                file.unlink()


def _writable(out: PathLike | None, name: str, inputs: Sequence[Path]) -> Path | None:
    if out is None:
        return None
    require_writable(folder := Path(out).expanduser())
    written = {
        (folder / name).with_suffix(suffix).resolve() for suffix in (Path(name).suffix, ".parquet")
    }
    if taken := [path for path in inputs if path.resolve() in written]:
        raise VeriCamError(f"The results would replace {taken[0]}. Choose another --out.")
    return folder


def _verifier(model: PathLike | None, device: str) -> Callable[[Sequence[Photo]], Comparison]:
    place = choose_device(device)
    name, checkpoint = resolve_verifier(str(model) if model else None, device)
    network, card = load_verifier(checkpoint)
    return lambda photos: compare_photos(photos, network.to(place), card, name)
