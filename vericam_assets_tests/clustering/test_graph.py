import tracemalloc

import numpy as np
import pytest

from vericam_assets.clustering import graph
from vericam_assets.clustering.graph import affinity_graph, unit_rows
from vericam_assets_tests.support import cameras_in_space


@pytest.mark.parametrize(("neighbours", "floor"), [(1, 0.0), (5, 0.5), (200, 0.1)])
def test_tiles_give_the_edges_of_the_dense_matrix(monkeypatch, neighbours, floor):
    monkeypatch.setattr(graph, "TILE", (16, 23))
    vectors, _ = cameras_in_space([40, 20, 9, 1], noise=1)
    dense = vectors @ vectors.T
    expected = {
        (min(i, j), max(i, j))
        for i in range(len(dense))
        for j in np.argsort(-dense[i])[1 : neighbours + 1]
        if dense[i, j] > floor
    }
    found = affinity_graph(vectors, neighbours, floor)
    assert list(zip(found.source, found.target, strict=True)) == sorted(expected)
    np.testing.assert_allclose(found.weight, dense[found.source, found.target], atol=1e-6)


def test_no_square_matrix_is_built():
    vectors = unit_rows(np.random.default_rng(0).normal(size=(12_000, 8)))
    tracemalloc.start()
    affinity_graph(vectors, 15)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(vectors) ** 2
