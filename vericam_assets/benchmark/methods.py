"""Ways to cluster the test images, and their scores: the paper's Tables IV and V, and our own."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from vericam_assets.benchmark.embedding_tables import layouts_of, partition
from vericam_assets.clustering.confidence import confidence
from vericam_assets.clustering.graph import Graph, Labels, Vectors, affinity_graph
from vericam_assets.clustering.groups import renumber
from vericam_assets.clustering.leiden import leiden
from vericam_assets.clustering.naive import correct_attributions, naive
from vericam_assets.clustering.scores import cluster_scores
from vericam_assets.embedding.settings import Clustering, Preset

ALONE = "every-image-alone"
TWO_STAGE = "two-stage"
METHODS = ("naive", "naive+prior", "leiden", "leiden+prior", TWO_STAGE, ALONE)


def preset_graph(vectors: Vectors, settings: Clustering) -> Graph:
    return affinity_graph(vectors, settings.neighbours, settings.edge_floor)


def preset_leiden(
    vectors: Vectors,
    graph: Graph,
    resolution: float,
    settings: Clustering,
    initial: Labels | None = None,
) -> Labels:
    size = settings.max_group_size
    return leiden(vectors, graph, resolution, seed=settings.seed, initial=initial, max_size=size)


@dataclass(frozen=True)
class Trial:
    """The test images to cluster, and the training images that may serve as prior knowledge."""

    train: pl.DataFrame
    test: pl.DataFrame

    @classmethod
    def of(cls, embeddings: pl.DataFrame, seed: int) -> "Trial":
        return cls(partition(embeddings, "train", seed), partition(embeddings, "test", seed))

    def nodes(self, prior: bool) -> pl.DataFrame:
        return pl.concat([self.train, self.test]) if prior else self.test

    @property
    def known_classes(self) -> Labels:
        return renumber(self.train["camera"].to_numpy())


def build_edges(trial: Trial, preset: Preset) -> pl.DataFrame:
    """Both affinity graphs: over the test images, and (`prior`) over train and test together."""
    parts = []
    for prior in (False, True):
        nodes = trial.nodes(prior)
        graph = preset_graph(layouts_of(nodes, preset), preset.clustering)
        ends = {"source": nodes["image"][graph.source], "target": nodes["image"][graph.target]}
        parts.append(pl.DataFrame({**ends, "weight": graph.weight}).with_columns(prior=prior))
    return pl.concat(parts)


def _graph_from(edges: pl.DataFrame, nodes: pl.DataFrame) -> Graph:
    rows = {image: row for row, image in enumerate(nodes["image"])}
    source, target = (
        np.array([rows[image] for image in edges[end]], dtype=np.int64)
        for end in ("source", "target")
    )
    return Graph(nodes.height, source, target, edges["weight"].to_numpy())


def assign_groups(
    trial: Trial,
    edges: pl.DataFrame,
    preset: Preset,
    two_stage: Callable[[pl.DataFrame], pl.DataFrame],
) -> pl.DataFrame:
    """The test images in order of arrival, with a column of labels for each method.

    `group` and `confidence` are those of the preset's own method. `two_stage` is costly, and runs
    only if it is that method. No test label is read.
    """
    threshold, resolution = float(preset.thresholds.naive), float(preset.thresholds.resolution)
    vectors, known = layouts_of(trial.test, preset), trial.known_classes
    labels = {
        "naive": naive(vectors, threshold),
        "naive+prior": naive(vectors, threshold, (layouts_of(trial.train, preset), known)),
    }
    # As in the paper, training images start in their classes and new images together in class 0.
    start = np.concatenate([known + 1, np.zeros(len(vectors), dtype=np.int64)])
    for method, prior in (("leiden", False), ("leiden+prior", True)):
        nodes = trial.nodes(prior)
        graph = _graph_from(edges.filter(prior=prior), nodes)
        initial = start if prior else None
        found = preset_leiden(
            layouts_of(nodes, preset), graph, resolution, preset.clustering, initial
        )
        labels[method] = found[-len(vectors) :]
    labels[ALONE] = np.arange(len(vectors))
    if (own := preset.clustering.method) == TWO_STAGE:
        labels[own], sure = (column.to_numpy() for column in two_stage(trial.test))
    else:
        sure = confidence(vectors, labels[own], threshold if own == "naive" else resolution)
    return trial.test.select("image").with_columns(**labels, group=labels[own], confidence=sure)


def score_methods(trial: Trial, groups: pl.DataFrame) -> pl.DataFrame:
    """Rows of method, metric and value, over the test images only."""
    cameras = _with_truth(trial, groups)["camera"].to_list()
    prior = list(zip(trial.train["camera"], trial.known_classes.tolist(), strict=True))
    rows = []
    for method in (name for name in METHODS if name in groups.columns):
        scores = cluster_scores(cameras, groups[method].to_numpy())
        if method.startswith("naive"):
            arrivals = zip(cameras, groups[method], strict=True)
            known = prior if method == "naive+prior" else []
            scores["correct_attributions"] = 100 * correct_attributions(arrivals, known)
        rows += [(method, metric, value) for metric, value in scores.items()]
    return pl.DataFrame(rows, schema=["method", "metric", "value"], orient="row")


def _with_truth(trial: Trial, groups: pl.DataFrame) -> pl.DataFrame:
    return groups.join(trial.test.select("image", "camera"), on="image", maintain_order="left")
