"""A registered model, which MLflow stores as this source file and not as a pickle.

A process may have imported a later VeriCam than the copy that travels with the model. So this file
uses nothing but `vericam_assets.serving`, which does not move.
"""

from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from vericam_assets.serving import load


class VeriCamModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        self._predict, attributes = load(context.artifacts["checkpoint"])
        vars(self).update(attributes)

    # With a type hint on its input, MLflow would refuse all other types.
    def predict(self, context, model_input, params=None) -> Any:  # type: ignore[no-untyped-def]  # noqa: ANN001
        return self._predict(model_input)


set_model(VeriCamModel())
