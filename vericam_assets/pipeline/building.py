"""All of VeriCam's definitions, under names that can stand beside a user's own."""

import os
from collections.abc import Sequence

import dagster as dg

from vericam_assets.core.files import absolute
from vericam_assets.pipeline import automation
from vericam_assets.pipeline.collections import collection_definitions
from vericam_assets.pipeline.retraining import retraining_job
from vericam_assets.pipeline.scope import Scope
from vericam_assets.pipeline.studies import study_definitions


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
    folder = absolute(os.fspath(home)) if home else None
    graph = dg.Definitions.merge(
        collection_definitions(scope, folder, mlflow_uri), study_definitions(scope)
    )
    unattended = dg.Definitions(
        jobs=[retraining_job(scope, graph)],
        sensors=[automation.sensor_of(scope)],
        schedules=[automation.schedule_of(scope)],
    )
    return dg.Definitions.merge(graph, unattended)
