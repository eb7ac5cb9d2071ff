"""The definitions for folders without labels. They load without torch, so a command starts fast."""

import dagster as dg

from vericam_assets.pipeline.assets.roots import Root
from vericam_assets.pipeline.assets.tracked import ResultStore
from vericam_assets.pipeline.assets.watching import watch_definitions
from vericam_assets.pipeline.jobs import AssetJobs, adding_job, step_definitions
from vericam_assets.pipeline.scope import Compute, Home, MlflowStore, Scope
from vericam_assets.workflow.collections import Collection
from vericam_assets.workflow.discovery import DISCOVERY, JOBS

IMAGES = Root(DISCOVERY, Collection, Collection.source_version)
COLLECTION_JOBS: AssetJobs = {
    name: (f"What `{name}` does in a command.", steps) for name, steps in JOBS.items()
}


def collection_definitions(
    scope: Scope, home: str | None = None, mlflow_uri: str | None = None
) -> dg.Definitions:
    """With the resources, which the studies use too."""
    results = dg.IOManagerDefinition(
        lambda context: ResultStore(scope, context), required_resource_keys=scope.stores
    )
    resources = {
        "home": Home(path=home),
        "mlflow": MlflowStore(uri=mlflow_uri),
        "compute": Compute(device="auto"),
        "results": results,
        "in_memory": dg.InMemoryIOManager(),
    }
    rest = dg.Definitions(
        jobs=[adding_job(scope, "collection", IMAGES, "find cameras", model="built-in")],
        resources={scope.resource(name): each for name, each in resources.items()},
    )
    steps = step_definitions(scope, [IMAGES], COLLECTION_JOBS)
    return dg.Definitions.merge(steps, watch_definitions(scope), rest)
