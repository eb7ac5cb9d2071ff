"""Settings of a run that do not define an experiment."""

import dagster as dg
from pydantic import Field


class Compute(dg.ConfigurableResource):
    """Where networks train and embed."""

    device: str = Field(default="auto", description="auto (a GPU if any), cpu, cuda or cuda:N.")
