"""A collection's layouts as Parquet, written a block at a time."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from vericam_assets.clustering.graph import Vectors
from vericam_assets.discovery.likeness import SHORT_LENGTH


def write_embeddings(path: Path, contents: pl.Series, blocks: Iterable[Vectors]) -> None:
    """Columns `content` and `embedding`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema({"content": pa.string(), "embedding": pa.list_(pa.float32(), SHORT_LENGTH)})
    # Floats do not compress, and trying takes most of the time.
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    done = 0
    with path.open("wb") as file, pq.ParquetWriter(file, schema, **options) as writer:
        for vectors in blocks:
            column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), SHORT_LENGTH)
            names = contents[done : (done := done + len(vectors))].to_list()
            writer.write_table(pa.table([names, column], schema=schema))
