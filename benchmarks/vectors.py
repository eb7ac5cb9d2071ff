"""Generated embeddings with what makes real ones hard to cluster. They are for timing and tests."""

import numpy as np
from numpy.typing import NDArray

LARGEST = 20_000
_BLOCK = 2**14
_CAMERAS_PER_DISTRICT = 8
_BURST_SHARE, _BURST_LENGTHS = 0.2, (20, 200)
# Lengths of what is added to a camera's unit vector. The defaults suit the paper's resolution.
_LIGHT, _NOISE, _JITTER = 0.26, (0.2, 0.4), 0.02


def camera_sizes(count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """A long tail: one camera of up to LARGEST frames, a few like it, and many small ones."""
    largest = min(LARGEST, max(count // 5, 1))
    drawn = np.minimum(1 + 5 * rng.pareto(1, count), largest).astype(np.int64)
    ends = np.minimum(np.cumsum([largest, *drawn]), count)
    return np.diff(np.unique(ends), prepend=0)


def hard_embeddings(
    count: int, dimensions: int, seed: int = 0, spread: float = 1
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Shuffled unit vectors, and each one's camera.

    Cameras in a district have a cosine near 0.5. A camera's frames have about 0.92 in the same
    light and 0.81 to 0.9 between day and night, and the cleanest are everybody's neighbours. A
    fifth of the frames in large cameras come in bursts of near-copies. `spread` scales all that
    differs within a camera.
    """
    rng = np.random.default_rng(seed)

    def directions(rows: int) -> NDArray[np.float32]:
        return _unit(rng.standard_normal((rows, dimensions), np.float32))

    sizes = camera_sizes(count, rng)
    districts = directions(len(sizes) // _CAMERAS_PER_DISTRICT + 1)
    centres = _unit(
        districts[rng.integers(len(districts), size=len(sizes))] + directions(len(sizes))
    )
    modes = centres[:, None] + spread * _LIGHT * directions(2 * len(sizes)).reshape(
        -1, 2, dimensions
    )
    places = rng.permutation(count)
    cameras = np.empty(count, np.int64)
    cameras[places] = np.repeat(np.arange(len(sizes)), sizes)
    vectors = np.empty((count, dimensions), np.float32)
    for start in range(0, count, _BLOCK):
        here = cameras[start : start + _BLOCK]
        noise = spread * rng.uniform(*_NOISE, (len(here), 1)).astype(np.float32)
        scenes = modes[here, rng.integers(2, size=len(here))]
        vectors[start : start + _BLOCK] = _unit(scenes + noise * directions(len(here)))
    for rows in np.split(places, np.cumsum(sizes)[:-1]):
        spare = rows[: int(_BURST_SHARE * len(rows))]
        while len(spare) >= _BURST_LENGTHS[0]:
            burst, spare = np.split(spare, [rng.integers(*_BURST_LENGTHS)])
            vectors[burst] = _unit(vectors[burst[0]] + _JITTER * directions(len(burst)))
    return vectors, cameras


def _unit(rows: NDArray) -> NDArray[np.float32]:
    unit: NDArray[np.float32] = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return unit
