"""`vericam cameras`: look at the cameras in lasting results, and correct them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vericam_assets.cli import common

if TYPE_CHECKING:
    from vericam_assets.ledger.book import Ledger
    from vericam_assets.workflow.correcting import Results

_results_option = click.option(
    "--out",
    metavar="DIR",
    help="The results: a watched folder, or the --out of `watch`, `discover` or `split`.  "
    "[default: the only watch, or else out]",
)


@click.group()
def cameras() -> None:
    """List and correct cameras. Corrections outlive every re-run."""


@cameras.command("list")
@_results_option
def list_cameras(out: str | None) -> None:
    """Each camera, with its images and its partition."""
    from vericam_assets.ledger.folders import read_earlier
    from vericam_assets.ledger.lasting_split import camera_table
    from vericam_assets.workflow.correcting import Results

    table = camera_table(read_earlier(Results.named(out).folder))
    common.print_table(table.columns, table.rows())


@cameras.command()
@click.argument("names", metavar="CAMERA...", nargs=-1, required=True)
@_results_option
def merge(names: Sequence[str], out: str | None) -> None:
    """Make several cameras one, under the first ID."""
    from vericam_assets.ledger import corrections

    _correct(out, lambda ledger: corrections.merge(ledger, names))


@cameras.command()
@click.argument("first", metavar="CAMERA")
@click.argument("second", metavar="CAMERA")
@_results_option
def separate(first: str, second: str, out: str | None) -> None:
    """Say that two cameras are not one."""
    from vericam_assets.ledger import corrections

    _correct(out, lambda ledger: corrections.separate(ledger, first, second))


@cameras.command()
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@click.argument("camera")
@_results_option
def move(images: Sequence[str], camera: str, out: str | None) -> None:
    """Give images to CAMERA, or to a `new` one."""
    from vericam_assets.ledger import corrections

    _correct(out, lambda ledger: corrections.move(ledger, images, camera))


@cameras.command()
@click.argument("camera")
@click.argument("name")
@_results_option
def rename(camera: str, name: str, out: str | None) -> None:
    """Give CAMERA an ID of your own."""
    from vericam_assets.ledger import corrections

    _correct(out, lambda ledger: corrections.rename(ledger, camera, name))


@cameras.command()
@click.argument("table", type=common.FILE)
@_results_option
def apply(table: str, out: str | None) -> None:
    """Make all the corrections in a table of action, first and second, or none.

    The actions are merge, separate, move and rename.
    """
    from vericam_assets.ledger.correction_tables import apply_table, read_corrections

    rows = read_corrections(Path(table))
    _correct(out, lambda ledger: apply_table(ledger, rows))


@cameras.command()
@_results_option
def undo(out: str | None) -> None:
    """Take back the latest correction of cameras."""
    from vericam_assets.ledger import undoing
    from vericam_assets.workflow.correcting import Results

    _publish(Results.named(out), undoing.undo)


@cameras.command()
@_results_option
def resplit(out: str | None) -> None:
    """Split the corrected cameras afresh. A copy of the earlier split is kept."""
    from vericam_assets.workflow.correcting import Results

    results = Results.named(out)
    _publish(results, lambda ledger: results.repaired(ledger, resplit=True))


@cameras.command()
@click.argument("names", metavar="[CAMERA]...", nargs=-1)
@_results_option
def mend(names: Sequence[str], out: str | None) -> None:
    """Gather a leaking camera's images in one partition.

    They go from test to val or train, and from val to train. None ever leaves train.
    """
    from vericam_assets.ledger import corrections
    from vericam_assets.workflow.correcting import Results

    _publish(Results.named(out), lambda ledger: corrections.mend(ledger, names))


def _correct(out: str | None, correction: Callable[["Ledger"], "Ledger"]) -> None:
    from vericam_assets.ledger.undoing import noted
    from vericam_assets.workflow.correcting import Results

    _publish(Results.named(out), lambda ledger: noted(ledger, correction(ledger)))


def _publish(results: "Results", change: Callable[["Ledger"], "Ledger"]) -> None:
    from vericam_assets.ledger.drift_and_leaks import leak_check

    ledger = results.correct(change)
    click.echo(f"Changed {results}, to revision {ledger.revision}:")
    events = ledger.events.filter(revision=ledger.revision).drop("revision", "time", "by")
    common.print_table(events.columns, events.rows())
    if not (check := leak_check(ledger, results.folder)).passed:
        click.echo(check.message)
