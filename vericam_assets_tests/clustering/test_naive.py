import numpy as np
import pytest

from vericam_assets.clustering.groups import renumber
from vericam_assets.clustering.naive import correct_attributions, naive
from vericam_assets_tests.support import cameras_in_space


def plain(vectors, threshold, known_labels):
    """As the paper words it: compare each new image with every known one."""
    similarity = vectors.astype(float) @ vectors.T
    labels = list(known_labels)
    for row in range(len(labels), len(vectors)):
        earlier = np.array(labels)
        means = [similarity[row, :row][earlier == c].mean() for c in range(len(set(labels)))]
        labels.append(int(np.argmax(means)) if means and max(means) >= threshold else len(means))
    return labels[len(known_labels) :]


@pytest.mark.parametrize("known", [0, 400])
@pytest.mark.parametrize("noise", [0.4, 0.75])
def test_a_camera_of_1000_among_small_ones_matches_the_plain_algorithm(known, noise):
    vectors, truth = cameras_in_space([1000, 60, *[10] * 20, 1], noise)
    labels = renumber(truth[:known])
    prior = (vectors[:known], labels) if known else None
    assert naive(vectors[known:], 0.6, prior).tolist() == plain(vectors, 0.6, labels)


def test_correct_attributions_follow_the_papers_rule():
    steps = [
        (("a", 0), True),  # a new camera opens a class
        (("a", 0), True),
        (("b", 0), False),  # a new camera joins another's class
        (("a", 1), False),  # a known camera opens a class
        (("a", 1), False),  # most of its images are elsewhere
        (("a", 0), False),  # half is not most
        (("a", 0), True),
    ]
    for count in range(1, len(steps) + 1):
        arrivals, right = zip(*steps[:count], strict=True)
        assert correct_attributions(arrivals) == pytest.approx(np.mean(right))


def test_known_images_count_as_seen_but_are_not_scored():
    assert correct_attributions([("a", 0), ("a", 1)], known=[("a", 0)] * 5) == 0.5
