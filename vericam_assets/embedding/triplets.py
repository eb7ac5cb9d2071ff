"""Dynamic triplets, and their loss."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch.nn import functional

from vericam_assets.sources.frames import Frame


class TripletSampler:
    """Draws every image, the negatives too, from the one partition that it was given."""

    def __init__(self, frames: Sequence[Frame]) -> None:
        cameras: dict[str | None, list[Frame]] = defaultdict(list)
        for frame in frames:
            cameras[frame.camera].append(frame)
        self._cameras = list(cameras.values())
        self._with_pairs = [i for i, members in enumerate(self._cameras) if len(members) > 1]

    def draw(self, count: int, seed: Sequence[int]) -> list[Frame]:
        """Anchor, positive, negative, anchor... Cameras are equally likely, whatever their size."""
        rng = np.random.default_rng(seed)
        frames = []
        for camera in rng.choice(self._with_pairs, count):
            own = self._cameras[camera]
            other = self._cameras[
                (camera + rng.integers(1, len(self._cameras))) % len(self._cameras)
            ]
            anchor, positive = rng.choice(len(own), 2, replace=False)
            frames += [own[anchor], own[positive], other[rng.integers(len(other))]]
        return frames


def triplet_loss(vectors: Tensor, margin: float) -> Tensor:
    """The triplet loss on cosine distance, for vectors in the sampler's order."""
    return functional.triplet_margin_with_distance_loss(
        vectors[0::3],
        vectors[1::3],
        vectors[2::3],
        distance_function=lambda a, b: 1 - functional.cosine_similarity(a, b),
        margin=margin,
    )


def pair_accuracy(vectors: Tensor, genuine_above: float) -> float:
    """Accuracy over each triplet's genuine pair and its impostor pair."""
    genuine = functional.cosine_similarity(vectors[0::3], vectors[1::3]) > genuine_above
    impostor = functional.cosine_similarity(vectors[0::3], vectors[2::3]) <= genuine_above
    return float(genuine.sum() + impostor.sum()) / (2 * len(genuine))
