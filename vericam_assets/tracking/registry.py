"""The model registry: one version for each distinct model, the first of them the champion."""

import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version as installed_version
from pathlib import Path

import mlflow
import polars as pl
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from vericam_assets.embedding.checkpoints import read_card
from vericam_assets.errors import VeriCamError
from vericam_assets.files import digest, file_digest, read_cached, write_cached
from vericam_assets.home import home
from vericam_assets.ledger.models import Named
from vericam_assets.tracking.store import Store
from vericam_assets.tracking.versions import CHAMPION, EMBEDDER, Version, find_version

_CHECKPOINT, _SEEN = "checkpoint.safetensors", "seen.parquet"
_REQUIREMENTS = ("mlflow", "numpy", "pi-heif", "pillow", "safetensors", "timm", "torch", "tqdm")


@dataclass(frozen=True)
class Packaging:
    name: str
    # The file beside this one that loads the model.
    source: str
    description: str
    more_requirements: tuple[str, ...] = ()


CAMERA_PACKAGING = Packaging("embedder", "packaged_model.py", "Embeds images by camera.")


def register(
    store: Store,
    name: str,
    packaging: Packaging,
    checkpoint: Path,
    seen: pl.DataFrame,
    data_version: str,
    run_id: str,
    describe: Callable[[], Mapping[str, str]],
) -> int:
    """Register a model under the run that made it. Returns its version number.

    `name` comes from `own_name`. `seen` says which images it learnt from. `describe`
    works out its tags, if it is new.
    """
    same = f"name = '{name}' and tags.data_version = '{data_version}'"
    with store.client(reading=True) as client:
        is_new = not client.search_model_versions(same)
    # That takes a while, so it is done without the store's lock.
    tags = describe() if is_new else {}
    with store.client() as client:
        if not client.get_registered_model(name).description:
            client.update_registered_model(name, packaging.description)
        if earlier := client.search_model_versions(same):
            version = int(earlier[0].version)
        else:
            uri, model_id = _package(client, packaging, checkpoint, seen, run_id)
            labels = {**tags, "data_version": data_version}
            created = client.create_model_version(name, uri, run_id, labels, model_id=model_id)
            version = int(created.version)
        if version == 1 and CHAMPION not in client.get_registered_model(name).aliases:
            client.set_registered_model_alias(name, CHAMPION, str(version))
    return version


def _package(
    client: MlflowClient, packaging: Packaging, checkpoint: Path, seen: pl.DataFrame, run_id: str
) -> tuple[str, str]:
    experiment = client.get_run(run_id).info.experiment_id
    with mlflow.start_run(run_id, experiment), tempfile.TemporaryDirectory() as scratch:
        seen.write_parquet(table := Path(scratch, _SEEN))
        # The package travels with the model, so that it loads where VeriCam is not installed.
        info = mlflow.pyfunc.log_model(
            name=packaging.name,
            python_model=str(Path(__file__).with_name(packaging.source)),
            artifacts={"checkpoint": str(checkpoint), "seen": str(table)},
            code_paths=[str(Path(__file__).parents[1])],
            pip_requirements=[
                f"{package}=={installed_version(package).partition('+')[0]}"
                for package in _REQUIREMENTS + packaging.more_requirements
            ],
        )
    return info.model_uri, info.model_id


def is_model_uri(model: str) -> bool:
    return model.startswith("models:/")


def resolve_model(model: str) -> Named:
    """What a path or a registry URI names at this moment. None of a model's code is fetched."""
    if is_model_uri(model):
        version = find_version(store := Store.current(), model)
        version.require(EMBEDDER)
        named = Named(version.uri, checkpoint_of(store, version))
    else:
        named = Named(Path(model).name, Path(model).expanduser())
    read_card(named.checkpoint)
    return named


def checkpoint_of(store: Store, version: Version) -> Path:
    return _download(store, version, _CHECKPOINT)


def images_seen_by(store: Store, version: Version) -> pl.DataFrame:
    return pl.read_parquet(_download(store, version, _SEEN), glob=False)


def _download(store: Store, version: Version, name: str) -> Path:
    folder = home() / "cache" / "models" / digest(store.public_uri, version.uri, version.source)
    folder.mkdir(parents=True, exist_ok=True)
    noted = folder / f"{name}.digest"
    if not ((folder / name).exists() and read_cached(noted) == file_digest(folder / name).encode()):
        with store.client(), tempfile.TemporaryDirectory(dir=folder) as scratch:
            try:
                source = f"{version.uri}/artifacts/{name}"
                file = mlflow.artifacts.download_artifacts(source, dst_path=scratch)
            except (MlflowException, OSError) as error:
                raise VeriCamError(f"Cannot get {name} of {version.uri}: {error}.") from error
            write_cached(noted, file_digest(Path(file)).encode())
            Path(file).replace(folder / name)
    # `vericam gc` spares what was used lately.
    for each in (noted, folder / name):
        os.utime(each)
    return folder / name
