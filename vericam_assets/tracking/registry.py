"""The model registry: one version for each distinct model, the first of them the champion."""

import json
import os
import tempfile
from collections.abc import Callable, Mapping
from importlib.metadata import version as installed_version
from pathlib import Path

import mlflow
import polars as pl
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.models.model import ModelInfo

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import digest, file_digest, read_cached, write_cached
from vericam_assets.core.home import home
from vericam_assets.nn.checkpoint_files import CHECKPOINT, Named, read_metadata
from vericam_assets.nn.entrants import Entrant
from vericam_assets.nn.model_kinds import EMBEDDER, READER, VERIFIER
from vericam_assets.tracking.store import Store
from vericam_assets.tracking.versions import CHAMPION, Version, find_version, list_versions

_SEEN = "seen.parquet"
_REQUIREMENTS = (
    "mlflow",
    "numpy",
    "pandas",
    "pi-heif",
    "pillow",
    "safetensors",
    "timm",
    "torch",
    "tqdm",
)
# Each kind's name in its run, its description, and what else it needs.
_PACKAGING = {
    EMBEDDER: ("embedder", "Embeds images by camera.", ()),
    READER: ("reader", "Reads licence plates.", ()),
    VERIFIER: (
        "verifier",
        "Verifies look-alike vehicles.",
        ("matplotlib", "opencv-python-headless", "scipy"),
    ),
}


def register(
    store: Store,
    name: str,
    checkpoint: Path,
    seen: pl.DataFrame,
    data_version: str,
    run_id: str,
    describe: Callable[[], Mapping[str, object]],
) -> Version:
    """Register a model under the run that made it, and under a name from `own_name`.

    `seen` says which images it learnt from. `describe` works out its tags, if it is new.
    """
    kind = read_metadata(checkpoint).get("kind", EMBEDDER)
    same = f"name = '{name}' and tags.data_version = '{data_version}'"
    with store.client(reading=True) as client:
        is_new = not client.search_model_versions(same)
    # That takes a while, so it is done without the store's lock.
    tags = {**describe(), "kind": kind, "data_version": data_version} if is_new else {}
    with store.client() as client:
        if not client.get_registered_model(name).description:
            client.update_registered_model(name, _PACKAGING[kind][1])
        if earlier := client.search_model_versions(same):
            number = int(earlier[0].version)
        else:
            labels = {key: str(value) for key, value in tags.items()}
            model = _package(client, kind, checkpoint, seen, run_id)
            made = client.create_model_version(
                name, model.model_uri, run_id, labels, model_id=model.model_id
            )
            # Without this, MLflow's UI calls the logged model not registered.
            link = json.dumps([{"name": name, "version": (number := int(made.version))}])
            client.set_logged_model_tags(model.model_id, {"mlflow.modelVersions": link})
        if number == 1 and CHAMPION not in client.get_registered_model(name).aliases:
            client.set_registered_model_alias(name, CHAMPION, str(number))
    return find_version(store, f"models:/{name}/{number}")


def _package(
    client: MlflowClient, kind: str, checkpoint: Path, seen: pl.DataFrame, run_id: str
) -> ModelInfo:
    experiment, (name, _, more) = client.get_run(run_id).info.experiment_id, _PACKAGING[kind]
    with mlflow.start_run(run_id, experiment), tempfile.TemporaryDirectory() as scratch:
        seen.write_parquet(table := Path(scratch, _SEEN))
        # The package travels with the model, so that it loads where VeriCam is not installed.
        return mlflow.pyfunc.log_model(
            name=name,
            python_model=str(Path(__file__).with_name("packaged_model.py")),
            artifacts={"checkpoint": str(checkpoint), "seen": str(table)},
            code_paths=[str(Path(__file__).parents[1])],
            pip_requirements=[
                f"{package}=={installed_version(package).partition('+')[0]}"
                for package in _REQUIREMENTS + more
            ],
        )


def fetch(uri: str, kind: str) -> Named:
    version = find_version(store := Store.current(), uri)
    if version.kind != kind:
        raise VeriCamError(f"{version.uri} is a {version.kind}, not a {kind}.")
    return Named(version.uri, _download(store, version, CHECKPOINT))


def obvious_champion(kind: str, *, whole: bool = False) -> str | None:
    """A whole training comes before a shortened one, real data before generated, and pretrained
    before from scratch. With `whole`, a shortened one does not count at all.
    """
    ranks = {
        version.name: [version.tags.get(tag, "") for tag in ("shortened", "generated", "start")]
        for version in list_versions(Store.current())
        if version.kind == kind and CHAMPION in version.aliases
        if not (whole and version.tags["shortened"] == "true")
    }
    uris = [f"models:/{name}@{CHAMPION}" for name in ranks if ranks[name] == min(ranks.values())]
    if len(uris) > 1:
        raise VeriCamError(f"Choose a {kind} with --model: {' or '.join(uris)}.")
    return uris[0] if uris else None


def entrant(store: Store, version: Version) -> Entrant:
    seen = pl.read_parquet(_download(store, version, _SEEN), glob=False)
    return Entrant(version.number, _download(store, version, CHECKPOINT), seen, version.tags)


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
