"""One MLflow run for each result of a stage."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vericam_assets.core.files import digest
from vericam_assets.tracking.logged import Logged
from vericam_assets.tracking.store import TRAINING_VIEW, Store

if TYPE_CHECKING:
    from mlflow import MlflowClient


@dataclass(frozen=True)
class RunLink:
    id: str
    url: str


@dataclass(frozen=True)
class StageRun:
    experiment: str
    name: str
    # Equal for equal inputs, settings and output, so that a repeat finds its earlier run.
    identity: str
    params: Mapping[str, Any]
    metrics: Mapping[str, float]
    tags: Mapping[str, str]
    description: str
    curves: Mapping[str, Sequence[float]] = field(default_factory=dict)
    # By their path among the run's artifacts.
    files: Mapping[str, Path] = field(default_factory=dict)


def log_stage(store: Store, stage: StageRun) -> RunLink:
    key, logged = digest(stage.experiment, stage.identity), Logged(store)
    if known := logged.read().get(key):
        return _link(store, *known)
    from mlflow.entities import Param

    with store.client() as client, logged.writing() as runs:
        experiment = _experiment_id(client, store, stage.experiment)
        same = f"tags.identity = '{stage.identity}' and attributes.status = 'FINISHED'"
        if earlier := client.search_runs([experiment], same, max_results=1):
            run_id = earlier[0].info.run_id
        else:
            with _new_run(client, experiment, stage) as run_id:
                params = [Param(name, str(value)) for name, value in _flatten(stage.params)]
                client.log_batch(run_id, list(_metrics(stage)), params)
                for name, file in stage.files.items():
                    client.log_artifact(run_id, str(file), os.path.dirname(name) or None)
        runs[key] = [experiment, run_id]
    return _link(store, experiment, run_id)


def log_progress(
    store: Store, name: str, params: Mapping[str, str], step: int, metrics: Mapping[str, float]
) -> RunLink:
    """Add a step to the curves of the run with these parameters, unless it has that step."""
    from mlflow.entities import Metric, Param

    with store.client() as client, Logged(store).writing():
        experiment, identity = _experiment_id(client, store, name), digest(params)
        found = client.search_runs([experiment], f"tags.identity = '{identity}'", max_results=1)
        run = (
            found[0]
            if found
            else client.create_run(
                experiment, tags={"identity": identity}, run_name=f"from revision {step}"
            )
        )
        if run.data.tags.get("revision") != str(step):
            now = int(time.time() * 1000)
            client.log_batch(
                run.info.run_id,
                [Metric(key, float(value), now, step) for key, value in metrics.items()],
                [Param(key, value) for key, value in params.items()],
            )
            client.set_terminated(run.info.run_id)
            client.set_tag(run.info.run_id, "revision", step)
    return _link(store, experiment, run.info.run_id)


def _link(store: Store, experiment: str, run_id: str) -> RunLink:
    return RunLink(run_id, f"{store.ui}/#/experiments/{experiment}/runs/{run_id}{TRAINING_VIEW}")


@contextmanager
def _new_run(client: "MlflowClient", experiment: str, stage: StageRun) -> Iterator[str]:
    tags = {**stage.tags, "identity": stage.identity, "mlflow.note.content": stage.description}
    run_id = client.create_run(experiment, tags=tags, run_name=stage.name).info.run_id
    status = "FAILED"
    try:
        yield run_id
        status = "FINISHED"
    finally:
        client.set_terminated(run_id, status)


def _experiment_id(client: "MlflowClient", store: Store, name: str) -> str:
    found = client.get_experiment_by_name(name)
    if found is None:
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return client.create_experiment(name, store.artifacts, kind)
    if found.lifecycle_stage == "deleted":
        # MLflow keeps a deleted experiment's name reserved.
        client.restore_experiment(found.experiment_id)
    return str(found.experiment_id)


def _flatten(params: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in params.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _metrics(stage: StageRun) -> Iterator[Any]:
    from mlflow.entities import Metric

    now = int(time.time() * 1000)
    for name, value in stage.metrics.items():
        yield Metric(name.replace("+", "_"), value, now, 0)
    steps = stage.curves.get("step")
    for name, values in stage.curves.items():
        if name != "step":
            for index, value in enumerate(values):
                yield Metric(name, value, now, int(steps[index]) if steps else index)
