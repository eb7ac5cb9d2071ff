"""Vehicle verification, from a table of pairs to a registered verifier and its scores."""

from importlib.metadata import version
from pathlib import Path

import polars as pl
from pydantic import BaseModel, Field

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.home import home
from vericam_assets.nn.checkpoint_files import CHECKPOINT
from vericam_assets.nn.devices import choose_device
from vericam_assets.reports.vehicles import VehicleStudy, write_vehicle_study
from vericam_assets.synthetic import is_generated
from vericam_assets.vehicles import lineup
from vericam_assets.vehicles.checkpoints import load_verifier, read_verifier_card
from vericam_assets.vehicles.fitting import Fit
from vericam_assets.vehicles.pairs import align_pairs, examples_of
from vericam_assets.vehicles.scores import judge_trials, score_trials
from vericam_assets.vehicles.trials import make_trials
from vericam_assets.workflow.partition_settings import join_key
from vericam_assets.workflow.results import Metrics, Result, current_result
from vericam_assets.workflow.steps import Group, Stage, step
from vericam_assets.workflow.verifiers import register_verifier

VEHICLES = Group("vehicles", "source_pairs", "pair_set")


@step(VEHICLES)
def vehicle_pairs(stage: Stage) -> Result:
    """Each pair with its photos' digests, its vehicle and that vehicle's partition."""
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


@step(VEHICLES)
def aligned_pairs(stage: Stage, vehicle_pairs: Result) -> Result:
    """Each pair's homography and overlap, or the reason why it has none."""

    def build(folder: Path) -> Metrics:
        aligned = align_pairs(stage.pair_set.root, vehicle_pairs.table())
        for split in ("train", "val", "test"):
            examples_of(stage.pair_set.root, aligned, split)
        aligned.write_parquet(folder / "aligned_pairs.parquet")
        return {"aligned": aligned["reason"].null_count(), "unaligned": aligned["reason"].count()}

    return stage.keep(build)


@step(VEHICLES)
def vehicle_trials(stage: Stage, aligned_pairs: Result) -> Result:
    """The test vehicles' pairs: untouched, with composited marks, and with impostors."""
    pair_set = stage.pair_set

    def build(folder: Path) -> Metrics:
        trials = make_trials(pair_set.root, aligned_pairs.table(), pair_set.seed)
        trials.write_parquet(folder / "vehicle_trials.parquet")
        return dict(trials["trial"].value_counts().sort("trial").rows())

    return stage.keep(build, {"seed": pair_set.seed})


def _fit(stage: Stage, aligned: Result, method: str, seconds: float | None = None) -> Fit:
    own = stage.pair_set
    return Fit(own.root, aligned.table("aligned_pairs"), method, own.seed, own.max_steps, seconds)


def _trained(stage: Stage, fit: Fit) -> Result:
    # The recipe covers the training and validation pairs, so new test pairs train nothing.
    return stage.keep(
        lambda folder: fit.run(folder / CHECKPOINT, home() / "resume", stage.device),
        fit.recipe,
        content="the recipe",
    )


@step(VEHICLES, network=True)
def verifier_checkpoint(stage: Stage, aligned_pairs: Result) -> Result:
    """The default network, calibrated on the validation vehicles. It goes into the registry."""
    fit = _fit(stage, aligned_pairs, lineup.DEFAULT)
    result = _trained(stage, fit)
    made = result.file(CHECKPOINT), result.metrics, result.version, result.mlflow_run
    stage.notes["model_uri"] = register_verifier(fit, *made, stage.key)
    return result


@step(VEHICLES, per="rival", network=True)
def rival_checkpoint(stage: Stage, aligned_pairs: Result, verifier_checkpoint: Result) -> Result:
    """The paper's network, or a baseline. Learned baselines get the default network's time."""
    timed = stage.scenario in lineup.LEARNED_BASELINES
    seconds = verifier_checkpoint.metrics["seconds"] if timed else None
    return _trained(stage, _fit(stage, aligned_pairs, stage.scenario, seconds))


def _tested(stage: Stage, trials: Result, checkpoint: Result) -> Result:
    def build(folder: Path) -> Metrics:
        network, card = load_verifier(checkpoint.file(CHECKPOINT))
        network.to(choose_device(stage.device))
        results = judge_trials(stage.pair_set.root, trials.table("vehicle_trials"), network, card)
        results.write_parquet(folder / "results.parquet")
        (scores := score_trials(results)).write_parquet(folder / "scores.parquet")
        return {f"{row[0].replace(', ', '/')}/{row[1]}": row[2] for row in scores.rows()}

    return stage.keep(build)


@step(VEHICLES, network=True)
def verifier_metrics(stage: Stage, vehicle_trials: Result, verifier_checkpoint: Result) -> Result:
    """The default network's verdicts and maps on every trial."""
    return _tested(stage, vehicle_trials, verifier_checkpoint)


@step(VEHICLES, per="rival", network=True)
def rival_metrics(stage: Stage, vehicle_trials: Result, rival_checkpoint: Result) -> Result:
    """A baseline's, on the same trials."""
    return _tested(stage, vehicle_trials, rival_checkpoint)


class VehicleReportOptions(BaseModel):
    rivals: list[str] | None = Field(None, description="By default, all that have scores.")


@step(VEHICLES)
def vehicle_report(
    stage: Stage,
    options: VehicleReportOptions,
    vehicle_pairs: Result,
    aligned_pairs: Result,
    vehicle_trials: Result,
    verifier_checkpoint: Result,
    verifier_metrics: Result,
    rival_metrics: dict,
) -> Result:
    """The scores as files, and as one self-contained page with examples."""
    wanted = list(rival_metrics) if options.rivals is None else options.rivals
    if missing := [name for name in wanted if name not in rival_metrics]:
        raise VeriCamError(f"There are no scores for {missing[0]}. Materialise them first.")
    trained, tested = {lineup.DEFAULT: verifier_checkpoint}, {lineup.DEFAULT: verifier_metrics}
    for name in (name for name in lineup.BASELINES if name in wanted):
        trained[name] = current_result("rival_checkpoint", join_key(stage.key, name))
        tested[name] = rival_metrics[name]
        stage.inputs += [trained[name], tested[name]]
    root = stage.pair_set.root

    def build(folder: Path) -> Metrics:
        study = VehicleStudy(
            root=root,
            generated=is_generated(root),
            aligned=aligned_pairs.table(),
            skipped=vehicle_pairs.table("skipped"),
            trials=vehicle_trials.table(),
            checkpoint=verifier_checkpoint.file(CHECKPOINT),
            cards={name: read_verifier_card(its.file(CHECKPOINT)) for name, its in trained.items()},
            results={name: scored.table("results") for name, scored in tested.items()},
            scores=pl.concat(
                scored.table("scores").select(pl.lit(name).alias("method"), pl.all())
                for name, scored in tested.items()
            ),
            provenance=stage.provenance,
        )
        write_vehicle_study(study, folder)
        return {"methods": len(tested)}

    return stage.keep(build, {"pair_set": stage.pair_set.key, "vericam": version("vericam")})
