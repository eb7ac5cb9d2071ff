"""The kinds of model, and the ways in which users name one."""

from vericam_assets.core.files import absolute

# A model of cameras has no `kind` in its checkpoint or its tags.
EMBEDDER, READER, VERIFIER = "model of cameras", "plate reader", "vehicle verifier"
BUILT_IN = "built-in"


def is_model_uri(model: str) -> bool:
    return model.startswith("models:/")


def lasting_model(model: str | None) -> str | None:
    """A name that holds from any working directory, or None for the built-in model."""
    if not model or model == BUILT_IN:
        return None
    return model if is_model_uri(model) else absolute(model)
