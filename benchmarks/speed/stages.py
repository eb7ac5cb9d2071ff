"""What follows the network, on a million embeddings of the built-in model's size.

There are no pictures, so local features, thumbnails and the ledger's references are left out.
`discover` times those.
"""

import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.measuring import row, table
from benchmarks.vectors import hard_embeddings
from vericam_assets.clustering.leiden import leiden
from vericam_assets.clustering.scores import cluster_scores
from vericam_assets.core.scratch import blocks_of, stack_rows
from vericam_assets.discovery import vector_files
from vericam_assets.discovery.cameras import (
    DiscoveryResult,
    camera_confidence,
    camera_name,
    layout_graph,
)
from vericam_assets.discovery.views import cameras_of, layouts, link_views, match_views
from vericam_assets.reports.gallery import write_discovery
from vericam_assets.reports.leaks import write_split
from vericam_assets.sources.source import Folder
from vericam_assets.splitting.fair import SplitPlan, fair_split

# Similarities as low as real layouts have, which makes neighbours harder to find.
LAYOUT, SPREAD, RESOLUTION = 512, 3.0, 0.28


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Memory is the process's own, without pages of files, which the system can drop."""
    done, peak, process = threading.Event(), 0, psutil.Process()

    def watch() -> None:
        nonlocal peak
        while not peak or not done.wait(0.05):
            memory = process.memory_info()
            peak = max(peak, memory.rss - getattr(memory, "shared", 0))

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    started = time.perf_counter()
    yield
    done.set()
    watcher.join()
    row(name, time.perf_counter() - started, peak / 1e9)


def run(count: int, folder: Path) -> None:
    os.environ["VERICAM_HOME"] = str(folder / "home")
    drawn, truth = hard_embeddings(count, LAYOUT, spread=SPREAD)
    drawn = stack_rows(blocks_of(drawn))
    names = pl.Series([f"{row:032x}" for row in range(count)])
    daylight = np.random.default_rng(0).random(count)
    catalogue = pl.DataFrame({"image": names + ".jpg", "content": names, "daylight": daylight})
    catalogue = catalogue.with_columns(problem=pl.lit(None, pl.String))
    table(f"{count:,} embeddings of {2 * LAYOUT:,} dimensions", "Seconds", "Peak GB")
    with stage("Write and read the embeddings"):
        whole = (np.tile(block, 2) * 0.5**0.5 for block in blocks_of(drawn))
        vector_files.write_embeddings(folder / "embeddings.parquet", names, whole)
        vectors = vector_files.read_embeddings(folder / "embeddings.parquet")
    with stage("Neighbour graph, written and read"):
        layout = layouts(vectors, LAYOUT)
        vector_files.write_graph(folder / "graph.parquet", layout_graph(layout, "cpu"))
        graph = vector_files.read_graph(folder / "graph.parquet", count)
    with stage("Views"):
        views = leiden(layout, graph, RESOLUTION)
        del graph
    with stage("Links between views, and confidence"):
        links = match_views(link_views(vectors, views, RESOLUTION), [[]] * (views.max() + 1))
        sure = camera_confidence(layout, views, cameras := cameras_of(views, links), RESOLUTION)
        named = pl.Series(map(camera_name, range(cameras.max() + 1)))[cameras]
        columns = {"content": names, "view": views, "camera": named, "confidence": sure}
        found = pl.DataFrame(columns).with_row_index("row")
        discovery = DiscoveryResult(
            Folder(folder), "none", RESOLUTION, LAYOUT, catalogue, vectors, found, links
        )
    with stage("Split and leak estimate"):
        split = fair_split(discovery, SplitPlan.parse(None, None), 0, {})
    with stage("Tables and pages"):
        write_discovery(discovery, folder / "cameras")
        write_split(discovery, split, folder / "split")
    scores = cluster_scores(truth, found["camera"])
    print(
        f"\n{scores['groups']:,.0f} groups for {truth.max() + 1:,} cameras: "
        f"ARI {scores['ari']:.1f}, BCubed F {scores['bcubed_f']:.1f}. "
        f"Test has {split.part('test').height / count:.1%}."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run(int(sys.argv[1]) if sys.argv[1:] else 1_000_000, Path(scratch))
