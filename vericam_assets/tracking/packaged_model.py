"""The registered model, which MLflow stores as this source file and not as a pickle."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from vericam_assets.datasets.frames import Frame
from vericam_assets.embedding.checkpoints import load_checkpoint
from vericam_assets.embedding.devices import choose_device
from vericam_assets.embedding.inference import Feeder
from vericam_assets.files import content_digest, read_bytes


class CameraEmbedder(PythonModel):
    """`predict` maps image paths, in a list or a one-column data frame, to one unit vector each."""

    def load_context(self, context: PythonModelContext) -> None:
        embedder, card = load_checkpoint(Path(context.artifacts["checkpoint"]))
        self.thresholds = asdict(card.preset.thresholds)
        self.layout_dimensions = card.preset.layout_dimensions
        self._feeder = Feeder(embedder.to(choose_device("auto")))

    def predict(
        self, context: PythonModelContext, model_input: list[str], params: Any = None
    ) -> np.ndarray:
        paths = [Path(path) for path in model_input]
        return self._feeder.embed([Frame(path, content_digest(read_bytes(path))) for path in paths])


set_model(CameraEmbedder())
