"""Find the model that a user names. MLflow, which loads slowly, is asked only of a URI."""

from pathlib import Path

from vericam_assets.nn.checkpoint_files import Named, read_metadata
from vericam_assets.nn.model_kinds import is_model_uri


def resolve(model: str, kind: str) -> Named:
    """What a path or a registry URI names at this moment. None of a model's code is fetched."""
    if is_model_uri(model):
        from vericam_assets.tracking.registry import fetch

        return fetch(model, kind)
    read_metadata(path := Path(model).expanduser(), kind)
    return Named(path.name, path)
