import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.vectors import LARGEST, camera_sizes, hard_embeddings
from vericam_assets import VeriCamError, cluster
from vericam_assets.clustering import approximate, gpu, graph, leiden, runners_up
from vericam_assets.clustering.confidence import confidence
from vericam_assets.clustering.crowds import join_crowds
from vericam_assets.clustering.graph import affinity_graph, nearest, unit_rows
from vericam_assets.clustering.groups import group_means
from vericam_assets.clustering.scores import cluster_scores
from vericam_assets.parameters import METHOD
from vericam_assets_tests.support import cameras_in_space


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setitem(vars(METHOD.search), "exact_up_to", 500)
    monkeypatch.setitem(vars(METHOD.search), "all_pairs_up_to", 0)
    monkeypatch.setitem(vars(METHOD.search), "cell", 64)
    monkeypatch.setitem(vars(METHOD.search), "compared", 256)


@pytest.fixture
def searches(monkeypatch):
    """The number of rows in each search of a clustering."""
    sizes, search = [], leiden.affinity_graph
    monkeypatch.setattr(
        leiden, "affinity_graph", lambda v, *a, **k: sizes.append(len(v)) or search(v, *a, **k)
    )
    return sizes


def test_the_generated_embeddings_are_hard():
    sizes = camera_sizes(1_000_000, np.random.default_rng(0))
    assert (sizes.sum(), sizes.max()) == (1_000_000, LARGEST)
    assert np.median(sizes) < 10
    vectors, cameras = hard_embeddings(4000, 128)
    largest = vectors[cameras == 0]
    cosines, (neighbours, likeness) = largest @ largest.T, nearest(largest, largest, 16)
    # Bursts fill whole lists, and no list crosses between day and night.
    assert (likeness[:, -1] > 0.99).mean() > 0.1
    day = np.linalg.svd(largest - largest.mean(0), full_matrices=False)[0][:, 0] > 0
    assert 0.3 < day.mean() < 0.7
    assert (day[neighbours] == day[:, None]).all()
    assert cosines[day][:, day].mean() > cosines[day][:, ~day].mean() + 0.04


@pytest.mark.parametrize(("spread", "resolution"), [(1, 0.8), (3, 0.28)])
def test_approximate_search_finds_the_groups_of_exact_search(request, spread, resolution):
    vectors, cameras = hard_embeddings(6000, 256, spread=spread)
    exact = cluster(vectors, resolution)
    request.getfixturevalue("as_if_large")
    found = cluster(vectors, resolution)
    assert np.array_equal(found, cluster(vectors, resolution))
    for reference in (exact, cameras):
        # BCubed counts the small cameras too, which ARI would not notice.
        scores = cluster_scores(reference, found)
        assert min(scores["ari"], scores["bcubed_f"]) > 99


def test_approximate_neighbours_are_real_and_mostly_the_nearest(as_if_large):
    vectors, _ = cameras_in_space([20] * 200, noise=0.5)
    indices, products = approximate.nearest_approximately(vectors, 10, seed=0)
    assert products == pytest.approx(np.einsum("id,ikd->ik", vectors, vectors[indices]), abs=2e-3)
    exact, _ = nearest(vectors, vectors, 10)
    assert (indices[:, :, None] == exact[:, None]).any(axis=2).mean() > 0.9


@pytest.mark.parametrize("kind", ["copies", "hubs", "hubs near the resolution"])
def test_a_huge_camera_is_gathered_in_a_few_rounds(as_if_large, searches, kind):
    rng = np.random.default_rng(0)
    low, high = {"copies": (0, 0), "hubs": (0.1, 0.4)}.get(kind, (0.43, 0.47))
    noise = rng.uniform(low, high, (5000, 1)) * unit_rows(rng.normal(size=(5000, 512)))
    labels = cluster(np.eye(1, 512) + noise)
    assert labels.max() == 0
    assert len(searches) <= 6
    assert sum(searches) < 2.5 * len(labels)


def test_unrelated_rows_stay_apart_and_cost_two_searches(as_if_large, searches):
    vectors = np.random.default_rng(0).normal(size=(3000, 64))
    assert cluster(vectors).tolist() == list(range(3000))
    assert len(searches) == 2


def test_the_graph_of_groups_is_sparse(monkeypatch):
    edges, optimise = [], leiden._optimise
    monkeypatch.setattr(
        leiden,
        "_optimise",
        lambda g, *a: edges.append(len(g.weight) / max(g.nodes, 1)) or optimise(g, *a),
    )
    cluster(cameras_in_space([3] * 700, noise=1, dimensions=16)[0], 0.4)
    assert len(edges) > 1
    assert max(edges) <= METHOD.search.group_neighbours


@given(
    st.lists(st.integers(1, 40), min_size=1, max_size=5), st.floats(0.1, 0.9), st.integers(0, 99)
)
def test_every_crowd_is_more_alike_than_the_level(sizes, level, seed):
    vectors, _ = cameras_in_space(sizes, noise=0.7, seed=seed, dimensions=8)
    labels = join_crowds(vectors, np.ones(len(vectors), int), affinity_graph(vectors, 5), level, 3)
    for crowd in np.flatnonzero(np.bincount(labels) > 1):
        members = vectors[labels == crowd]
        assert (members @ members.T)[np.triu_indices(len(members), 1)].mean() > level - 1e-5


@pytest.mark.parametrize("resolution", [None, 0.3])
def test_rivals_match_the_dense_matrix(monkeypatch, resolution):
    vectors, labels = cameras_in_space([1, 2, 5, 30] * 6, noise=1, dimensions=16)
    vectors = unit_rows(vectors + 0.5)
    members = np.eye(24)[labels]
    dense = vectors @ vectors.T
    plain = (
        dense @ members / members.sum(0) if resolution is None else (dense - resolution) @ members
    )
    plain[members > 0] = -np.inf
    for limit in (10**8, 0):
        monkeypatch.setitem(vars(METHOD.search), "all_pairs_up_to", limit)
        found = runners_up.find_runners_up(
            vectors, labels, group_means(vectors, labels), None, resolution
        )
        assert found.score == pytest.approx(plain.max(axis=1), abs=1e-4)
        assert np.array_equal(found.group, plain.argmax(axis=1))


def test_meeting_only_nearby_groups_barely_changes_confidence(request):
    vectors, cameras = hard_embeddings(6000, 256)
    exact = confidence(vectors, cameras, 0.8)
    request.getfixturevalue("as_if_large")
    assert np.abs(confidence(vectors, cameras, 0.8) - exact).max() < 0.02


@pytest.mark.parametrize("k", [1, 5, 200])
def test_the_gpus_search_matches_the_plain_one(monkeypatch, k):
    monkeypatch.setattr(gpu, "TILE", (16, 23))
    vectors, _ = cameras_in_space([40, 20, 9, 1], noise=1)
    indices, products = gpu.nearest_on("cpu", vectors, k)
    assert products == pytest.approx(nearest(vectors, vectors, k)[1], abs=1e-5)
    assert products == pytest.approx(np.take_along_axis(vectors @ vectors.T, indices, 1), abs=1e-5)


def test_many_rows_are_searched_on_the_gpu_if_there_is_one(as_if_large, monkeypatch):
    asked, search = [], gpu.nearest_on
    monkeypatch.setattr(gpu, "nearest_on", lambda d, *a: asked.append(d) or search("cpu", *a))
    vectors, cameras = hard_embeddings(1000, 64)
    assert (
        cluster_scores(cameras, leiden.cluster_vectors(vectors, 0.8, device="cuda:1"))["ari"] > 99
    )
    assert set(asked) == {"cuda:1"}
    with pytest.raises(VeriCamError, match="Unknown device"):
        cluster(vectors, device="gpu")


def test_on_macos_faiss_runs_in_a_process_of_its_own(monkeypatch):
    vectors, _ = cameras_in_space([50] * 30, noise=0.5)
    monkeypatch.setitem(vars(METHOD.search), "exact_up_to", 500)
    here = graph.neighbours_of(vectors, 5, seed=3)
    monkeypatch.setattr(graph, "sys", SimpleNamespace(platform="darwin", executable=sys.executable))
    monkeypatch.setitem(sys.modules, approximate.__name__, None)
    for ours, apart in zip(here, graph.neighbours_of(vectors, 5, seed=3), strict=True):
        assert np.array_equal(ours, apart)
