"""The model registry: one version for each distinct model, the first of them the champion."""

import tempfile
from collections.abc import Mapping
from importlib.metadata import version as installed_version
from pathlib import Path

import mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from vericam_assets.embedding.checkpoints import read_card
from vericam_assets.errors import VeriCamError
from vericam_assets.files import content_digest
from vericam_assets.home import home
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


def is_model_uri(model: str) -> bool:
    return model.startswith("models:/")


def model_file(model: str) -> Path:
    """The checkpoint that a path or a registry URI names. None of a model's code is fetched."""
    path = _download(model) if is_model_uri(model) else Path(model).expanduser()
    read_card(path)
    return path


def _download(uri: str) -> Path:
    store, folder = Store.current(), home() / "cache" / "models"
    folder.mkdir(parents=True, exist_ok=True)
    with store.client(), tempfile.TemporaryDirectory(dir=folder) as scratch:
        try:
            source = f"{uri.rstrip('/')}/artifacts/checkpoint.safetensors"
            file = Path(mlflow.artifacts.download_artifacts(source, dst_path=scratch))
        except (MlflowException, OSError) as error:
            raise VeriCamError(
                f"Cannot get {uri} from {store.public_uri}: {error}. A URI looks like "
                "models:/NAME@champion or models:/NAME/1."
            ) from error
        return file.replace(folder / f"{content_digest(file.read_bytes())}.safetensors")
