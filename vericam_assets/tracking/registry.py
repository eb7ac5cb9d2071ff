"""The model registry: one version for each distinct model, the first of them the champion."""

from collections.abc import Mapping
from importlib.metadata import version as installed_version
from pathlib import Path

import mlflow
from mlflow import MlflowClient

from vericam_assets.tracking.store import Store

CHAMPION = "champion"
_REQUIREMENTS = ("mlflow", "numpy", "pillow", "safetensors", "timm", "torch", "tqdm")


def register_model(
    store: Store,
    name: str,
    checkpoint: Path,
    data_version: str,
    run_id: str,
    tags: Mapping[str, str],
) -> int:
    """Register a calibrated checkpoint under the run that made it. Returns its version number."""
    with store.client() as client:
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name, description="Embeds images by camera.")
        same = f"name = '{name}' and tags.data_version = '{data_version}'"
        if earlier := client.search_model_versions(same):
            version = int(earlier[0].version)
        else:
            uri, model_id = _package(client, checkpoint, run_id)
            labels = {**tags, "data_version": data_version}
            created = client.create_model_version(name, uri, run_id, labels, model_id=model_id)
            version = int(created.version)
        if version == 1 and CHAMPION not in client.get_registered_model(name).aliases:
            client.set_registered_model_alias(name, CHAMPION, str(version))
    return version


def _package(client: MlflowClient, checkpoint: Path, run_id: str) -> tuple[str, str]:
    experiment = client.get_run(run_id).info.experiment_id
    with mlflow.start_run(run_id, experiment):
        # The package travels with the model, so that it loads where VeriCam is not installed.
        info = mlflow.pyfunc.log_model(
            name="embedder",
            python_model=str(Path(__file__).with_name("packaged_model.py")),
            artifacts={"checkpoint": str(checkpoint)},
            code_paths=[str(Path(__file__).parents[1])],
            pip_requirements=[
                f"{package}=={installed_version(package).partition('+')[0]}"
                for package in _REQUIREMENTS
            ],
        )
    return info.model_uri, info.model_id
