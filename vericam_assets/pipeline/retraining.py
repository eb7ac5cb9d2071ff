"""Train a watched dataset's model again, and let it challenge the champion."""

import os

import dagster as dg
from pydantic import Field

from vericam_assets.datasets.catalogue import label_file
from vericam_assets.datasets.protocols import CROSS_DEVICE
from vericam_assets.datasets.scan import stamp_of
from vericam_assets.embedding.presets import PRESETS
from vericam_assets.errors import VeriCamError
from vericam_assets.files import digest, read_record, write_record
from vericam_assets.pipeline import benchmark, checks, source
from vericam_assets.pipeline.experiments import Experiment
from vericam_assets.pipeline.failures import QUIET, plain_errors
from vericam_assets.pipeline.orphans import RETRAINING_TAG
from vericam_assets.pipeline.partitions import EXPERIMENTS, partition_key
from vericam_assets.pipeline.resources import Compute
from vericam_assets.pipeline.storage import ResultIOManager, current_result
from vericam_assets.tracking.promotion import promote
from vericam_assets.tracking.store import Store
from vericam_assets.tracking.versions import CHAMPION, VERDICT, list_versions
from vericam_assets.watching.attempts import RETRAINING, Attempts
from vericam_assets.watching.listing import Listing, list_folder
from vericam_assets.watching.watches import FORMAT, Watch

_RECORD = "retrained.json"
_PREPARING = (benchmark.image_catalogue, benchmark.filtered_metadata)
_TRAINING = (
    benchmark.splits,
    benchmark.checkpoint,
    benchmark.embeddings,
    benchmark.calibrated_model,
)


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
    watch: str = Field(description="The partition of a watch that has --retrain.")


@dg.op(out=dg.Out(io_manager_key="in_memory"))
def train_and_challenge(
    context: dg.OpExecutionContext, config: RetrainConfig, compute: Compute
) -> str:
    """Data that has not changed trains nothing, and a version is judged only once."""
    watch = Watch.load(config.watch)
    if not watch.retrain:
        raise VeriCamError(f"{watch.images} is watched without --retrain.")
    with Attempts(watch, RETRAINING).attempt():
        experiment = Experiment.load(watch.retrain)
        inputs = _inputs(watch, list_folder(watch.root, 0)[0])
        model = _train(context, experiment, compute)
        store = Store.current()
        versions = list_versions(store, experiment.model_name)
        version = next(each for each in versions if each.tags.get("data_version") == model)
        # So a version that was rolled back does not return by itself.
        if CHAMPION in version.aliases:
            verdict = "it is the champion"
        elif VERDICT in version.tags:
            verdict = f"judged before ({version.tags[VERDICT]})"
        else:
            verdict = promote(store, version, watch.margin, compute.device).text
        write_record(watch.folder / _RECORD, FORMAT, {"inputs": inputs})
    context.add_output_metadata({"model_uri": version.uri, "verdict": verdict})
    return f"{version.uri}: {verdict}."


def _train(context: dg.OpExecutionContext, experiment: Experiment, compute: Compute) -> str:
    """The calibrated model's data version. Two runs, as the assets are partitioned in two ways."""
    context.instance.add_dynamic_partitions(EXPERIMENTS.name or "", [experiment.key])
    scenario = partition_key(experiment.key, CROSS_DEVICE)
    proofs = [checks.no_image_in_two_partitions, checks.no_camera_in_two_partitions]
    for chosen, partition in ((_PREPARING, experiment.key), (_TRAINING, scenario)):
        with plain_errors():
            dg.materialize(
                [source.source_dataset, *_PREPARING, *_TRAINING, *proofs],
                run_config=QUIET,
                instance=context.instance,
                resources={"io_manager": ResultIOManager(), "compute": compute},
                partition_key=partition,
                tags={RETRAINING_TAG: context.run.run_id},
                selection=chosen,
            )
    return current_result("calibrated_model", scenario).version


@dg.job(config={"ops": {"train_and_challenge": {"config": {"watch": "the watch's partition"}}}})
def retrain() -> None:
    """Train on a watched dataset's labels. The model must beat the champion to replace it."""
    train_and_challenge()
