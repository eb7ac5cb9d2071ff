"""The `vericam` command. Heavy libraries load only inside the commands that need them."""

import csv
import logging
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
from tqdm.contrib.logging import logging_redirect_tqdm

from vericam_assets.errors import VeriCamError
from vericam_assets.home import home

log = logging.getLogger("vericam_assets")

_SCENARIOS = ("cross-device", "intra-device")
_FILE = click.Path(exists=True, dir_okay=False)
_FOLDER = click.Path(file_okay=False, path_type=Path)
_Command = Callable[..., None]


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        log.setLevel(logging.INFO)
        log.handlers = [logging.StreamHandler()]
        log.propagate = False
        try:
            with logging_redirect_tqdm([log]):
                return super().invoke(ctx)
        except (VeriCamError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt:
            click.echo("\nStopped. The same command carries on from here.", err=True)
            sys.exit(130)


def _options(*options: Callable[[_Command], _Command]) -> Callable[[_Command], _Command]:
    def apply(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


_training_options = _options(
    click.option(
        "--preset", default="default", help="default, paper, paper-small, or a TOML file."
    ),
    click.option(
        "--seed",
        default=0,
        type=click.IntRange(0, 2**32 - 1),
        help="Seeds splits, training and pairs.",
    ),
    click.option("--max-steps", type=click.IntRange(1), help="Stop after so many optimiser steps."),
)
_dataset_options = _options(
    click.argument("dataset", type=click.Path(exists=True, file_okay=False)),
    click.option(
        "--protocol",
        "protocols",
        multiple=True,
        type=_FILE,
        help="A fixed split; at most one for each scenario.",
    ),
    click.option(
        "--min-images", default=10, type=click.IntRange(1), help="Drop cameras with fewer images."
    ),
)
_run_options = _options(
    click.option("--scenario", type=click.Choice(_SCENARIOS), help="Run only this scenario."),
    click.option("--device", default="auto", help="auto (a GPU if any), cpu, cuda or cuda:N."),
    click.option("--out", default="out", type=_FOLDER, help="The folder for the results."),
)


@click.group(
    cls=_Commands, context_settings={"show_default": True, "help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="vericam")
def main() -> None:
    """Find the cameras behind traffic images, and benchmark without camera leakage."""


@main.command()
@_dataset_options
@_training_options
@click.option(
    "--checkpoint",
    "checkpoints",
    multiple=True,
    type=_FILE,
    help="Use a packed job's checkpoint instead of training.",
)
@_run_options
def run(scenario: str | None, device: str, out: Path, **settings: Any) -> None:
    """Run the benchmark on a DATASET labelled by camera.

    DATASET is a folder in LPLCv2's layout, or with a labels.csv (image,camera), or with a folder
    for each camera.
    """
    _benchmark(settings, scenario, device, out)


@main.command()
@_training_options
@_run_options
def demo(scenario: str | None, device: str, out: Path, **settings: Any) -> None:
    """Run the benchmark on generated street scenes."""
    from vericam_assets.datasets.demo import demo_dataset

    _benchmark(settings | {"dataset": str(demo_dataset(home()))}, scenario, device, out)
    click.echo("These scores come from generated data: they show that VeriCam runs, not how well.")


@main.command()
@_dataset_options
@_training_options
@click.option("--scenario", default=_SCENARIOS[0], type=click.Choice(_SCENARIOS))
@click.option("--out", required=True, type=_FOLDER, help="A new folder for the job.")
def pack(scenario: str, out: Path, **settings: Any) -> None:
    """Pack a training job for a machine that has only torch and timm."""
    from vericam_assets.definitions import defs
    from vericam_assets.embedding import standalone
    from vericam_assets.pipeline.experiments import Experiment
    from vericam_assets.pipeline.instance import open_instance
    from vericam_assets.pipeline.launch import Launcher

    log.info("State: %s", home())
    experiment = Experiment(**settings).register()
    with open_instance() as instance:
        standalone.pack(Launcher(defs, instance).training_job(experiment, scenario), out)
    click.echo(
        f"Copy {out} to the other machine, and in it run:\n  python -m {standalone.__name__}"
    )


@main.command()
@click.argument("name")
def preset(name: str) -> None:
    """Check a preset and print its file, to copy and edit."""
    from vericam_assets.datasets.tables import read_text
    from vericam_assets.embedding.presets import load_preset, preset_path

    load_preset(name)
    click.echo(read_text(preset_path(name)), nl=False)


@main.command()
def ui() -> None:
    """Start the Dagster UI and daemon and the MLflow UI on 127.0.0.1."""
    log.info("State: %s", home())
    from vericam_assets.pipeline.servers import serve

    serve()


def _benchmark(settings: dict[str, Any], scenario: str | None, device: str, out: Path) -> None:
    log.info("State: %s", home())
    from vericam_assets.definitions import defs
    from vericam_assets.embedding.devices import choose_device
    from vericam_assets.pipeline.experiments import Experiment
    from vericam_assets.pipeline.instance import open_instance
    from vericam_assets.pipeline.launch import Launcher, publish
    from vericam_assets.tracking.store import Store

    choose_device(device)
    experiment = Experiment(**settings).register()
    _require_writable(out)
    # With checkpoints from elsewhere, nobody wants the other scenario trained on this machine.
    imported = sorted(experiment.imported_checkpoints())
    if scenario and imported and scenario not in imported:
        raise VeriCamError(f"{experiment.checkpoints[0]} is for {imported[0]}, not {scenario}.")
    scenarios: Sequence[str] = [scenario] if scenario else imported or _SCENARIOS
    log.info("MLflow: %s\nExperiment: %s", Store.current().public_uri, experiment.key)
    with open_instance() as instance:
        publish(Launcher(defs, instance).benchmark(experiment, scenarios, device), out)
    _print_scores(out / "metrics.csv")
    click.echo(f"\nReport: {out.resolve() / 'report.html'}")


def _require_writable(out: Path) -> None:
    """Find out now, not after the training."""
    try:
        existing = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise VeriCamError(f"Cannot write to {out}: {error.strerror}.") from error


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


if __name__ == "__main__":
    main()
