import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vericam_assets.clustering.confidence import confidence
from vericam_assets.clustering.graph import unit_rows
from vericam_assets.clustering.scores import cluster_scores
from vericam_assets_tests.support import cameras_in_space


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 6)), min_size=1, max_size=40))
def test_bcubed_matches_its_definition(pairs):
    truth, found = np.array(pairs).T
    same_camera, same_group = np.equal.outer(truth, truth), np.equal.outer(found, found)
    both = (same_camera & same_group).sum(1)
    precision, recall = (both / same_group.sum(1)).mean(), (both / same_camera.sum(1)).mean()
    expected = 200 * precision * recall / (precision + recall)
    assert cluster_scores(truth, found)["bcubed_f"] == pytest.approx(expected)


def test_leaving_every_image_alone_is_homogeneous_and_worthless():
    scores = cluster_scores(["a", "a", "b", "b"], [9, 8, 7, 6])
    assert scores == pytest.approx(
        {
            "homogeneity": 100,
            "completeness": 50,
            "v_measure": 200 / 3,
            "ari": 0,
            "bcubed_f": 200 / 3,
            "groups": 4,
        }
    )


def test_an_image_between_two_cameras_is_the_least_certain():
    vectors, truth = cameras_in_space([20, 20], noise=0.3)
    vectors[0] = unit_rows(vectors.mean(axis=0, keepdims=True))
    certainty = confidence(vectors, truth, 0.5)
    assert 0 <= certainty[0] < 0.2 < 0.5 < certainty[1:].min() <= 1
