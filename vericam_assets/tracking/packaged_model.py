"""A registered model, which MLflow stores as this source file and not as a pickle.

A process may have imported a later VeriCam than the copy that travels with the model. So this file
uses nothing but `vericam_assets.serving`, which does not move.
"""

from typing import Any

import numpy as np
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from vericam_assets.serving import load


class VeriCamModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        self._predict, attributes = load(context.artifacts["checkpoint"])
        vars(self).update(attributes)

    # Under this hint alone, MLflow hands over input of any type without a warning.
    def predict(
        self, context: PythonModelContext, model_input: np.ndarray, params: Any = None
    ) -> Any:
        return self._predict(model_input)


set_model(VeriCamModel())
