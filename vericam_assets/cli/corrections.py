"""`vericam cameras`: look at the cameras in lasting results, and correct them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vericam_assets.cli import common
from vericam_assets.core.errors import VeriCamError, command
from vericam_assets.core.files import LEDGER
from vericam_assets.watching.watches import Watch, active_watches, matching_watches

if TYPE_CHECKING:
    from vericam_assets.ledger.book import Ledger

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
    from vericam_assets.ledger.folders import CURRENT, read_earlier
    from vericam_assets.ledger.lasting_split import camera_table

    results = _results(out)
    if isinstance(results, Watch):
        # A plain `discover` may have left a ledger of its own in the same --out.
        results = Path(results.out, CURRENT)
    table = camera_table(read_earlier(results))
    common.print_table(table.columns, table.rows())


@cameras.command()
@click.argument("names", metavar="CAMERA...", nargs=-1, required=True)
@_results_option
def merge(names: Sequence[str], out: str | None) -> None:
    """Make several cameras one, under the first ID."""
    from vericam_assets.ledger import corrections

    _correct(out, lambda ledger: corrections.merge(ledger, names))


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
@click.argument("names", metavar="[CAMERA]...", nargs=-1)
@_results_option
def mend(names: Sequence[str], out: str | None) -> None:
    """Gather a leaking camera's images in one partition.

    They go from test to val or train, and from val to train. None ever leaves train.
    """
    from vericam_assets.ledger import corrections

    _correct(out, lambda ledger: corrections.mend(ledger, names))


def _results(out: str | None) -> Watch | Path:
    from vericam_assets.ledger.folders import CURRENT, REVISIONS

    if out is None:
        found = active_watches()
    elif (folder := Path(out).resolve()).parent.name == REVISIONS:
        found = matching_watches(folder.parents[1])
    elif folder.name == LEDGER:
        return folder.parent
    elif Path(out).name == CURRENT:
        found = matching_watches(Path(out).parent)
    elif (found := matching_watches(out)) and (folder / LEDGER).exists():
        raise VeriCamError(
            f"{out} belongs to a watch, and has results of its own too. Give --out "
            f"{Path(found[0].out, CURRENT)} for the watch, or --out {folder / LEDGER} for those."
        )
    if len(found) > 1:
        raise VeriCamError("Several folders are watched. Name one with --out.")
    return found[0] if found else Path(out or "out").expanduser().resolve()


def _correct(out: str | None, correction: Callable[["Ledger"], "Ledger"]) -> None:
    from vericam_assets.ledger.corrections import NoSuchCameraError
    from vericam_assets.ledger.drift_and_leaks import leak_check
    from vericam_assets.ledger.folders import CURRENT

    results = _results(out)
    folder = Path(results.out, CURRENT) if isinstance(results, Watch) else results
    try:
        if isinstance(results, Watch):
            from vericam_assets.watching.update import correct_watch

            ledger = correct_watch(results, correction)
        else:
            from vericam_assets.workflow.commands import correct_results

            ledger = correct_results(results, correction)
    except NoSuchCameraError as error:
        listing = command("cameras", "list", "--out", folder)
        raise VeriCamError(f"{error} To see those in {folder}, run: {listing}") from error
    whose = f"the watch of {results.images}" if isinstance(results, Watch) else "the results"
    click.echo(f"Changed {whose} in {folder}, to revision {ledger.revision}:")
    events = ledger.events.filter(revision=ledger.revision).drop("revision", "time", "by")
    common.print_table(events.columns, events.rows())
    if not (check := leak_check(ledger, folder)).passed:
        click.echo(check.message)
