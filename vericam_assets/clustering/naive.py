"""The paper's naive algorithm: each image joins its most similar class, or opens a new one."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

import numpy as np

from vericam_assets.clustering.graph import Labels, Vectors
from vericam_assets.clustering.groups import group_sums


def naive(
    vectors: Vectors, threshold: float, known: tuple[Vectors, Labels] | None = None
) -> Labels:
    """Label unit-length `vectors` in the order given; new classes follow the `known` ones.

    The mean similarity to a class's images is the dot product with their mean, so an image costs
    one product a class, and memory is one vector a class.
    """
    if known is None:
        sums, sizes = np.zeros((0, vectors.shape[1]), np.float32), np.zeros(0, np.int64)
    else:
        sums, sizes = group_sums(*known)
    classes = len(sizes)
    labels = np.empty(len(vectors), dtype=np.int64)
    for row, vector in enumerate(vectors):
        similarity = sums[:classes] @ vector / sizes[:classes]
        if classes and similarity.max() >= threshold:
            label = int(similarity.argmax())
        else:
            if classes == len(sizes):
                sums = np.pad(sums, ((0, classes + 16), (0, 0)))
                sizes = np.pad(sizes, (0, classes + 16))
            label, classes = classes, classes + 1
        sums[label] += vector
        sizes[label] += 1
        labels[row] = label
    return labels


def correct_attributions(
    arrivals: Iterable[tuple[Hashable, int]], known: Iterable[tuple[Hashable, int]] = ()
) -> float:
    """The paper's instantaneous accuracy, over (camera, label) pairs in order of arrival.

    An image is right if it is its camera's first and opens a class, or if it joins the class that
    holds more than half of its camera's earlier images.
    """
    seen: dict[Hashable, Counter[int]] = defaultdict(Counter)
    classes = set()
    for camera, label in known:
        seen[camera][label] += 1
        classes.add(label)
    right = []
    for camera, label in arrivals:
        earlier = seen[camera]
        right.append(2 * earlier[label] > earlier.total() if label in classes else not earlier)
        earlier[label] += 1
        classes.add(label)
    return float(np.mean(right))
