"""The names, partitions and resources of one set of definitions, perhaps among a user's own."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import dagster as dg
from pydantic import Field

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.home import environment
from vericam_assets.plates.splits import ARMS
from vericam_assets.sources.protocols import SCENARIOS
from vericam_assets.vehicles.lineup import BASELINES

_SECOND_DIMENSIONS = {"scenario": SCENARIOS, "reader": ARMS, "rival": BASELINES}
# A code server evaluates sensors and schedules in threads, which share their environment.
_ENVIRONMENT = threading.RLock()
# A whole command keeps its flags.
_COMMAND_OR_FLAG = re.compile(r"`[^`]*`|(?<=\s)vericam .*|(?<=\s)--([a-z][a-z-]*)")


class Compute(dg.ConfigurableResource):
    """Where networks train and embed."""

    device: str = Field("auto", description="auto (a GPU if any), cpu, cuda or cuda:N.")


class Home(dg.ConfigurableResource):
    """The folder that holds all of VeriCam's state."""

    path: str | None = Field(None, description="By default, as VERICAM_HOME says.")


class MlflowStore(dg.ConfigurableResource):
    """Where runs are tracked and models registered."""

    uri: str | None = Field(None, description="By default, as MLFLOW_TRACKING_URI says.")


def in_config_words(message: str) -> str:
    """The Launchpad has `min_images` where a command has --min-images."""

    def setting(found: re.Match[str]) -> str:
        name = found[1] and found[1].replace("-", "_").replace("protocol", "protocols")
        return f"`{name}`" if name else found[0]

    return _COMMAND_OR_FLAG.sub(setting, message)


@dataclass(frozen=True)
class Scope:
    prefix: tuple[str, ...] = ()

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, asset])

    def name(self, name: str, between: str = "_") -> str:
        return between.join([*self.prefix, name])

    def resource(self, name: str) -> str:
        """Even without a prefix, these stay clear of a user's own."""
        return self.name(name) if self.prefix or name == "compute" else f"vericam_{name}"

    @property
    def stores(self) -> set[str]:
        return {self.resource("home"), self.resource("mlflow")}

    @property
    def resources(self) -> set[str]:
        return {*self.stores, self.resource("compute")}

    def device(self, context: Any) -> str:
        return str(getattr(context.resources, self.resource("compute")).device)

    def partitions(self, dimension: str, per: str | None = None) -> dg.PartitionsDefinition:
        first = dg.DynamicPartitionsDefinition(name=self.name(dimension))
        if not per:
            return first
        second = dg.StaticPartitionsDefinition(list(_SECOND_DIMENSIONS[per]))
        return dg.MultiPartitionsDefinition({dimension: first, per: second})

    def job(self, op: dg.OpDefinition, name: str, text: str, **example: Any) -> dg.JobDefinition:
        """A job of one op, whose Launchpad starts with this example."""
        return dg.GraphDefinition(self.name(name), node_defs=[op]).to_job(
            description=text,
            config={"ops": {op.name: {"config": example}}},
            # A step in a process of its own would spend longer on imports than on its work.
            executor_def=dg.in_process_executor,
        )

    @contextmanager
    def entered(self, context: Any) -> Iterator[None]:
        """Work in the resources' home and store. A user's mistake fails with its own sentence."""
        home, store = (getattr(context.resources, self.resource(n)) for n in ("home", "mlflow"))
        try:
            with (
                _ENVIRONMENT if home.path or store.uri else nullcontext(),
                environment(VERICAM_HOME=home.path, MLFLOW_TRACKING_URI=store.uri),
            ):
                yield
        except VeriCamError as error:
            raise dg.Failure(in_config_words(str(error)), allow_retries=False) from None
