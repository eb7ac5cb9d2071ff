"""The registered vehicle verifier, which MLflow stores as this source file and not as a pickle."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from vericam_assets.embedding.devices import choose_device
from vericam_assets.vehicles.checkpoints import load_verifier
from vericam_assets.vehicles.comparing import compare_photos
from vericam_assets.vehicles.photos import Photo


class VehicleVerifier(PythonModel):
    """`predict` maps a table of the paths `a` and `b` to a `verdict`, `score` and `reason` each."""

    def load_context(self, context: PythonModelContext) -> None:
        network, self._card = load_verifier(Path(context.artifacts["checkpoint"]))
        self._network = network.to(choose_device("auto"))

    def predict(
        self, context: PythonModelContext, model_input: pd.DataFrame, params: Any = None
    ) -> pd.DataFrame:
        rows = []
        for paths in zip(model_input["a"], model_input["b"], strict=True):
            found = compare_photos(
                [Photo.load(Path(each)) for each in paths], self._network, self._card, ""
            )
            rows.append((found.verdict, found.score, found.reason))
        return pd.DataFrame(rows, columns=["verdict", "score", "reason"])


set_model(VehicleVerifier())
