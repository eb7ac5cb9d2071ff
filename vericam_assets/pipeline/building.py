"""All of VeriCam's definitions, under names that can stand beside a user's own."""

import os
from collections.abc import Sequence

import dagster as dg

from vericam_assets.core.files import absolute
from vericam_assets.pipeline import automation, jobs
from vericam_assets.pipeline.assets.roots import ROOTS, root_of
from vericam_assets.pipeline.assets.split_checks import split_checks
from vericam_assets.pipeline.assets.tracked import ResultStore, asset_of
from vericam_assets.pipeline.assets.watching import watch_definitions
from vericam_assets.pipeline.retraining import retraining_job
from vericam_assets.pipeline.scope import Compute, Home, MlflowStore, Scope


def build_definitions(
    key_prefix: str | Sequence[str] | None = None,
    *,
    home: str | os.PathLike[str] | None = None,
    mlflow_uri: str | None = None,
) -> dg.Definitions:
    """VeriCam's assets, checks, jobs, sensor and schedule, for `dagster.Definitions.merge`.

    `key_prefix` goes before each asset's key, and before every other name. `home` and `mlflow_uri`
    set the resources that otherwise follow VERICAM_HOME and MLFLOW_TRACKING_URI.
    """
    scope = Scope((key_prefix,) if isinstance(key_prefix, str) else tuple(key_prefix or ()))
    steps = {step.name: step for _, chosen in jobs.ASSET_JOBS.values() for step in chosen}
    results = dg.IOManagerDefinition(
        lambda context: ResultStore(scope, context), required_resource_keys=scope.stores
    )
    resources = {
        "home": Home(path=absolute(os.fspath(home)) if home else None),
        "mlflow": MlflowStore(uri=mlflow_uri),
        "compute": Compute(device="auto"),
        "results": results,
        "in_memory": dg.InMemoryIOManager(),
    }
    graph = dg.Definitions(
        assets=[
            *(root_of(scope, group) for group in ROOTS),
            *(asset_of(scope, step) for step in steps.values()),
        ],
        asset_checks=split_checks(scope),
        jobs=[*jobs.adding_jobs(scope), *jobs.asset_jobs(scope)],
        resources={scope.resource(name): each for name, each in resources.items()},
    )
    unattended = dg.Definitions(
        jobs=[retraining_job(scope, graph)],
        sensors=[automation.sensor_of(scope)],
        schedules=[automation.schedule_of(scope)],
    )
    return dg.Definitions.merge(graph, watch_definitions(scope), unattended)
