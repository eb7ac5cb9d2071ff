"""Vehicle verification, from a table of pairs to a registered verifier and its rivals' scores."""

import logging
from importlib.metadata import version
from pathlib import Path

import dagster as dg
import polars as pl
from pydantic import Field

from vericam_assets.datasets.demo import is_generated
from vericam_assets.embedding.devices import choose_device
from vericam_assets.errors import VeriCamError
from vericam_assets.evaluation.vehicles import judge_trials, score_trials
from vericam_assets.home import home
from vericam_assets.pipeline.partitions import partition_key
from vericam_assets.pipeline.resources import Compute
from vericam_assets.pipeline.stage import CHECKPOINT, Stage, vehicle_asset
from vericam_assets.pipeline.storage import Metrics, Result, current_result
from vericam_assets.reports.vehicles import VehicleStudy, write_vehicle_study
from vericam_assets.tracking.store import Store
from vericam_assets.tracking.verifiers import register_verifier
from vericam_assets.vehicles import methods
from vericam_assets.vehicles.checkpoints import load_verifier, read_verifier_card
from vericam_assets.vehicles.fitting import Fit
from vericam_assets.vehicles.pairs import align_pairs, examples_of
from vericam_assets.vehicles.trials import make_trials

log = logging.getLogger(__name__)
Context = dg.AssetExecutionContext


@vehicle_asset("1")
def vehicle_pairs(context: Context) -> dg.Output[Result]:
    """Each pair with its photos' digests, its vehicle and that vehicle's partition."""
    stage = Stage(context)
    pairs, skipped = stage.pair_set.read_pairs()

    def build(folder: Path) -> Metrics:
        pairs.write_parquet(folder / "vehicle_pairs.parquet")
        skipped.write_parquet(folder / "skipped.parquet")
        return {
            "pairs": len(pairs),
            "vehicles": pairs["vehicle"].n_unique(),
            "unread": len(skipped),
        }

    return stage.keep(build, content=(pairs.rows(), skipped.rows()))


@vehicle_asset("1")
def aligned_pairs(context: Context, vehicle_pairs: Result) -> dg.Output[Result]:
    """Each pair's homography and overlap, or the reason why it has none."""
    stage = Stage(context, vehicle_pairs)

    def build(folder: Path) -> Metrics:
        aligned = align_pairs(stage.pair_set.root, vehicle_pairs.table("vehicle_pairs"))
        for split in ("train", "val", "test"):
            examples_of(stage.pair_set.root, aligned, split)
        aligned.write_parquet(folder / "aligned_pairs.parquet")
        return {"aligned": aligned["reason"].null_count(), "unaligned": aligned["reason"].count()}

    return stage.keep(build)


@vehicle_asset("1")
def vehicle_trials(context: Context, aligned_pairs: Result) -> dg.Output[Result]:
    """The test vehicles' pairs: untouched, with composited marks, and with impostors."""
    stage = Stage(context, aligned_pairs)
    pair_set = stage.pair_set

    def build(folder: Path) -> Metrics:
        trials = make_trials(pair_set.root, aligned_pairs.table("aligned_pairs"), pair_set.seed)
        trials.write_parquet(folder / "vehicle_trials.parquet")
        return dict(trials["trial"].value_counts().sort("trial").rows())

    return stage.keep(build, {"seed": pair_set.seed})


def _fit(stage: Stage, aligned: Result, method: str, seconds: float | None = None) -> Fit:
    own = stage.pair_set
    return Fit(own.root, aligned.table("aligned_pairs"), method, own.seed, own.max_steps, seconds)


def _trained(stage: Stage, fit: Fit, device: str) -> dg.Output[Result]:
    # The recipe covers the training and validation pairs, so new test pairs train nothing.
    return stage.keep(
        lambda folder: fit.run(folder / CHECKPOINT, home() / "resume", device),
        fit.recipe,
        content="the recipe",
    )


@vehicle_asset("1")
def verifier_checkpoint(
    context: Context, compute: Compute, aligned_pairs: Result
) -> dg.Output[Result]:
    """The default network, calibrated on the validation vehicles. It goes into the registry."""
    stage = Stage(context, aligned_pairs)
    fit = _fit(stage, aligned_pairs, methods.DEFAULT)
    result = (output := _trained(stage, fit, compute.device)).value
    lineage = result.version, result.mlflow_run, stage.pair_set.key
    uri = register_verifier(Store.current(), fit, result.file(CHECKPOINT), result.metrics, *lineage)
    return output.with_metadata({**output.metadata, "model_uri": uri})


@vehicle_asset("1", per_rival=True)
def rival_checkpoint(
    context: Context, compute: Compute, aligned_pairs: Result, verifier_checkpoint: Result
) -> dg.Output[Result]:
    """The paper's network, or a baseline. Learned baselines get the default network's time."""
    stage = Stage(context, aligned_pairs, verifier_checkpoint)
    timed = stage.scenario in methods.LEARNED_BASELINES
    seconds = verifier_checkpoint.metrics["seconds"] if timed else None
    return _trained(stage, _fit(stage, aligned_pairs, stage.scenario, seconds), compute.device)


def _tested(stage: Stage, trials: Result, checkpoint: Result, device: str) -> dg.Output[Result]:
    def build(folder: Path) -> Metrics:
        network, card = load_verifier(checkpoint.file(CHECKPOINT))
        network.to(choose_device(device))
        results = judge_trials(stage.pair_set.root, trials.table("vehicle_trials"), network, card)
        results.write_parquet(folder / "results.parquet")
        (scores := score_trials(results)).write_parquet(folder / "scores.parquet")
        return {f"{row[0].replace(', ', '/')}/{row[1]}": row[2] for row in scores.rows()}

    return stage.keep(build)


@vehicle_asset("1")
def verifier_metrics(
    context: Context, compute: Compute, vehicle_trials: Result, verifier_checkpoint: Result
) -> dg.Output[Result]:
    """The default network's verdicts and maps on every trial."""
    inputs = vehicle_trials, verifier_checkpoint
    return _tested(Stage(context, *inputs), *inputs, compute.device)


@vehicle_asset("1", per_rival=True)
def rival_metrics(
    context: Context, compute: Compute, vehicle_trials: Result, rival_checkpoint: Result
) -> dg.Output[Result]:
    """A rival's, on the same trials."""
    inputs = vehicle_trials, rival_checkpoint
    return _tested(Stage(context, *inputs), *inputs, compute.device)


class VehicleReportConfig(dg.Config):
    rivals: list[str] | None = Field(None, description="By default, all that have scores.")


@vehicle_asset("1")
def vehicle_report(
    context: Context,
    config: VehicleReportConfig,
    vehicle_pairs: Result,
    aligned_pairs: Result,
    vehicle_trials: Result,
    verifier_checkpoint: Result,
    verifier_metrics: Result,
    rival_metrics: dict,
) -> dg.Output[Result]:
    """The scores as files, and as one self-contained page with examples."""
    wanted = list(rival_metrics) if config.rivals is None else config.rivals
    if missing := [name for name in wanted if name not in rival_metrics]:
        raise VeriCamError(f"There are no scores for {missing[0]}. Materialise them first.")
    entrants = {methods.DEFAULT: (verifier_checkpoint, verifier_metrics)} | {
        name: (
            current_result("rival_checkpoint", partition_key(context.partition_key, name)),
            rival_metrics[name],
        )
        for name in methods.RIVALS
        if name in wanted
    }
    inputs = [
        vehicle_pairs,
        aligned_pairs,
        vehicle_trials,
        *(r for each in entrants.values() for r in each),
    ]
    stage = Stage(context, *inputs)
    root = stage.pair_set.root

    def build(folder: Path) -> Metrics:
        study = VehicleStudy(
            root=root,
            generated=is_generated(root),
            aligned=aligned_pairs.table("aligned_pairs"),
            skipped=vehicle_pairs.table("skipped"),
            trials=vehicle_trials.table("vehicle_trials"),
            checkpoint=verifier_checkpoint.file(CHECKPOINT),
            cards={
                name: read_verifier_card(c.file(CHECKPOINT)) for name, (c, _) in entrants.items()
            },
            results={name: scored.table("results") for name, (_, scored) in entrants.items()},
            scores=pl.concat(
                scored.table("scores").select(pl.lit(name).alias("method"), pl.all())
                for name, (_, scored) in entrants.items()
            ),
            provenance=[(result.name, result.version, result.mlflow_run) for result in inputs],
        )
        write_vehicle_study(study, folder)
        return {"methods": len(entrants)}

    return stage.keep(build, {"pair_set": stage.pair_set.key, "vericam": version("vericam")})
