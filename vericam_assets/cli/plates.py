"""The commands for plates: the study of camera bias, and reading."""

import csv
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vericam_assets.cli import common
from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.home import home
from vericam_assets.outputs.names import PLATE_STUDY

if TYPE_CHECKING:
    from vericam_assets.pipeline.runtime.study_launcher import StudyLauncher
    from vericam_assets.workflow.experiments import Experiment
    from vericam_assets.workflow.results import Result

_SCENARIOS = ("intra-device", "cross-device", "label-free")
_study_options = common.options(
    common.reader_options,
    click.option("--start", type=click.Choice(["scratch", "pretrained"]), help="Train only these."),
    click.option(
        "--scenario",
        "scenarios",
        multiple=True,
        type=click.Choice(_SCENARIOS),
        help="Run only these scenarios.",
    ),
    common.training_options,
    common.output_options,
)


@click.command()
@click.argument("dataset", type=click.Path(exists=True))
@common.dataset_options
@_study_options
def ocr(dataset: str, labels: str | None, **options: Any) -> None:
    """Measure the camera bias in plate reading.

    DATASET is a folder in LPLCv2's layout, or a table of crops (image,text, and optionally camera
    and legibility), or a folder with such a labels.csv.
    """
    from vericam_assets.sources.catalogue import label_file

    if (path := Path(dataset)).is_file():
        if labels:
            raise VeriCamError(f"{dataset} is a table already. Give a folder with --labels.")
        dataset, labels = str(path.parent), None if path == label_file(path.parent) else dataset
    _study(dataset=dataset, labels=labels, **options)


@click.command("ocr-demo")
@click.option("--no-bias", is_flag=True, help="Deal the plates' looks out at random.")
@_study_options
def ocr_demo(no_bias: bool, **options: Any) -> None:
    """Run `ocr` on generated plates with a planted bias."""
    from vericam_assets.synthetic.gates import gates_dataset

    _study(dataset=str(gates_dataset(home(), biased=not no_bias)), **options)


def _study(
    start: str | None,
    scenarios: tuple[str, ...],
    alike: tuple[str, ...],
    device: str,
    out: Path,
    **settings: Any,
) -> None:
    with common.launcher(device) as launcher, common.output(out, PLATE_STUDY, settings) as output:
        from vericam_assets.workflow.experiments import Experiment

        experiment = Experiment(**settings).register()
        common.log_experiment(experiment.key)
        if not (report := run_study(launcher, experiment, alike, scenarios, start)):
            return
        output.publish(report.folder, report.facts(experiment.key))
    print_study(out)
    common.print_if_generated(experiment.root)
    common.print_report_path(out)


def run_study(
    launcher: "StudyLauncher",
    experiment: "Experiment",
    alike: tuple[str, ...],
    scenarios: tuple[str, ...] = (),
    start: str | None = None,
) -> "Result | None":
    """Its report, unless it is skipped."""
    report = launcher.plate_study(experiment, scenarios, start, alike)
    if report.skipped:
        click.echo(f"The plate study is skipped: {report.skipped}.")
    return None if report.skipped else report


def print_study(out: Path) -> None:
    def overall(name: str) -> list[dict[str, str]]:
        lines = (out / "plates" / name).read_text(encoding="utf-8").splitlines()
        return [row for row in csv.DictReader(lines) if row["subset"] == "overall"]

    cells: dict[tuple[str, str], list[str]] = {}
    for row in overall("metrics.csv") + overall("gaps.csv"):
        name = row.get("scenario") or f"gap: intra minus {row['against']}"
        name = name.replace("intra minus same cameras", "the same, on shared cameras")
        span = f" ({float(row['low']):.1f} to {float(row['high']):.1f})" if row["low"] else ""
        cells.setdefault((row["start"], name), []).append(f"{float(row['value']):5.1f}{span}")
    click.echo()
    rows = [[*key, *cells[key]] for key in sorted(cells, key=lambda key: key[0], reverse=True)]
    common.print_table(["start", "", "plates right (95%)", "characters right (95%)"], rows)


@click.command()
@click.argument("crops", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--model", help="A models:/ URI or a checkpoint.  [default: the champion reader]")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@common.device_option
def read(crops: tuple[str, ...], model: str | None, as_json: bool, device: str) -> None:
    """Print each plate's file, text and confidence.

    CROPS are images of one plate each, or folders of them. A file that cannot be read is named,
    and the exit status is then 1.
    """
    from vericam_assets.api import plates

    table = plates.read(crops, model=model, device=device)
    if as_json:
        click.echo(json.dumps(table.to_dicts(), indent=1))
    for image, text, confidence, problem in table.iter_rows():
        if problem:
            click.echo(f"Cannot read {image}: {problem}.", err=True)
        elif not as_json:
            click.echo(f"{image}\t{text}\t{confidence:.3f}")
    sys.exit(1 if table["problem"].count() else 0)


@click.command()
@click.argument("results", type=common.FILE)
@click.option(
    "--splits", type=common.FILE, help="A table of image and split.  [default: RESULTS's own]"
)
@click.option("--cameras", type=common.FILE, help="A table of image and camera, or LPLCv2's JSON.")
@click.option("--score", "scores", multiple=True, help="A column of RESULTS to average.")
@common.alike_option
@common.out_option
def bias(results: str, out: Path, **options: Any) -> None:
    """Score any model on seen and on unseen cameras.

    RESULTS has a row for each test image or object: `image`, and either scores, or `label` and
    `prediction`, or a plate's `text` and `reading`.
    """
    from vericam_assets.api import plates
    from vericam_assets.reports.bias import summary

    click.echo(summary(plates.bias(results, out=out, **options)))
    common.print_report_path(out)


COMMANDS = (ocr, ocr_demo, read, bias)
