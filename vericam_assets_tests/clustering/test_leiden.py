import igraph
import leidenalg
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from vericam_assets.clustering.graph import affinity_graph, unit_rows
from vericam_assets.clustering.leiden import leiden
from vericam_assets_tests.support import cameras_in_space

LONG_TAIL = [1000, 60, 30, *[10] * 12, 3, 2, 1]


def sparse(vectors, resolution, floor=0.0, **options):
    return leiden(vectors, affinity_graph(vectors, 15, floor), resolution, **options)


def dense(vectors, resolution, floor, initial=None):
    """The paper's route: the whole cosine matrix, cut at the floor, into leidenalg."""
    matrix = np.triu(vectors @ vectors.T, 1)
    edges = np.argwhere(matrix > floor)
    return leidenalg.find_partition(
        igraph.Graph(len(vectors), edges),
        leidenalg.CPMVertexPartition,
        initial_membership=initial,
        weights=matrix[matrix > floor].tolist(),
        resolution_parameter=resolution,
        seed=42,
    ).membership


def quality(vectors, labels, resolution):
    together = np.equal.outer(labels, labels)
    return np.triu((vectors @ vectors.T - resolution) * together, 1).sum()


@pytest.mark.parametrize(("noise", "resolution", "floor"), [(0.4, 0.8, 0.5), (1.2, 0.25, 0.0)])
def test_a_camera_of_1000_among_small_ones_matches_dense_leiden(noise, resolution, floor):
    vectors, truth = cameras_in_space(LONG_TAIL, noise)
    ours, plain = sparse(vectors, resolution, floor), np.array(dense(vectors, resolution, floor))
    assert adjusted_rand_score(plain, ours) > 0.99
    # The large camera would hide any fault in the small ones.
    assert adjusted_rand_score(plain[truth > 0], ours[truth > 0]) > 0.98
    assert np.bincount(ours).max() >= 995
    assert quality(vectors, ours, resolution) >= 0.999 * quality(vectors, plain, resolution)


def test_prior_knowledge_matches_dense_leiden():
    vectors, truth = cameras_in_space([300, *[12] * 10], noise=0.4)
    initial = np.where(np.arange(len(truth)) % 4 == 0, 0, truth + 1)
    ours = sparse(vectors, 0.8, 0.5, initial=initial)
    assert adjusted_rand_score(dense(vectors, 0.8, 0.5, initial.tolist()), ours) == 1


@given(
    st.lists(st.integers(1, 25), min_size=1, max_size=6), st.floats(0.1, 0.9), st.integers(0, 99)
)
def test_no_single_move_improves_the_result(sizes, resolution, seed):
    vectors, _ = cameras_in_space(sizes, noise=0.9, seed=seed, dimensions=8)
    labels = sparse(vectors, resolution)
    gain = vectors @ vectors.T - resolution
    np.fill_diagonal(gain, 0)
    worth = gain @ np.eye(labels.max() + 2)[labels]
    assert (worth.max(axis=1) <= worth[np.arange(len(labels)), labels] + 1e-3).all()


@pytest.mark.parametrize("prior", [False, True])
def test_the_size_cap_is_optional(prior):
    vectors, _ = cameras_in_space([200, 10], noise=0.3)
    initial = np.zeros(210, dtype=int) if prior else None
    assert np.bincount(sparse(vectors, 0.8, initial=initial)).max() == 200
    assert np.bincount(sparse(vectors, 0.8, initial=initial, max_size=50)).max() <= 50


@pytest.mark.parametrize(
    ("vectors", "expected"),
    [
        (np.ones((0, 4)), []),
        (np.ones((1, 4)), [0]),
        (np.ones((40, 4)), [0] * 40),
        (np.eye(3), [0, 1, 2]),
    ],
    ids=["none", "one", "copies", "unrelated"],
)
def test_degenerate_input(vectors, expected):
    assert sparse(unit_rows(vectors), 0.5).tolist() == expected


def test_the_input_is_unchanged_and_the_result_repeats():
    vectors, _ = cameras_in_space([30] * 5, noise=1.5)
    before = vectors.copy()
    assert np.array_equal(sparse(vectors, 0.3), sparse(vectors, 0.3))
    assert np.array_equal(vectors, before)
