"""The registered plate reader, which MLflow stores as this source file and not as a pickle."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from vericam_assets.embedding.devices import choose_device
from vericam_assets.ocr.checkpoints import load_reader
from vericam_assets.ocr.reading import load_crop, read_plates


class PlateReader(PythonModel):
    """`predict` maps the paths of crops to a `text` and a `confidence` each."""

    def load_context(self, context: PythonModelContext) -> None:
        reader, _ = load_reader(Path(context.artifacts["checkpoint"]))
        self._reader = reader.to(choose_device("auto"))

    def predict(
        self, context: PythonModelContext, model_input: list[str], params: Any = None
    ) -> pd.DataFrame:
        found = read_plates(self._reader, [load_crop(Path(path)) for path in model_input])
        return pd.DataFrame(found, columns=["text", "confidence"])


set_model(PlateReader())
