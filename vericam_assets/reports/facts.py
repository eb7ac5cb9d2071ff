"""What a collection's results are about. Files that agree on it can share an output folder."""

from pathlib import Path

import polars as pl

from vericam_assets.datasets.tables import table_digest
from vericam_assets.discovery.cameras import Survey
from vericam_assets.files import digest
from vericam_assets.outputs.record import describe


def note_images(survey: Survey, folder: Path) -> None:
    describe(folder, images=digest(str(survey.root), _of(survey.catalogue["image", "content"])))


def note_cameras(survey: Survey, table: pl.DataFrame, folder: Path) -> None:
    note_images(survey, folder)
    describe(folder, cameras=digest(survey.model, _of(table["image", "camera"])))


def note_split(table: pl.DataFrame, folder: Path) -> None:
    describe(folder, split=_of(table))


def _of(table: pl.DataFrame) -> str:
    return table_digest(table.sort(pl.all()))
