"""A step is a plain function that keeps its result. An asset runs one, and so can Python."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import digest
from vericam_assets.nn.choices import chosen_precision
from vericam_assets.parameters import METHOD
from vericam_assets.workflow.collections import Collection
from vericam_assets.workflow.partition_settings import split_key
from vericam_assets.workflow.results import Build, Result, build_once, current_result, note_skip

# These load torch, which the steps of a collection mostly do without.
if TYPE_CHECKING:
    from vericam_assets.workflow.experiments import Experiment
    from vericam_assets.workflow.pair_sets import PairSet


@dataclass(frozen=True)
class Group:
    name: str
    # The observable asset that stands for the user's files, and the dimension that partitions it.
    root: str
    dimension: str
    # Whether its results depend on the parameters of the method that finds cameras.
    by_method: bool = False


@dataclass(frozen=True)
class Step:
    """Its function takes a `stage`, perhaps `options`, and other steps' results by their names."""

    function: Callable[..., Result]
    group: Group
    # Raise this whenever the step would write something else from the same inputs.
    version: str
    # A second dimension of its partitions, and the steps that it follows without taking them.
    per: str | None = None
    after: tuple[str, ...] = ()
    # Whether it runs a network, and so depends on VERICAM_CPU_PRECISION.
    network: bool = False

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def inputs(self) -> list[str]:
        names = inspect.signature(self.function).parameters
        return [name for name in names if name not in ("stage", "options")]

    @property
    def options(self) -> type[BaseModel] | None:
        return self.function.__annotations__.get("options")

    @property
    def defaults(self) -> dict[str, Any]:
        fields = self.options.model_fields if self.options else {}
        return {
            key: "/path/to/" if its.is_required() else its.default for key, its in fields.items()
        }


def step(group: Group, version: str = "1", **more: Any) -> Callable[[Callable[..., Result]], Step]:
    return lambda function: Step(function, group, version, **more)


class Stage:
    """One run of one step."""

    def __init__(self, step: Step, partition: str, device: str) -> None:
        self.step, self.partition, self.device = step, partition, device
        self.key, scenario = split_key(partition)
        self.scenario = scenario or ""
        self.inputs: list[Result] = []
        # For Dagster to show beside the result.
        self.notes: dict[str, Any] = {}

    def run(self, options: Mapping[str, Any], inputs: Mapping[str, Any]) -> Result:
        """A step that follows a skipped one is skipped too."""
        self.inputs = [
            inputs[name] for name in self.step.inputs if isinstance(inputs[name], Result)
        ]
        if reason := next(filter(None, (each.skipped for each in self.inputs)), None):
            return self.skip(reason)
        given = {"options": self.step.options(**options)} if self.step.options else {}
        return self.step.function(self, **given, **inputs)

    @cached_property
    def experiment(self) -> "Experiment":
        from vericam_assets.workflow.experiments import Experiment

        return Experiment.load(self.key)

    @cached_property
    def collection(self) -> Collection:
        return Collection.load(self.key)

    @cached_property
    def pair_set(self) -> "PairSet":
        from vericam_assets.workflow.pair_sets import PairSet

        return PairSet.load(self.key)

    @cached_property
    def earlier(self) -> Result | None:
        """The result that this one is to replace."""
        with suppress(VeriCamError):
            return current_result(self.step.name, self.partition)
        return None

    @property
    def provenance(self) -> list[tuple[str, str, str]]:
        return [(result.name, result.version, result.mlflow_run) for result in self.inputs]

    def keep(
        self,
        build: Build,
        settings: Mapping[str, Any] | None = None,
        *,
        content: object = None,
        alone: bool = False,
    ) -> Result:
        """Build the step's folder, unless these settings and inputs have built it before.

        `content`, if given, says what the result depends on, in place of the inputs' versions. One
        that stands `alone` owes nothing to the method's parameters or to the precision.
        """
        step, lineage = self.step, _common_lineage(self.inputs)
        settings = {
            **(settings or {}),
            **(chosen_precision() if step.network and not alone else {}),
        }
        depends = [result.version for result in self.inputs] if content is None else content
        method = [METHOD.digest] if step.group.by_method and not alone else []
        location = f"assets/{step.name}/{digest(step.version, settings, depends, *method)}"
        manifest, self.notes["reused"] = build_once(location, settings, build)
        name, version = "/".join(filter(None, [self.scenario, step.name])), manifest["version"]
        return Result(name, location, version, manifest["metrics"], lineage | {name: version})

    def skip(self, reason: str) -> Result:
        """A result that says why there is nothing to make. Dagster's own skip would hold back
        whatever else follows, and leave an earlier result looking current.
        """
        return self.keep(lambda folder: note_skip(folder, reason), {"skipped": reason}, content="")


def _common_lineage(inputs: Iterable[Result]) -> dict[str, str]:
    """Refuse to mix generations, such as a new split with a checkpoint trained on the old one."""
    lineage: dict[str, str] = {}
    first: dict[str, str] = {}
    for result in inputs:
        for name, version in result.lineage.items():
            first.setdefault(name, result.name)
            if lineage.setdefault(name, version) != version:
                raise VeriCamError(
                    f"{first[name]} and {result.name} rest on different versions of {name}. "
                    f"Materialise what follows {name} again."
                )
    return lineage
