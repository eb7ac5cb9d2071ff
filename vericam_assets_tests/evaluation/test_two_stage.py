import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from vericam_assets.clustering.graph import unit_rows
from vericam_assets.datasets.protocols import SCENARIOS
from vericam_assets.embedding.presets import load_preset
from vericam_assets.evaluation.calibration import calibrate
from vericam_assets.evaluation.two_stage import TwoStage
from vericam_assets.files import content_digest
from vericam_assets_tests.support import draw_streets


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_trained_model_joins_a_camera_that_turned(tmp_path, scenario):
    """Streets 0 and 1 are one camera's, which only the embeddings' second halves know."""
    drawn = draw_streets(tmp_path, [3] * 7)
    streets = np.array(list(drawn.values()))
    cameras = np.maximum(streets, 1)
    table = pl.DataFrame(
        {
            "image": list(drawn),
            "content": [content_digest((tmp_path / name).read_bytes()) for name in drawn],
            "embedding": unit_rows(np.hstack([np.eye(512)[streets], np.eye(512)[cameras]])),
        }
    )
    labelled = table.with_columns(camera=streets.astype(str), split=pl.lit("val"))
    preset, _ = calibrate(load_preset("default"), labelled, 0)
    groups, confidence = TwoStage(tmp_path, scenario, "cpu").cluster(table, preset)
    assert adjusted_rand_score(cameras, groups) == 1
    assert confidence.min() > 0.4
