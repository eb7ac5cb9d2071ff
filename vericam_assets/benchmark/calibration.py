"""Choose a model's thresholds on the validation partition."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.ndimage import uniform_filter1d
from sklearn.metrics import adjusted_rand_score

from vericam_assets.benchmark.embedding_tables import layouts_of, partition
from vericam_assets.benchmark.methods import preset_graph, preset_leiden
from vericam_assets.benchmark.verification import best_pair_threshold, draw_pairs, score_pairs
from vericam_assets.clustering.graph import Labels
from vericam_assets.clustering.naive import naive
from vericam_assets.embedding.settings import Preset

_CANDIDATES = 31
_SMOOTHING = 5
_SWEEP_SCHEMA = {"setting": pl.String, "value": pl.Float64, "ari": pl.Float64}


def calibrate(preset: Preset, embeddings: pl.DataFrame, seed: int) -> tuple[Preset, pl.DataFrame]:
    """The preset with a number for every "calibrate", and the ARI of each value tried."""
    val = partition(embeddings, "val", seed)
    vectors, pairs = layouts_of(val, preset), draw_pairs(val, seed)
    scored = score_pairs(pairs, val.with_columns(embedding=pl.Series(vectors)))
    impostor, genuine = (
        scored.filter(genuine=side)["similarity"].to_numpy() for side in (False, True)
    )
    span = np.clip([np.median(impostor), np.quantile(genuine, 0.75)], 0.01, 0.9999)
    candidates = np.linspace(span.min(), span.max(), _CANDIDATES)

    graph = preset_graph(vectors, preset.clustering)
    methods: dict[str, Callable[[float], Labels]] = {
        "naive": lambda value: naive(vectors, value),
        "resolution": lambda value: preset_leiden(vectors, graph, value, preset.clustering),
    }
    chosen: dict[str, float] = {}
    sweep = []
    if preset.thresholds.pair == "calibrate":
        chosen["pair"] = best_pair_threshold(score_pairs(pairs, val))
    cameras = val["camera"].to_numpy()
    for setting, method in methods.items():
        if getattr(preset.thresholds, setting) == "calibrate":
            ari = [100 * adjusted_rand_score(cameras, method(float(c))) for c in candidates]
            chosen[setting] = float(candidates[_middle_of_best(ari)])
            sweep += [(setting, *point) for point in zip(candidates.tolist(), ari, strict=True)]
    calibrated = replace(preset, thresholds=replace(preset.thresholds, **chosen))
    return calibrated, pl.DataFrame(sweep, schema=_SWEEP_SCHEMA, orient="row")


def _middle_of_best(scores: list[float]) -> int:
    """A lone peak is luck, and the edge of a plateau is a risk."""
    smooth = uniform_filter1d(np.array(scores), _SMOOTHING, mode="nearest")
    best = np.flatnonzero(smooth >= smooth.max() - 1e-6)
    return int(best[len(best) // 2])
