"""Settings in TOML: shipped files by name, and users' own, which may build on one of those."""

import difflib
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any, Generic, TypeVar, get_type_hints

from pydantic import TypeAdapter, ValidationError

from vericam_assets.core.errors import VeriCamError
from vericam_assets.sources.cells import read_text

P = TypeVar("P")


class PresetFiles(Generic[P]):
    def __init__(self, kind: type[P], noun: str, folder: Path) -> None:
        self._kind, self._noun = kind, noun
        files = sorted(folder.glob("*.toml"), key=lambda path: path.stem)
        self.shipped = {path.stem: path for path in files}

    def path(self, name: str) -> Path:
        """A shipped preset by name, or any file by path."""
        path = self.shipped.get(name, Path(name).expanduser())
        if not path.is_file():
            raise VeriCamError(
                f"No {self._noun} {name!r}. Give one of {', '.join(self.shipped)}, or a TOML file."
            )
        return path.resolve()

    def lasting_name(self, name: str) -> str:
        """One that holds from any working directory."""
        return name if name in self.shipped else str(self.path(name))

    def load(self, name: str) -> P:
        path = self.path(name)
        try:
            return TypeAdapter(self._kind).validate_python(self._read(path))
        except ValidationError as error:
            problems = dict(reversed([self._explain(dict(each)) for each in error.errors()]))
            raise VeriCamError(f"{path}: {'; '.join(reversed(problems.values()))}.") from error

    def _read(self, path: Path) -> dict[str, Any]:
        """The file's settings over those of its base."""
        own = read_toml(path)
        if (base := own.pop("base", None)) is None:
            return own
        if not isinstance(base, str) or base not in self.shipped:
            raise VeriCamError(
                f"{path}: base must be one of {', '.join(self.shipped)}, not {base!r}."
            )
        merged = self._read(self.shipped[base])
        for section, values in own.items():
            inherited = merged.get(section, {})
            if isinstance(values, dict) and "backbone" in values:
                # These describe the base's backbone, and would silently reshape another.
                inherited.pop("options", None)
                inherited.pop("layers", None)
            merged[section] = inherited | values if isinstance(values, dict) else values
        return merged

    def _explain(self, problem: dict[str, Any]) -> tuple[str, str]:
        setting = ".".join(str(part) for part in problem["loc"][:2])
        if problem["type"] != "unexpected_keyword_argument":
            said = problem["msg"].removeprefix("Value error, ")
            return setting, f"{setting}: {said}" if setting else said
        sections = get_type_hints(self._kind)
        names = [section.name for section in fields(self._kind)]  # type: ignore[arg-type]
        known = names + [f"{name}.{item.name}" for name in names for item in fields(sections[name])]
        guess = difflib.get_close_matches(setting, known, n=1)
        hint = f" (did you mean {guess[0]}?)" if guess else ""
        return setting, f"unknown setting {setting}{hint}"


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise VeriCamError(f"{path} is not valid TOML: {error}.") from error
