"""Read a ledger of version 1, which held a few pictures of each view and no edge signatures.

Every ID, partition, correction and event stays. The pictures become signatures, and the next update
adds the other exemplars' signatures, and embeds keyframes, from the files that are still there.
"""

import zipfile
from typing import Any

import polars as pl

from vericam_assets.core.parallel import in_order
from vericam_assets.discovery.network import ModelNote, note_of
from vericam_assets.ledger.book import SCHEMAS
from vericam_assets.nn.model_kinds import BUILT_IN
from vericam_assets.sources.signatures import signature_of

_SINCE = {"copies": 3, "classes": 3, "apart": 4, "corrections": 4, "before": 4}


def tables_of(version: int) -> list[str]:
    return [name for name in SCHEMAS if _SINCE.get(name, 1) <= version]


def from_version_1(
    archive: zipfile.ZipFile, model: dict[str, Any] | None
) -> tuple[ModelNote | None, dict[str, pl.DataFrame]]:
    members = {name: name for name in tables_of(1)} | {"exemplars": "witnesses"}
    tables = {
        name: pl.read_parquet(archive.read(f"{its}.parquet")) for name, its in members.items()
    }
    pictures = tables["exemplars"]["reference"].to_list()
    note = model and note_of(None)
    if model and model["name"] != BUILT_IN:
        note = ModelNote(model["name"], model["digest"], model["description"])
    edges = in_order(lambda picture: picture and signature_of(picture), pictures)
    return note or None, tables | {
        "images": tables["images"].with_columns(firmness="confidence"),
        "exemplars": tables["exemplars"].with_columns(
            edges=pl.Series(list(edges), dtype=pl.Binary)
        ),
        "links": tables["links"].with_columns(probability="chance"),
    }
