"""What a collection's results are about. Files that agree on it can share an output folder."""

from pathlib import Path

import polars as pl

from vericam_assets.core.files import digest
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.outputs.record import describe
from vericam_assets.sources.tables import table_digest


def note_images(discovery: DiscoveryResult, folder: Path) -> None:
    describe(
        folder, images=digest(str(discovery.source), _of(discovery.catalogue["image", "content"]))
    )


def note_cameras(discovery: DiscoveryResult, table: pl.DataFrame, folder: Path) -> None:
    note_images(discovery, folder)
    describe(folder, cameras=digest(discovery.model, _of(table["image", "camera"])))


def note_split(table: pl.DataFrame, folder: Path) -> None:
    describe(folder, split=_of(table))


def _of(table: pl.DataFrame) -> str:
    return table_digest(table.sort(pl.all()))
