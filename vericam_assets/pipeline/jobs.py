"""Jobs: adding a partition, and the parts of the graph that share a partitioning."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dagster as dg
from pydantic import create_model

from vericam_assets.pipeline.assets.roots import Root, root_of
from vericam_assets.pipeline.assets.tracked import asset_of
from vericam_assets.pipeline.scope import Scope
from vericam_assets.workflow.steps import Step

# By name: a job's description and its steps.
AssetJobs = Mapping[str, tuple[str, list[Step]]]


def step_definitions(scope: Scope, roots: Sequence[Root], jobs: AssetJobs) -> dg.Definitions:
    steps = {step.name: step for _, chosen in jobs.values() for step in chosen}
    return dg.Definitions(
        assets=[
            *(root_of(scope, root) for root in roots),
            *(asset_of(scope, step) for step in steps.values()),
        ],
        jobs=[_asset_job(scope, name, *job) for name, job in jobs.items()],
    )


def _asset_job(scope: Scope, name: str, text: str, steps: Sequence[Step]) -> Any:
    # The Launchpad hides an option that has no value, so each starts as null.
    shown = {scope.name(s.name, "__"): {"config": s.defaults} for s in steps if s.options}
    return dg.define_asset_job(
        scope.name(name),
        [scope.key(step.name) for step in steps],
        config={"ops": shown} if shown else None,
        description=text,
        executor_def=dg.in_process_executor,
    )


def adding_job(
    scope: Scope,
    name: str,
    root: Root,
    aim: str,
    more_roots: Callable[[Any], list[Root]] = lambda _: [],
    **example: Any,
) -> dg.JobDefinition:
    fields: Any = {key: (its.annotation, its) for key, its in root.kind.__pydantic_fields__.items()}

    @dg.op(
        name=scope.name(f"register_{name}"),
        config_schema=create_model(name, __base__=dg.Config, **fields).to_fields_dict(),
        required_resource_keys=scope.stores,
    )
    def register(context: dg.OpExecutionContext) -> None:
        """Check the settings and the files, and add them as a partition."""
        with scope.entered(context):
            added = root.kind(**context.op_config).register()
            seen = [each.observed(scope, added) for each in (root, *more_roots(added))]
        context.instance.add_dynamic_partitions(scope.name(root.group.dimension), [added.key])
        for observation in seen:
            context.log_event(observation)
        context.log.info(f"Added the partition {added.key}. Its assets can be materialised now.")

    text = f"Start here to {aim}: name your files in the Launchpad."
    return scope.job(register, f"add_{name}", text, dataset="/path/to/dataset", **example)
