"""The commands for datasets that are labelled by camera."""

import csv
from pathlib import Path
from typing import Any

import click

from vericam_assets.cli import common
from vericam_assets.errors import VeriCamError
from vericam_assets.home import home

SCENARIOS = ("cross-device", "intra-device")

_training_options = common.options(
    click.option(
        "--preset", default="default", help="default, gpu, paper, paper-small, or a TOML file."
    ),
    click.option("--seed", default=0, type=common.SEED, help="Seeds splits, training and pairs."),
    click.option("--max-steps", type=click.IntRange(1), help="Stop after so many optimiser steps."),
)
_dataset_options = common.options(
    click.argument("dataset", type=common.FOLDER),
    click.option("--labels", type=common.FILE, help="Camera labels from outside the folder."),
    click.option(
        "--protocol",
        "protocols",
        multiple=True,
        type=common.FILE,
        help="A fixed split; at most one for each scenario.",
    ),
    click.option(
        "--min-images", default=10, type=click.IntRange(1), help="Drop cameras with fewer images."
    ),
)
_scenario_option = click.option(
    "--scenario", type=click.Choice(SCENARIOS), help="Run only this scenario."
)


@click.command()
@_dataset_options
@_training_options
@click.option(
    "--checkpoint",
    "checkpoints",
    multiple=True,
    type=common.FILE,
    help="Use a packed job's checkpoint instead of training.",
)
@_scenario_option
@common.output_options
def run(scenario: str | None, device: str, out: Path, **settings: Any) -> None:
    """Run the benchmark on a DATASET labelled by camera.

    DATASET is a folder in LPLCv2's layout, or with a labels.csv (image,camera), or with a folder
    for each camera.
    """
    _benchmark(settings, scenario, device, out)


@click.command()
@_training_options
@_scenario_option
@common.output_options
def demo(scenario: str | None, device: str, out: Path, **settings: Any) -> None:
    """Run the benchmark on generated street scenes."""
    from vericam_assets.datasets.demo import demo_dataset

    _benchmark(settings | {"dataset": str(demo_dataset(home()))}, scenario, device, out)


@click.command()
@_dataset_options
@_training_options
@click.option("--scenario", default=SCENARIOS[0], type=click.Choice(SCENARIOS))
@click.option("--out", required=True, type=common.NEW_FOLDER, help="A new folder for the job.")
def pack(scenario: str, out: Path, **settings: Any) -> None:
    """Pack a training job for a bare GPU machine."""
    with common.launcher(out) as launcher:
        from vericam_assets.embedding import standalone
        from vericam_assets.pipeline.experiments import Experiment

        standalone.pack(launcher.training_job(Experiment(**settings).register(), scenario), out)
    click.echo(
        f"Copy {out} to the other machine, and in it run:\n  python -m {standalone.__name__}"
    )


@click.command()
@click.argument("name")
def preset(name: str) -> None:
    """Check a preset and print it, to copy and edit."""
    from vericam_assets.datasets.tables import read_text
    from vericam_assets.embedding.presets import load_preset, preset_path

    load_preset(name)
    click.echo(read_text(preset_path(name)), nl=False)


def _benchmark(settings: dict[str, Any], scenario: str | None, device: str, out: Path) -> None:
    with common.launcher(out, device) as launcher:
        from vericam_assets.datasets.demo import is_generated
        from vericam_assets.pipeline.experiments import Experiment
        from vericam_assets.tracking.store import Store

        experiment = Experiment(**settings).register()
        # With checkpoints from elsewhere, nobody wants the other scenario trained on this machine.
        imported = sorted(experiment.imported_checkpoints())
        if scenario and imported and scenario not in imported:
            raise VeriCamError(f"{experiment.checkpoints[0]} is for {imported[0]}, not {scenario}.")
        common.log.info("MLflow: %s\nExperiment: %s", Store.current().public_uri, experiment.key)
        launcher.benchmark(experiment, [scenario] if scenario else imported or SCENARIOS, out)
    _print_scores(out / "metrics.csv")
    if is_generated(experiment.root):
        click.echo("\nThis data is generated: the scores show that VeriCam runs, not how well.")
    common.print_report_path(out)


def _print_scores(metrics: Path) -> None:
    scores: dict[str, dict[str, dict[str, float]]] = {}
    for row in csv.DictReader(metrics.read_text(encoding="utf-8").splitlines()):
        method = scores.setdefault(row["scenario"], {}).setdefault(row["method"], {})
        method[row["metric"]] = float(row["value"])
    for scenario, methods in scores.items():
        pairs = methods.pop("verification")
        click.echo(f"\n{scenario}: pair F1 {pairs['f1']:.1f}, accuracy {pairs['accuracy']:.1f}")
        click.echo(f"  {'':18}{'ARI':>7}{'V-measure':>11}{'BCubed F':>10}{'groups':>8}")
        for name, of in methods.items():
            click.echo(
                f"  {name:18}{of['ari']:7.1f}{of['v_measure']:11.1f}{of['bcubed_f']:10.1f}"
                f"{of['groups']:8.0f}"
            )


COMMANDS = (run, demo, pack, preset)
