"""The plate-reading study, up to its readers. What a dataset cannot offer is skipped."""

import logging
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import torch
from pydantic import BaseModel, Field

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import digest, file_digest
from vericam_assets.core.home import file_memos, home
from vericam_assets.discovery.collection import catalogue_of
from vericam_assets.ledger.update import find_cameras
from vericam_assets.nn.checkpoint_files import CHECKPOINT
from vericam_assets.nn.devices import choose_device
from vericam_assets.plates import crops
from vericam_assets.plates import splits as plate_splitting
from vericam_assets.plates.challenge import compare_readers
from vericam_assets.plates.checkpoints import ReaderCard, load_reader, load_weights, save_reader
from vericam_assets.plates.parseq import PARSeq
from vericam_assets.plates.reading import read_plates
from vericam_assets.plates.settings import Schedule
from vericam_assets.plates.splits import BY_TEXT, LABEL_FREE, PRETRAINED, SCENARIOS, arm_parts
from vericam_assets.plates.training import Plates, ReaderTrainer, generated_validation
from vericam_assets.reports import plots
from vericam_assets.sources.catalogue import count_reasons
from vericam_assets.sources.dataset import Dataset
from vericam_assets.sources.images import Pixels
from vericam_assets.sources.protocols import CROSS_DEVICE
from vericam_assets.sources.source import Folder
from vericam_assets.sources.tables import table_digest
from vericam_assets.splitting.fair import fair_split
from vericam_assets.splitting.plans import SplitPlan
from vericam_assets.synthetic import is_generated
from vericam_assets.synthetic import plates as generated_plates
from vericam_assets.tracking.promotion import promote
from vericam_assets.tracking.registry import register
from vericam_assets.tracking.store import Store
from vericam_assets.workflow.results import Metrics, Result, current_result, has_result, note_skip
from vericam_assets.workflow.steps import Group, Stage, step

log = logging.getLogger(__name__)
STUDY = Group("plates", "source_plates", "experiment")
NO_PLATES = "the dataset has no plates"


@step(STUDY)
def plate_crops(stage: Stage) -> Result:
    """Each plate's pixels, text and legibility, and the reason for any that is left out."""
    root, labels = stage.experiment.root, stage.experiment.read_plates()
    if labels.table.is_empty():
        return stage.skip(NO_PLATES)
    plates = crops.inspect_plates(root, labels, file_memos())

    def build(folder: Path) -> Metrics:
        cut = crops.cut_crops(root, plates, folder / crops.PIXELS)
        if cut.kept.is_empty():
            return note_skip(folder, f"no plate is usable ({_listed(cut.excluded)})")
        cut.kept.write_parquet(folder / "plate_crops.parquet")
        cut.excluded.write_parquet(folder / "excluded.parquet")
        return {
            "plates": cut.kept.height,
            "excluded": cut.excluded.height,
            "clipped": cut.kept.filter("clipped").height,
        }

    kinds = {"has_cameras": labels.has_cameras, "has_scenes": labels.has_scenes}
    return stage.keep(build, kinds, content=crops.plates_digest(plates))


def _listed(excluded: pl.DataFrame) -> str:
    return "; ".join(f"{why}: {count:,}" for why, count in count_reasons(excluded).items())


@step(replace(STUDY, by_method=True), "2", after=("filtered_metadata",), network=True)
def label_free_split(stage: Stage, plate_crops: Result) -> Result:
    """The benchmark's images as `vericam split` parts them, without a look at their cameras."""
    if not stage.experiment.read_plates().has_scenes:
        return stage.skip("ready crops show no scene to find cameras in")
    stage.inputs.append(filtered := current_result("filtered_metadata", stage.key))
    experiment = stage.experiment
    images = filtered.table("filtered_metadata").select("image", "content", "camera")

    def build(folder: Path) -> Metrics:
        log.info("Finding the cameras of %s images, without their labels.", f"{len(images):,}")
        source, plan = Folder(experiment.root), SplitPlan.parse(None, None)
        names = images["image"].to_list()
        catalogue = catalogue_of(Dataset(source, only=names), names, file_memos() / "label-free")
        if not catalogue["problem"].null_count():
            return note_skip(folder, "no image shows a scene")
        discovery = find_cameras(source, catalogue, None, stage.device)
        if (found := discovery.found["camera"].n_unique()) < len(plan.shares):
            return note_skip(folder, f"discovery found too few cameras ({found})")
        parts = fair_split(discovery, plan, experiment.seed, {}).images
        table = images.join(parts.select("image", "split"), on="image", maintain_order="left")
        table.write_parquet(folder / "splits.parquet")
        return {"cameras_found": found, "cameras": images["camera"].n_unique()}

    return stage.keep(build, {"seed": experiment.seed}, content=table_digest(images))


class PlateSplitsOptions(BaseModel):
    scenarios: list[str] = Field([], description="Empty means all whose split has been made.")


@step(STUDY, after=("label_free_split",))
def plate_splits(
    stage: Stage, options: PlateSplitsOptions, plate_crops: Result, splits: dict
) -> Result:
    """Each plate's partition in each scenario. Plates without cameras are split by their text."""
    seed, chosen = stage.experiment.seed, {}
    if stage.experiment.read_plates().has_cameras:
        if has_result("label_free_split", stage.partition):
            splits[LABEL_FREE] = current_result("label_free_split", stage.partition)
        made = [name for name in SCENARIOS if name in splits and not splits[name].skipped]
        if missing := [name for name in options.scenarios or made or SCENARIOS if name not in made]:
            raise VeriCamError(f"There is no {missing[0]} split. Materialise it first.")
        chosen = {name: splits[name] for name in made if name in (options.scenarios or made)}
    stage.inputs += chosen.values()

    def build(folder: Path) -> Metrics:
        plates = plate_crops.table()
        if tables := {name: result.table("splits") for name, result in chosen.items()}:
            table = plate_splitting.split_by_image(plates, tables)
        else:
            table = plate_splitting.split_by_text(plates, seed)
        for scenario in chosen or [BY_TEXT]:
            plate_splitting.require_plates(table, scenario)
        table.write_parquet(folder / "plate_splits.parquet")
        return {
            f"{row['scenario']}/{name}": count
            for row in plate_splitting.summarise(table).iter_rows(named=True)
            for name, count in row.items()
            if name != "scenario"
        }

    return stage.keep(build, {"seed": seed, "scenarios": list(chosen)})


@step(STUDY, network=True)
def pretrained_checkpoint(stage: Stage, plate_crops: Result) -> Result:
    """The weights that were named, or else a reader trained on generated plates.

    It owes nothing to the dataset, so every experiment with this reader shares it.
    """
    experiment, preset = stage.experiment, stage.experiment.read_reader()
    recipe: dict[str, object] = {"network": asdict(preset.network)}
    if weights := experiment.weights_file():
        recipe |= {"weights": weights.name, "digest": file_digest(weights)}
    else:
        recipe |= {
            "training": asdict(preset.pretraining),
            "max_steps": experiment.max_steps,
            "generator": generated_plates.VERSION,
        }

    def build(folder: Path) -> Metrics:
        if weights:
            reader = load_weights(weights, preset.network)
            save_reader(folder / CHECKPOINT, reader, ReaderCard(preset.network, weights.name))
            return {"steps": 0}
        log.info("Pre-training on generated plates. Later studies reuse the result.")
        torch.manual_seed(0)
        reader = PARSeq(preset.network).to(choose_device(stage.device))
        trainer = ReaderTrainer(reader, preset.pretraining, None, generated_validation(), 0)
        return _train(stage, trainer, recipe, "generated plates", folder)

    return stage.keep(build, recipe, content="no dataset")


def _train(
    stage: Stage, trainer: ReaderTrainer, recipe: object, origin: str, folder: Path
) -> Metrics:
    state_file = home() / "resume" / f"{digest(recipe)}.safetensors"
    trainer.run(state_file, stage.experiment.max_steps)
    plots.reader_curves(trainer.curves, folder / "training.png")
    card = ReaderCard(trainer.reader.architecture, origin, trainer.step, trainer.curves)
    save_reader(folder / CHECKPOINT, trainer.reader, card)
    state_file.unlink(missing_ok=True)
    return {"steps": trainer.step, **{f"kept/{name}": v for name, v in trainer.kept.items()}}


def _arm_plates(stage: Stage, plate_splits: Result, split: str) -> pl.DataFrame:
    """In order of content, so that file names have no say in the result."""
    table = plate_splits.table().filter(scenario=arm_parts(stage.scenario)[0])
    return table.filter(split=split).sort("pixels", "text", "image", "plate")


def _pixels(plate_crops: Result, plates: pl.DataFrame) -> Pixels:
    chosen: Pixels = np.load(plate_crops.file(crops.PIXELS), "r")[plates["row"].to_numpy()]
    return chosen


@step(STUDY, per="reader", after=("pretrained_checkpoint",), network=True)
def reader_checkpoint(stage: Stage, plate_crops: Result, plate_splits: Result) -> Result:
    """A reader, from scratch or fine-tuned. Those of cross-device or by-text are registered."""
    scenario, start = arm_parts(stage.scenario)
    if f"{scenario}/train" not in plate_splits.metrics:
        return stage.skip(f"the plates have no {scenario} split")
    base = [current_result("pretrained_checkpoint", stage.key)] if start == PRETRAINED else []
    stage.inputs += base
    experiment, preset = stage.experiment, stage.experiment.read_reader()
    schedule: Schedule = preset.fine_tuning if base else preset.scratch
    parts = [_arm_plates(stage, plate_splits, name) for name in ("train", "val")]
    # It covers the training and validation plates, so new test plates train nothing.
    recipe = {
        "network": asdict(preset.network),
        "training": asdict(schedule),
        "start": base[0].version if base else start,
        "seed": experiment.seed,
        "max_steps": experiment.max_steps,
        "training_data": digest([table_digest(part.select("pixels", "text")) for part in parts]),
    }

    def build(folder: Path) -> Metrics:
        log.info("Training on %s plates.", f"{parts[0].height:,}")
        torch.manual_seed(experiment.seed)
        reader, origin = PARSeq(preset.network), f"{parts[0].height:,} plates"
        if base:
            reader, card = load_reader(base[0].file(CHECKPOINT))
            origin = f"{card.origin}, then {origin}"
        train, val = (Plates(_pixels(plate_crops, part), part["text"].to_list()) for part in parts)
        reader = reader.to(choose_device(stage.device))
        trainer = ReaderTrainer(reader, schedule, train, val, experiment.seed)
        return _train(stage, trainer, recipe, origin, folder)

    result = stage.keep(build, recipe, content="the recipe")
    if scenario not in (CROSS_DEVICE, BY_TEXT):
        return result
    tags = {
        "dataset": experiment.dataset,
        "experiment": experiment.key,
        "generated": str(is_generated(experiment.root)).lower(),
        "start": start,
        "shortened": str(experiment.max_steps is not None).lower(),
        "train_plates": str(parts[0].height),
        "val_plates": str(parts[1].height),
        **{name[5:]: f"{v:.1f}" for name, v in result.metrics.items() if "/val_" in name},
    }
    store, files = Store.current(), (result.file(CHECKPOINT), parts[0].select("pixels"))
    name = experiment.reader_name(start)
    version = register(store, name, *files, result.version, result.mlflow_run, lambda: tags)
    evaluation = partial(compare_readers, parts[1], _pixels(plate_crops, parts[1]))
    verdict = promote(store, version, evaluation, once=True)
    log.info("The reader is registered as %s, and %s.", version.uri, verdict.reason)
    stage.notes["model_uri"] = version.uri
    return result


@step(STUDY, per="reader", network=True)
def plate_readings(
    stage: Stage,
    plate_crops: Result,
    plate_splits: Result,
    reader_checkpoint: Result,
) -> Result:
    """What the reader makes of each test plate."""
    scenario, start = arm_parts(stage.scenario)

    def build(folder: Path) -> Metrics:
        reader, _ = load_reader(reader_checkpoint.file(CHECKPOINT))
        test, train = (_arm_plates(stage, plate_splits, name) for name in ("test", "train"))
        found = read_plates(reader.to(choose_device(stage.device)), _pixels(plate_crops, test))
        texts, confidences = zip(*found, strict=True)
        test.select(
            "scenario",
            pl.lit(start).alias("start"),
            *("image", "plate", "row", "camera", "legibility", "text"),
            reading=pl.Series(texts),
            confidence=pl.Series(confidences).round(4),
            text_in_train=pl.col("text").is_in(train["text"].implode()),
        ).sort("image", "plate").write_parquet(folder / "plate_readings.parquet")
        return {"plates": test.height}

    return stage.keep(build, {"scenario": scenario, "start": start})
