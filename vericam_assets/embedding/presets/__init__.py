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

SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def preset_path(name: str) -> Path:
    """A shipped preset by name, or any file by path."""
    path = SHIPPED.get(name, Path(name).expanduser())
    if not path.is_file():
        raise VeriCamError(f"No preset {name!r}. Give one of {', '.join(SHIPPED)}, or a TOML file.")
    return path.resolve()


def load_preset(name: str) -> Preset:
    path = preset_path(name)
    try:
        return TypeAdapter(Preset).validate_python(_read(path))
    except ValidationError as error:
        problems = dict(reversed([_explain(dict(problem)) for problem in error.errors()]))
        raise VeriCamError(f"{path}: {'; '.join(reversed(problems.values()))}.") from error


def _read(path: Path) -> dict[str, Any]:
    try:
        own = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise VeriCamError(f"{path} is not valid TOML: {error}.") from error
    if (base := own.pop("base", None)) is None:
        return own
    if not isinstance(base, str) or base not in SHIPPED:
        raise VeriCamError(f"{path}: base must be one of {', '.join(SHIPPED)}, not {base!r}.")
    merged = _read(SHIPPED[base])
    for section, values in own.items():
        merged[section] = merged.get(section, {}) | values if isinstance(values, dict) else values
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
