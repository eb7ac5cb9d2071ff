import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from vericam_assets.clustering.graph import unit_rows
from vericam_assets.clustering.groups import connect, group_sums
from vericam_assets.discovery.likeness import Gallery, shortened
from vericam_assets.discovery.tight_groups import UNKNOWN, tight_groups
from vericam_assets.parameters import METHOD
from vericam_assets.sources.edges import LENGTH, SHAPE
from vericam_assets_tests.support import cameras_in_space


def grouped(frames, devices=None):
    devices = np.full(len(frames), UNKNOWN) if devices is None else np.array(devices)
    labels, sums = tight_groups(frames[:0], np.empty(0, int), frames.__getitem__, devices)
    np.testing.assert_allclose(sums, group_sums(frames, labels)[0], atol=1e-4)
    return labels


@given(
    st.lists(st.integers(1, 25), min_size=1, max_size=8),
    st.sampled_from([(3, 7), (512, 512)]),
    st.sampled_from([0, 10**6]),
)
def test_clear_cameras_come_out_as_from_the_dense_matrix(sizes, block, exact_up_to):
    frames, _ = cameras_in_space(sizes, noise=1.0, dimensions=LENGTH)
    plain = connect(len(frames), *np.nonzero(frames @ frames.T > METHOD.views.joined_above))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(vars(METHOD.views), "block", block)
        patch.setitem(vars(METHOD.views), "exact_up_to", exact_up_to)
        assert adjusted_rand_score(plain, grouped(frames)) == 1


@pytest.mark.parametrize("seed", range(5))
def test_a_frame_that_shows_two_cameras_does_not_chain_them(seed):
    frames, truth = cameras_in_space([10, 10], noise=1.0, seed=seed, dimensions=LENGTH)
    # As in a cross-fade, it is more like each camera's frames than they are like each other.
    labels = grouped(np.vstack([unit_rows(frames.sum(axis=0, keepdims=True)), frames]))
    assert adjusted_rand_score(truth, labels[1:]) == 1


@pytest.mark.parametrize("marked", [2, 5, 30])
def test_an_overlay_joins_none_of_the_cameras_that_have_it(marked):
    frames, truth = cameras_in_space([4] * 30, noise=0.8, dimensions=LENGTH)
    cells = frames.reshape(-1, *SHAPE)
    cells[truth < marked, 3:12, 9:36] = np.random.default_rng(1).normal(0, 0.04, (9, 27, 2))
    frames = unit_rows(frames)
    assert (frames[truth == 0] @ frames[truth == 1].T).min() > METHOD.views.joined_above
    assert adjusted_rand_score(truth, grouped(frames)) == 1


def test_a_street_that_traffic_mostly_hides_is_one_view():
    frames = np.random.default_rng(0).normal(size=(20, *SHAPE)).astype(np.float32)
    frames[:, :9] = frames[0, :9]
    assert set(grouped(frames.reshape(20, -1))) == {0}


@given(st.lists(st.sampled_from([UNKNOWN, 1, 2, 3]), min_size=1, max_size=30))
def test_no_group_has_two_devices(devices):
    labels = grouped(cameras_in_space([len(devices)], 0.7, dimensions=LENGTH)[0], devices)
    named = {pair for pair in zip(labels, devices, strict=True) if pair[1] != UNKNOWN}
    assert len(named) == len(dict(named))


def test_short_signatures_and_tiles_keep_the_cosines():
    frames, _ = cameras_in_space([10] * 6, noise=1.0, dimensions=LENGTH)
    short, dense = shortened(frames), frames @ frames.T
    assert np.std(short @ short.T - dense) < 0.05
    found = Gallery(frames).matches(np.arange(60), np.ones(60, bool))
    plain = -np.sort(-dense)[:, 1 : METHOD.views.candidates + 1]
    np.testing.assert_allclose([found.cosines, found.likeness], [plain] * 2, atol=1e-5)
