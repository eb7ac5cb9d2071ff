"""`read` and `bias` as functions. They need no Dagster instance."""

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from vericam_assets.benchmark.bias import Bias, measure_bias
from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import file_digest, printable
from vericam_assets.core.parallel import batches, in_order
from vericam_assets.nn.model_kinds import READER
from vericam_assets.outputs import names
from vericam_assets.outputs.folder import drafting
from vericam_assets.reports.bias import write_bias
from vericam_assets.sources.file_kinds import PICTURE, kind_of
from vericam_assets.sources.images import Pixels
from vericam_assets.sources.scan import scan_folder

log = logging.getLogger(__name__)
PathLike = str | os.PathLike[str]
_AT_ONCE = 1024


def read(
    crops: PathLike | Iterable[PathLike], *, model: PathLike | None = None, device: str = "auto"
) -> pl.DataFrame:
    """Read plates in files and folders: `image`, `text`, `confidence`, or a file's `problem`."""
    # `bias` needs no network, and these take seconds to import.
    from vericam_assets.nn.devices import choose_device
    from vericam_assets.plates.checkpoints import load_reader
    from vericam_assets.plates.reading import UnreadableCropError, load_crop, read_plates
    from vericam_assets.tracking.models import resolve

    def load(file: Path) -> Pixels | str:
        if (kind := kind_of(file)) and kind != PICTURE:
            return kind
        try:
            return load_crop(file)
        except UnreadableCropError as error:
            return error.reason

    given = [crops] if isinstance(crops, str | os.PathLike) else crops
    files = [file for each in given for file in _files(Path(each).expanduser())]
    if not model:
        # MLflow loads slowly, and a checkpoint file needs none of it.
        from vericam_assets.tracking.registry import obvious_champion

        if not (model := obvious_champion(READER)):
            raise VeriCamError("No plate reader is registered. `vericam ocr` trains one.")
    reader, card = load_reader((named := resolve(str(model), READER)).checkpoint)
    log.info("Reading with %s, trained on %s.", named.name, card.origin)
    reader.to(choose_device(device))
    rows = []
    for batch in batches(files, _AT_ONCE):
        loaded = list(in_order(load, batch))
        found = iter(read_plates(reader, [each for each in loaded if not isinstance(each, str)]))
        for file, each in zip(batch, loaded, strict=True):
            result = (None, None, each) if isinstance(each, str) else (*next(found), None)
            rows.append((printable(str(file)), *result))
    schema = {"image": pl.String, "text": pl.String, "confidence": pl.Float64, "problem": pl.String}
    return pl.DataFrame(rows, schema, orient="row").with_columns(pl.col("confidence").round(4))


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if not (images := scan_folder(path).files):
        raise VeriCamError(f"{path} holds no images.")
    return [path / image for image in images]


def bias(
    results: PathLike,
    splits: PathLike | None = None,
    *,
    cameras: PathLike | None = None,
    scores: Sequence[str] = (),
    alike: Sequence[str] = (),
    out: PathLike | None = None,
) -> Bias:
    """Compare a model's results on seen and unseen cameras. See the result's `scores`."""
    table = Path(results).expanduser()
    given, known = (Path(path).expanduser() if path else None for path in (splits, cameras))
    lists = ([each] if isinstance(each, str) else each for each in (scores, alike))
    with drafting(out, names.BIAS, [table, given, known], adds=True) as (output, folder):
        measured = measure_bias(table, given or table, known, *lists)
        if output:
            write_bias(measured, printable(table.name), folder)
            output.publish(folder, {"bias": file_digest(folder / "bias.json")})
    return measured
