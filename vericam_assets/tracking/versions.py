"""The registry's versions and aliases. Nothing here loads a network."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion, RegisteredModel

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.core.files import digest
from vericam_assets.core.home import home
from vericam_assets.nn.model_kinds import EMBEDDER
from vericam_assets.tracking.store import Store

CHAMPION, CHALLENGER = "champion", "challenger"
# The tag that says how a version's last evaluation against a champion ended.
VERDICT = "contest.verdict"
# A registered model's tag: the champions before the present one, as a JSON list.
_FORMER = "former_champions"
_REMEMBERED = 100
# On a registered model and on its versions: the folder that it learnt from.
_DATASET = "dataset"
_URI = re.compile(r"models:/(?P<name>[^/@]+)(?:@(?P<alias>[^/]+)|/(?P<version>\d+|latest))/?")


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    aliases: list[str]
    created: str
    run: str
    # Where its files are. Unlike its number, this is never used again.
    source: str
    tags: Mapping[str, str]

    @property
    def kind(self) -> str:
        return self.tags.get("kind", EMBEDDER)

    @property
    def uri(self) -> str:
        return f"models:/{self.name}/{self.number}"


def _version(found: ModelVersion, model: RegisteredModel) -> Version:
    number = int(found.version)
    aliases = sorted(alias for alias, held in model.aliases.items() if int(held) == number)
    created = datetime.fromtimestamp(found.creation_timestamp // 1000, UTC).isoformat()
    return Version(
        found.name, number, aliases, created, found.run_id or "", found.source or "", found.tags
    )


def find_version(store: Store, uri: str) -> Version:
    """The version that a URI names at this moment."""
    try:
        if not (parts := _URI.fullmatch(uri)):
            raise VeriCamError("A URI looks like models:/NAME@champion or models:/NAME/1.")
        with store.client(reading=True) as client:
            model = client.get_registered_model(parts["name"])
            if parts["alias"]:
                found = client.get_model_version_by_alias(model.name, parts["alias"])
            elif parts["version"] == "latest" and model.latest_versions:
                found = max(model.latest_versions, key=lambda version: int(version.version))
            else:
                found = client.get_model_version(model.name, parts["version"])
    except VeriCamError as error:
        raise VeriCamError(f"Cannot get {uri}: {error}") from error
    return _version(found, model)


def list_versions(store: Store, name: str | None = None) -> list[Version]:
    """Those that VeriCam registered, of one model or of all."""
    with store.client(reading=True) as client:
        found = client.search_model_versions("name LIKE 'vericam-%'")
        names = {version.name for version in found}
        if name is not None and name not in names:
            known = f"It has {some(sorted(names))}." if names else "`vericam run` adds one."
            raise VeriCamError(f"The registry has no model {name}. {known}")
        models = {each: client.get_registered_model(each) for each in ({name} if name else names)}
    versions = [_version(each, models[each.name]) for each in found if each.name in models]
    return sorted(versions, key=lambda version: (version.name, version.number))


def champion_of(store: Store, name: str) -> Version | None:
    return next((v for v in list_versions(store, name) if CHAMPION in v.aliases), None)


def crown(store: Store, version: Version, instead_of: Version | None) -> None:
    with store.client() as client:
        model = client.get_registered_model(version.name)
        reigning = int(model.aliases.get(CHAMPION, 0))
        if reigning != (instead_of.number if instead_of else 0):
            raise VeriCamError(f"The champion of {version.name} has just changed. Try again.")
        _set_champion(client, model, version.number, [*_former(model), reigning])


def roll_back(store: Store, name: str) -> tuple[int, int]:
    """Go back to the champion before. Returns the number of the deposed one, and of that one."""
    existing = {version.number for version in list_versions(store, name)}
    with store.client() as client:
        model = client.get_registered_model(name)
        reigning = int(model.aliases.get(CHAMPION, 0))
        former = [number for number in _former(model) if number in existing - {reigning}]
        if not former:
            raise VeriCamError(f"{name} has no earlier champion to go back to.")
        _set_champion(client, model, former[-1], former)
        if reigning:
            client.set_model_version_tag(name, str(reigning), VERDICT, "rolled back")
    return reigning, former[-1]


def _former(model: RegisteredModel) -> list[int]:
    return list(json.loads(model.tags.get(_FORMER, "[]")))


def _set_champion(
    client: MlflowClient, model: RegisteredModel, number: int, former: list[int]
) -> None:
    # Readers of the list skip the present champion, so a stop between these calls loses nothing.
    client.set_registered_model_tag(model.name, _FORMER, json.dumps(former[-_REMEMBERED:]))
    client.set_registered_model_alias(model.name, CHAMPION, str(number))
    if int(model.aliases.get(CHALLENGER, 0)) == number:
        client.delete_registered_model_alias(model.name, CHALLENGER)


def own_name(store: Store, name: str, dataset: Path) -> str:
    """Reserve `name` for this dataset's model, or else a longer one if it is another dataset's."""
    with store.client() as client:
        for candidate in (name, f"{name}-{digest(str(dataset))[:6]}"):
            if not (found := client.search_registered_models(f"name = '{candidate}'")):
                client.create_registered_model(candidate, {_DATASET: str(dataset)})
            if not found or _is_of(client, found[0], dataset):
                break
    return candidate


def _is_of(client: MlflowClient, model: RegisteredModel, dataset: Path) -> bool:
    if not (owner := model.tags.get(_DATASET)):
        # Version 0.1.0 tagged only the versions, of which the first chose the name.
        versions = client.search_model_versions(f"name = '{model.name}'")
        first = min(versions, key=lambda version: int(version.version), default=None)
        owner = first.tags.get(_DATASET) if first else None
    if owner and dataset.is_relative_to(home()):
        # The generated datasets move with the home.
        return Path(owner).match(str(dataset.relative_to(home())))
    return owner in (None, str(dataset))
