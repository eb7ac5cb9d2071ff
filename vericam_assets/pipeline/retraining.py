"""Train a watched dataset's model again, and let it challenge the champion."""

import os
from functools import partial

import dagster as dg
from pydantic import Field

from vericam_assets.benchmark.challenge import compare_models
from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import digest, read_record, write_record
from vericam_assets.embedding.presets import PRESETS
from vericam_assets.pipeline.runtime.failures import QUIET, plain_errors
from vericam_assets.pipeline.runtime.orphans import RETRAINING_TAG
from vericam_assets.pipeline.scope import Scope
from vericam_assets.pipeline.studies import PREPARING, TRAINING
from vericam_assets.sources.catalogue import label_file
from vericam_assets.sources.protocols import CROSS_DEVICE
from vericam_assets.sources.scan import stamp_of
from vericam_assets.tracking.promotion import promote
from vericam_assets.tracking.store import Store
from vericam_assets.tracking.versions import list_versions
from vericam_assets.watching.attempts import RETRAINING, Attempts
from vericam_assets.watching.listing import Listing, list_folder
from vericam_assets.watching.watches import FORMAT, Watch
from vericam_assets.workflow.experiments import Experiment
from vericam_assets.workflow.partition_settings import join_key
from vericam_assets.workflow.results import current_result

_RECORD = "retrained.json"


def _inputs(watch: Watch, listing: Listing) -> str:
    """Changes with the images, the labels and the experiment's files, none of which is read."""
    experiment = Experiment.load(watch.retrain or "")
    labels = experiment.labels or label_file(experiment.root)
    files = [PRESETS.path(experiment.preset), *experiment.protocols, *([labels] if labels else [])]
    return digest(experiment.key, listing.fingerprint, [stamp_of(os.stat(file)) for file in files])


def is_due(watch: Watch, listing: Listing) -> bool:
    if not (record := watch.folder / _RECORD).exists() or Attempts(watch, RETRAINING).error:
        return True
    return bool(read_record(record, FORMAT)["inputs"] != _inputs(watch, listing))


class RetrainConfig(dg.Config):
    watch: str = Field(description="The partition of a watch that has `retrain`.")


def retraining_job(scope: Scope, graph: dg.Definitions) -> dg.JobDefinition:
    @dg.op(
        name=scope.name("train_and_challenge"),
        out=dg.Out(io_manager_key=scope.resource("in_memory")),
        required_resource_keys=scope.resources,
    )
    def train_and_challenge(context: dg.OpExecutionContext, config: RetrainConfig) -> str:
        """Data that has not changed trains nothing, and a version is judged only once."""
        with scope.entered(context):
            if not (watch := Watch.load(config.watch)).retrain:
                raise VeriCamError(f"{watch.images} is watched without --retrain.")
            with Attempts(watch, RETRAINING).attempt():
                experiment, store = Experiment.load(watch.retrain or ""), Store.current()
                inputs = _inputs(watch, list_folder(watch, 0)[0])
                model = _train(scope, graph, context, experiment.key)
                versions = list_versions(store, experiment.model_name)
                version = next(each for each in versions if each.tags.get("data_version") == model)
                evaluation = partial(compare_models, watch.margin, scope.device(context))
                verdict = promote(store, version, evaluation, once=True).reason
                write_record(watch.folder / _RECORD, FORMAT, {"inputs": inputs})
        context.add_output_metadata({"model_uri": version.uri, "verdict": verdict})
        return f"{version.uri}: {verdict}."

    text = "Train on a watched dataset's labels. The model must beat the champion to replace it."
    return scope.job(train_and_challenge, "retrain", text, watch="the watch's partition")


def _train(scope: Scope, graph: dg.Definitions, context: dg.OpExecutionContext, key: str) -> str:
    """The calibrated model's data version. Two runs, as the assets are partitioned in two ways."""
    context.instance.add_dynamic_partitions(scope.name("experiment"), [key])
    scenario, device = join_key(key, CROSS_DEVICE), {"config": {"device": scope.device(context)}}
    runs = ("prepare_dataset", PREPARING, key), ("run_scenario", TRAINING, scenario)
    for job, steps, partition in runs:
        with plain_errors():
            graph.resolve_job_def(scope.name(job)).execute_in_process(
                QUIET | {"resources": {scope.resource("compute"): device}},
                context.instance,
                partition,
                asset_selection=[scope.key(step.name) for step in steps],
                tags={RETRAINING_TAG: context.run.run_id},
            )
    if (model := current_result("calibrated_model", scenario)).skipped:
        raise VeriCamError(f"{model.skipped}.")
    return model.version
