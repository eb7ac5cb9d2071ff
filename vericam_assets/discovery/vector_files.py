"""A collection's embeddings and graph as Parquet, written and read a block at a time."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from vericam_assets.clustering.graph import Graph, Vectors
from vericam_assets.core.scratch import BLOCK, stack_rows


def write_embeddings(path: Path, contents: pl.Series, blocks: Iterable[Vectors]) -> int:
    """Columns `content` and `embedding`. Returns the number of dimensions."""
    groups = _gathered(blocks)
    first, done = next(groups), 0
    width: int = first.shape[1]
    schema = pa.schema({"content": pa.string(), "embedding": pa.list_(pa.float32(), width)})
    # Floats do not compress, and trying takes most of the time.
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    with path.open("wb") as file, pq.ParquetWriter(file, schema, **options) as writer:
        for vectors in chain([first], groups):
            column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), width)
            names = contents[done : (done := done + len(vectors))].to_list()
            writer.write_table(pa.table([names, column], schema=schema))
    return width


def _gathered(blocks: Iterable[Vectors]) -> Iterator[Vectors]:
    held: list[Vectors] = []
    for block in blocks:
        held.append(block)
        if len(held) * len(block) >= BLOCK:
            yield np.concatenate(held)
            held = []
    if held:
        yield np.concatenate(held)


def _embedding_blocks(path: Path) -> Iterator[Vectors]:
    with path.open("rb") as file:
        table = pq.ParquetFile(file)
        for group in range(table.num_row_groups):
            column = table.read_row_group(group, ["embedding"])[0].combine_chunks()
            yield column.flatten().to_numpy().reshape(len(column), -1)


def read_embeddings(path: Path) -> Vectors:
    return stack_rows(_embedding_blocks(path))


def write_graph(path: Path, graph: Graph) -> None:
    """`source` and `target` are rows of the embeddings."""
    edges = {"source": graph.source, "target": graph.target, "weight": graph.weight}
    pl.DataFrame(edges).write_parquet(path)


def read_graph(path: Path, nodes: int) -> Graph:
    columns = (
        pl.read_parquet(path, columns=[name], glob=False) for name in ("source", "target", "weight")
    )
    return Graph(nodes, *(column.to_series().to_numpy() for column in columns))
