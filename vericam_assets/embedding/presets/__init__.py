"""Preset files: the shipped ones beside this module, and users' own."""

import difflib
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from vericam_assets.datasets.tables import read_text
from vericam_assets.embedding.settings import Preset
from vericam_assets.errors import VeriCamError

SHIPPED = {
    path.stem: path
    for path in sorted(Path(__file__).parent.glob("*.toml"), key=lambda path: path.stem)
}


def preset_path(name: str) -> Path:
    """A shipped preset by name, or any file by path."""
    path = SHIPPED.get(name, Path(name).expanduser())
    if not path.is_file():
        raise VeriCamError(f"No preset {name!r}. Give one of {', '.join(SHIPPED)}, or a TOML file.")
    return path.resolve()


def load_preset(name: str) -> Preset:
    path = preset_path(name)
    written = _read(path)
    try:
        preset = TypeAdapter(Preset).validate_python(written)
    except ValidationError as error:
        problems = dict(reversed([_explain(dict(problem)) for problem in error.errors()]))
        raise VeriCamError(f"{path}: {'; '.join(reversed(problems.values()))}.") from error
    kind = preset.network.kind
    unused = "discriminant" if kind == "pooled" else "triplet"
    if unused in _read_own(path):
        raise VeriCamError(f"{path}: [{unused}] has no effect on a {kind} network. Remove it.")
    return preset


def _read_own(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise VeriCamError(f"{path} is not valid TOML: {error}.") from error


def _read(path: Path) -> dict[str, Any]:
    """The file's settings over those of its base."""
    own = _read_own(path)
    if (base := own.pop("base", None)) is None:
        return own
    if not isinstance(base, str) or base not in SHIPPED:
        raise VeriCamError(f"{path}: base must be one of {', '.join(SHIPPED)}, not {base!r}.")
    merged = _read(SHIPPED[base])
    for section, values in own.items():
        inherited = merged.get(section, {})
        if isinstance(values, dict) and "backbone" in values:
            # These describe the base's backbone, and would silently reshape another.
            inherited.pop("options", None)
            inherited.pop("layers", None)
        merged[section] = inherited | values if isinstance(values, dict) else values
    return merged


def _explain(problem: dict[str, Any]) -> tuple[str, str]:
    place = [str(part) for part in problem["loc"][:2]]
    setting = ".".join(place)
    if problem["type"] != "unexpected_keyword_argument":
        return setting, f"{setting}: {problem['msg'].removeprefix('Value error, ')}"
    sections = get_type_hints(Preset)
    names = [section.name for section in fields(Preset)]
    known = names + [f"{name}.{item.name}" for name in names for item in fields(sections[name])]
    guess = difflib.get_close_matches(setting, known, n=1)
    return setting, f"unknown setting {setting}" + (f" (did you mean {guess[0]}?)" if guess else "")
