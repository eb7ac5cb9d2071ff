"""Does a pair of images come from one camera? The paper's Table III."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn import metrics

from vericam_assets.benchmark.embedding_tables import vectors_of
from vericam_assets.clustering.graph import Labels

MAX_PAIRS = 50_000
_CHUNK = 4096


def draw_pairs(images: pl.DataFrame, seed: int, limit: int = MAX_PAIRS) -> pl.DataFrame:
    """Distinct pairs (`first`, `second`, `genuine`), exactly half of them genuine.

    Each half is a uniform sample of all such pairs, which are numbered rather than listed.
    """
    ordered = images.sort("camera", "content")
    sizes = ordered["camera"].rle().struct.field("len").to_numpy().astype(np.int64)
    position = np.arange(ordered.height)
    camera_end = np.repeat(np.cumsum(sizes), sizes)
    # An image's later partners are one stretch of rows: first its own camera's, then the others'.
    stretches = {True: (position + 1, camera_end), False: (camera_end, ordered.height)}
    half = min(limit // 2, *(int((stop - start).sum()) for start, stop in stretches.values()))
    rng = np.random.default_rng(seed)
    parts = []
    for genuine, (start, stop) in stretches.items():
        first, second = _draw(start, stop - start, half, rng)
        names = ordered["image"]
        parts.append(
            pl.DataFrame({"first": names[first], "second": names[second], "genuine": genuine})
        )
    return pl.concat(parts)


def _draw(
    start: Labels, length: Labels, count: int, rng: np.random.Generator
) -> tuple[Labels, Labels]:
    ends = np.cumsum(length)
    numbers = np.sort(rng.choice(ends[-1], count, replace=False))
    first = np.searchsorted(ends, numbers, side="right")
    return first, start[first] + numbers - (ends - length)[first]


def score_pairs(pairs: pl.DataFrame, embeddings: pl.DataFrame) -> pl.DataFrame:
    """Add each pair's cosine `similarity`."""
    vectors = vectors_of(embeddings)
    rows = {image: row for row, image in enumerate(embeddings["image"])}
    first, second = (pairs[side].replace_strict(rows).to_numpy() for side in ("first", "second"))
    chunks = (slice(start, start + _CHUNK) for start in range(0, pairs.height, _CHUNK))
    similarity = [np.einsum("ij,ij->i", vectors[first[c]], vectors[second[c]]) for c in chunks]
    return pairs.with_columns(similarity=np.concatenate(similarity))


def _columns(scored: pl.DataFrame) -> tuple[NDArray, NDArray]:
    return scored["genuine"].to_numpy(), scored["similarity"].to_numpy()


def verification_scores(scored: pl.DataFrame, threshold: float) -> dict[str, float]:
    """Out of 100. A pair counts as genuine above the threshold."""
    genuine, similarity = _columns(scored)
    accepted = similarity > threshold
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        genuine, accepted, average="binary", zero_division=0
    )
    scores = {
        "accuracy": metrics.accuracy_score(genuine, accepted),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "roc_auc": metrics.roc_auc_score(genuine, similarity),
    }
    return {name: 100 * float(score) for name, score in scores.items()}


def best_pair_threshold(scored: pl.DataFrame) -> float:
    """The threshold with the best F1, half-way between the two similarities that it separates."""
    precision, recall, similarities = metrics.precision_recall_curve(*_columns(scored))
    f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-12))[:-1]
    best = int(f1.argmax())
    below = similarities[best - 1] if best else similarities[0] - 1e-3
    return float(np.clip((below + similarities[best]) / 2, -1, 1))
