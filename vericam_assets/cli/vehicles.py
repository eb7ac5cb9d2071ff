"""The commands for look-alike vehicles."""

import csv
import sys
from pathlib import Path
from typing import Any

import click

from vericam_assets.cli import common
from vericam_assets.core.home import home
from vericam_assets.outputs.names import PICTURE, VEHICLE_STUDY, VERDICTS
from vericam_assets.vehicles.lineup import BASELINES, USUAL_BASELINES

_NONE = "none"
_COLUMNS = {
    ("composited", "accuracy"): "accuracy",
    ("composited", "ap"): "AP",
    ("listed", "same_accepted"): "same accepted",
    ("other vehicle", "different_accepted"): "other accepted",
    ("cloned plate", "different_accepted"): "clone accepted",
}
_study_options = common.options(
    click.option(
        "--against",
        multiple=True,
        default=USUAL_BASELINES,
        type=click.Choice([*BASELINES, _NONE]),
        help="What else to train and test.",
    ),
    common.training_options,
    common.output_options,
)


@click.command()
@click.argument("photos", nargs=-1, type=common.FILE, metavar="A B")
@click.option("--pairs", type=common.FILE, help="Compare each row of a table of a and b instead.")
@click.option("--model", help="A models:/ URI or a checkpoint.  [default: the champion verifier]")
@common.output_options
def compare(photos: tuple[str, ...], pairs: str | None, out: Path, **options: Any) -> None:
    """Do photos A and B show one vehicle, and where do they differ?

    The verdict is same, different or cannot_align. With no verifier in the registry, one is first
    trained on generated vehicles.
    """
    if len(photos) != (0 if pairs else 2):
        raise click.UsageError("Give two photos, or else --pairs.")
    common.log.info("State: %s", home())
    from vericam_assets.api import vehicles
    from vericam_assets.reports.comparison import headline

    if pairs:
        verdicts = vehicles.compare_pairs(pairs, out=out, **options)
        for verdict, count in verdicts["verdict"].value_counts().sort("verdict").rows():
            click.echo(f"{verdict or 'not read'}: {count:,}")
        click.echo(f"\nVerdicts: {out.resolve() / VERDICTS}")
        sys.exit(1 if verdicts["verdict"].null_count() else 0)
    found = vehicles.compare(*photos, out=out, **options)
    click.echo(headline(found))
    for number, region in enumerate(found.regions, 1):
        boxes = ("{2}x{3} at {0},{1}".format(*box) for box in (region.a, region.b))
        click.echo("  {}. {} in A, and {} in B".format(number, *boxes))
    click.echo(f"\nModel: {found.model}, trained on {found.trained_on}")
    click.echo(f"Picture: {out.resolve() / PICTURE}")


@click.command()
@click.argument("pairs", type=click.Path(exists=True))
@click.option("--splits", type=common.FILE, help="A table of vehicle and split.")
@_study_options
def vehicles(pairs: str, **options: Any) -> None:
    """Train and test a vehicle verifier.

    PAIRS is a table of photos (a,b, and optionally label, vehicle, boxes_a and boxes_b), or a
    folder with such a pairs.csv.
    """
    _study(dataset=pairs, **options)


@click.command("vehicles-demo")
@_study_options
def vehicles_demo(**options: Any) -> None:
    """Run `vehicles` on generated vehicles."""
    from vericam_assets.synthetic.fronts import fronts_dataset

    _study(dataset=str(fronts_dataset(home())), **options)


def _study(against: tuple[str, ...], device: str, out: Path, **settings: Any) -> None:
    with (
        common.launcher(device) as launcher,
        common.output(out, VEHICLE_STUDY, settings) as output,
    ):
        from vericam_assets.workflow.pair_sets import PairSet

        pair_set = PairSet(**settings).register()
        common.log_experiment(pair_set.key)
        report = launcher.vehicle_study(pair_set, [name for name in BASELINES if name in against])
        output.publish(report.folder, {"vehicles": report.version})
    scores: dict[str, dict[tuple[str, str], str]] = {}
    for row in csv.DictReader((out / "vehicles" / "metrics.csv").read_text("utf-8").splitlines()):
        scores.setdefault(row["method"], {})[row["trial"], row["metric"]] = (
            f"{float(row['value']):.1f}"
        )
    click.echo("\nWith composited marks, and then on untouched photos and impostors:")
    rows = [[method, *(own.get(key, "-") for key in _COLUMNS)] for method, own in scores.items()]
    common.print_table(["", *_COLUMNS.values()], rows)
    common.print_if_generated(pair_set.root)
    common.print_report_path(out)


COMMANDS = (compare, vehicles, vehicles_demo)
