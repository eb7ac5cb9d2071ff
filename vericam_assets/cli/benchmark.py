"""The commands for datasets that are labelled by camera."""

import csv
from pathlib import Path
from typing import Any

import click

from vericam_assets.cli import common, plates
from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import require_empty
from vericam_assets.core.home import home
from vericam_assets.outputs import names

SCENARIOS = ("cross-device", "intra-device")

_training_options = common.options(
    click.option(
        "--preset", default="default", help="default, gpu, paper, paper-small, or a TOML file."
    ),
    common.training_options,
)
_dataset_options = common.options(
    click.argument("dataset", type=common.FOLDER), common.dataset_options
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
@click.option("--ocr", is_flag=True, help="Also run the plate study, as `vericam ocr` does.")
@common.reader_options
@common.output_options
def run(
    scenario: str | None, ocr: bool, alike: tuple[str, ...], device: str, out: Path, **settings: Any
) -> None:
    """Run the benchmark on a DATASET labelled by camera.

    DATASET is a folder in LPLCv2's layout, or with a labels.csv (image,camera), or with a folder
    for each camera.
    """
    if not ocr and (alike or settings["weights"] or settings["reader"] != "cpu"):
        raise VeriCamError("--reader, --weights and --alike need --ocr.")
    _benchmark(settings, scenario, device, out, ocr=ocr, alike=alike)


@click.command()
@_training_options
@_scenario_option
@common.output_options
def demo(scenario: str | None, device: str, out: Path, **settings: Any) -> None:
    """Run the benchmark on generated street scenes."""
    from vericam_assets.synthetic import demo_dataset

    _benchmark(settings | {"dataset": str(demo_dataset(home()))}, scenario, device, out)


@click.command()
@_dataset_options
@_training_options
@click.option("--scenario", default=SCENARIOS[0], type=click.Choice(SCENARIOS))
@click.option("--out", required=True, type=common.NEW_FOLDER, help="A new folder for the job.")
def pack(scenario: str, out: Path, **settings: Any) -> None:
    """Pack a training job for a bare GPU machine."""
    require_empty(out)
    with common.launcher() as launcher:
        from vericam_assets.embedding import standalone
        from vericam_assets.workflow.experiments import Experiment

        standalone.pack(launcher.training_job(Experiment(**settings).register(), scenario), out)
    click.echo(
        f"Copy {out} to the other machine, and in it run:\n  python -m {standalone.__name__}"
    )


@click.command()
@click.argument("name")
@click.option("--reader", is_flag=True, help="NAME is a plate reader's preset.")
def preset(name: str, reader: bool) -> None:
    """Check a preset and print it, to copy and edit."""
    from vericam_assets.embedding.presets import PRESETS, load_preset
    from vericam_assets.plates.presets import READERS
    from vericam_assets.sources.cells import read_text

    (READERS.load if reader else load_preset)(name)
    click.echo(read_text((READERS if reader else PRESETS).path(name)), nl=False)


def _benchmark(
    settings: dict[str, Any],
    scenario: str | None,
    device: str,
    out: Path,
    *,
    ocr: bool = False,
    alike: tuple[str, ...] = (),
) -> None:
    with common.launcher(device) as launcher:
        from vericam_assets.workflow.experiments import Experiment

        experiment = Experiment(**settings).register()
        # With checkpoints from elsewhere, nobody wants the other scenario trained on this machine.
        imported = sorted(experiment.imported_checkpoints())
        if scenario and imported and scenario not in imported:
            raise VeriCamError(f"{experiment.checkpoints[0]} is for {imported[0]}, not {scenario}.")
        common.log_experiment(experiment.key)
        chosen = (scenario,) if scenario else ()
        scenarios = chosen or imported or SCENARIOS
        wanted = [*names.benchmark(scenarios), *(names.PLATE_STUDY if ocr else ())]
        with common.output(out, wanted, settings) as output:
            studied = ocr and plates.run_study(launcher, experiment, alike, chosen)
            report = launcher.benchmark(experiment, scenarios, plates=ocr)
            output.publish(report.folder, report.facts(experiment.key))
    _print_scores(out / "metrics.csv")
    if studied:
        plates.print_study(out)
    common.print_if_generated(experiment.root)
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
