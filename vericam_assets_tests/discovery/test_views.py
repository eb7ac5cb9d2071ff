import numpy as np
import pytest

from vericam_assets.clustering.graph import unit_rows
from vericam_assets.discovery.views import cameras_of, link_views, probability_of_one_camera
from vericam_assets_tests.support import cameras_in_space


def joined_by_looks(vectors, resolution=0.25):
    """Each row is a view."""
    views = np.arange(len(vectors))
    links = link_views(unit_rows(vectors), views, resolution)
    probability = probability_of_one_camera(links["margin"], np.zeros(len(links)))
    return cameras_of(views, links.with_columns(probability=probability))


@pytest.mark.parametrize("seed", range(3))
def test_margins_match_the_dense_matrix(seed):
    vectors, views = cameras_in_space([1, 2, 5] * 20, noise=0.7, seed=seed)
    dense = vectors @ vectors.T
    mean = np.array(
        [[dense[views == a][:, views == b].mean() for b in range(60)] for a in range(60)]
    )
    np.fill_diagonal(mean, 0)
    crowd = np.sort(mean.clip(0))[:, -10:].mean(axis=1)
    first, second, margin = link_views(vectors, views, 0.25).to_dict().values()
    plain = (mean - np.add.outer(crowd, crowd) / 2) / 0.2
    assert margin.to_numpy() == pytest.approx(plain[first, second], abs=1e-4)
    assert {(a, b) for a, b in np.sort(list(enumerate(mean.argmax(1))))} <= set(
        zip(first, second, strict=True)
    )


def test_a_likeness_joins_two_views_but_not_a_crowd():
    vectors = np.eye(40, 42)
    vectors[:2, 40] = vectors[10:25, 41] = 0.7
    cameras = joined_by_looks(vectors)
    assert cameras[0] == cameras[1]
    assert len(set(cameras)) == 39


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_network_whose_similarities_are_all_high_joins_nothing(count):
    vectors = np.column_stack([np.eye(count), np.full(count, 1.4)])
    assert len(set(joined_by_looks(vectors, resolution=0.8))) == count
