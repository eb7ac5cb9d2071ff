"""Which plate reader or vehicle verifier a command uses."""

from pathlib import Path

from vericam_assets.errors import VeriCamError
from vericam_assets.tracking.registry import checkpoint_of, is_model_uri
from vericam_assets.tracking.store import Store
from vericam_assets.tracking.versions import CHAMPION, find_version, list_versions


def resolve(model: str, kind: str) -> tuple[str, Path]:
    """The name and the checkpoint of a URI or a file."""
    if not is_model_uri(model):
        return Path(model).name, Path(model).expanduser()
    version = find_version(store := Store.current(), model)
    version.require(kind)
    return version.uri, checkpoint_of(store, version)


def obvious_champion(store: Store, kind: str, *, whole: bool = False) -> str | None:
    """A whole training comes before a shortened one, real data before generated, and pretrained
    before from scratch. With `whole`, a shortened one does not count at all.
    """
    ranks = {
        version.name: [version.tags.get(tag, "") for tag in ("shortened", "generated", "start")]
        for version in list_versions(store)
        if version.kind == kind and CHAMPION in version.aliases
        if not (whole and version.tags["shortened"] == "true")
    }
    uris = [f"models:/{name}@{CHAMPION}" for name in ranks if ranks[name] == min(ranks.values())]
    if len(uris) > 1:
        raise VeriCamError(f"Choose a {kind} with --model: {' or '.join(uris)}.")
    return uris[0] if uris else None
