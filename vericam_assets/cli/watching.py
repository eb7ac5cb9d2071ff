"""The commands that keep a folder's results current."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from vericam_assets.cli import common
from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.home import home
from vericam_assets.watching import watches

_SECONDS = click.FloatRange(0, 1e9)
_EXPERIMENT = ("preset", "labels", "protocols", "min_images")


@click.command()
@click.argument("images", type=common.SOURCE)
@click.option("--out", default="out", type=click.Path(file_okay=False), help="Gets current/.")
@click.option("--model", help="A models:/ URI, a checkpoint, or built-in.  [default: built-in]")
@common.plan_options
@common.dataset_split_options
@common.extend_option
@click.option("--mend/--no-mend", help="Mend the split as soon as it turns out to leak.")
@click.option(
    "--settle", default=watches.Watch.settle, type=_SECONDS, help="Seconds a file must rest first."
)
@click.option(
    "--stale-after",
    default=watches.Watch.stale_after,
    type=click.FloatRange(1, 1e9),
    help="Seconds behind at which `status` fails.",
)
@click.option("--retrain/--no-retrain", help="Also train on the folder's labels, on a schedule.")
@common.margin_option
@click.option("--preset", default="default", help="With --retrain, as for `run`.")
@click.option(
    "--labels", type=common.FILE, help="For --balance and --keep-together, and for --retrain."
)
@click.option(
    "--protocol", "protocols", multiple=True, type=common.FILE, help="With --retrain, as for `run`."
)
@click.option("--min-images", default=10, type=click.IntRange(1), help="The same.")
@click.pass_context
def watch(context: click.Context, images: str, extend: Path | None, **options: Any) -> None:
    """Keep the cameras and split of IMAGES current.

    IMAGES is a folder or a bucket. For one that is watched already, this changes the options
    that you give.
    """
    common.log.info("State: %s", home())
    from vericam_assets.watching.registration import register
    from vericam_assets.watching.status import sensor_is_alive

    given = {
        name: value
        for name, value in options.items()
        if context.get_parameter_source(name) != ParameterSource.DEFAULT
    }
    training = {name: given.pop(name) for name in _EXPERIMENT if name in given}
    if "labels" in training and given.keys() & {"balance", "keep_together"}:
        given["labels"] = training["labels"] if given.get("retrain") else training.pop("labels")
    if given.get("retrain"):
        from vericam_assets.workflow.experiments import Experiment

        experiment = Experiment(images, **training).register()
        experiment.read_labels()
        given["retrain"] = experiment.key
        # A watch can be added while the registry is down.
        with suppress(VeriCamError):
            common.log.info("Its model is %s.", experiment.model_name)
    elif training:
        raise VeriCamError(
            "--preset, --protocol and --min-images need --retrain. So does --labels, without "
            "--balance or --keep-together."
        )
    elif "retrain" in given:
        given["retrain"] = None
    added = register(images, given, str(extend) if extend else None)
    click.echo(f"Watching {added.images}. Results go to {Path(added.out, 'current')}.")
    if not sensor_is_alive():
        click.echo("Run `vericam serve` or `vericam ui` to keep them current, or `vericam update`.")


@click.command()
@click.argument("images")
def unwatch(images: str) -> None:
    """Stop watching IMAGES. Its results and IDs stay."""
    for stopped in watches.unwatch(images):
        click.echo(f"No longer watching {stopped.images}.")


@click.command()
@click.argument("images", required=False)
@click.option("--refit", is_flag=True, help="Group all the images into views afresh.")
@common.device_option
def update(images: str | None, refit: bool, device: str) -> None:
    """Update one watch or all, now and without a daemon."""
    chosen, failures = watches.find_watches(images), []
    with common.collection_launcher(device) as launcher:
        for each in chosen:
            try:
                click.echo(f"{each.images}: {launcher.update(each, refit)}")
            except (VeriCamError, OSError) as error:
                failures.append(str(error))
    if failures:
        raise VeriCamError("\n".join(failures))


@click.command()
@click.argument("images", required=False)
@common.device_option
def retrain(images: str | None, device: str) -> None:
    """Retrain now, as the schedule would."""
    if not (chosen := [each for each in watches.find_watches(images) if each.retrain]):
        raise VeriCamError("Nothing to retrain. Watch a labelled dataset with --retrain.")
    with common.launcher(device) as launcher:
        for each in chosen:
            click.echo(launcher.retrain(each))


@click.command()
@click.argument("images", required=False)
@click.option("--json", "as_json", is_flag=True, help="For scripts.")
def status(images: str | None, as_json: bool) -> None:
    """Say whether the watches are current.

    Exits with 1 if one is stale or failing, or else with 3 if one's split leaks.
    """
    from vericam_assets.watching import status as states

    found = states.statuses(watches.find_watches(images) if images else watches.active_watches())
    reports = [each.as_json() for each in found]
    seen = {report["state"] for report in reports}
    code = (
        1
        if seen & {states.STALE, states.FAILING}
        else common.GATE_FAILED * (states.LEAKING in seen)
    )
    daemon = states.sensor_is_alive()
    if as_json:
        summary = {"format": watches.FORMAT, "ok": not code, "daemon": daemon, "watches": reports}
        click.echo(json.dumps(summary, indent=1))
    else:
        click.echo(f"State: {home()}\nThe daemon is {'running' if daemon else 'not running'}.")
        click.echo("\n".join(map(_describe, reports)) or "No folder is watched.")
    sys.exit(code)


def _describe(report: dict[str, Any]) -> str:
    lines = [f"\n{report['folder']}: {report['state']}"]
    if report["revision"]:
        lines.append(
            "{images:,} images from {cameras:,} cameras, {skipped:,} skipped, in {out}".format(
                **report
            )
        )
        # The revision that `split` made has no time, so that a repeat gives the same files.
        when = f", of {report['time']}" if report["time"] else ""
        lines.append(f"Revision {report['revision']}{when}. Model: {report['model']}.")
    lines += dict.fromkeys(filter(None, [report["reason"], *report["failed_checks"].values()]))
    return "\n  ".join(lines)


@click.command()
def serve() -> None:
    """Keep the watches current, without any UI."""
    common.log.info("State: %s", home())
    from vericam_assets.pipeline.runtime.servers import run_servers

    run_servers(with_ui=False)


@click.command()
def ui() -> None:
    """Start the Dagster and MLflow UIs, and keep the watches current."""
    common.log.info("State: %s", home())
    from vericam_assets.pipeline.runtime.servers import run_servers

    run_servers(with_ui=True)


@click.command()
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@click.option(
    "--runs-older-than",
    metavar="DAYS",
    type=click.FloatRange(0, 1e5),
    help="Also delete Dagster's history of such updates.",
)
def gc(dry_run: bool, runs_older_than: float | None) -> None:
    """Free caches and superseded results."""
    common.log.info("State: %s", home())
    from vericam_assets.pipeline.runtime.cleaning import collect_garbage, forget_updates

    for kind, size in collect_garbage(dry_run=dry_run).items():
        click.echo(f"{'Would free' if dry_run else 'Freed'} {size / 1e6:,.1f} MB of {kind}.")
    if runs_older_than is not None:
        count = forget_updates(runs_older_than, dry_run=dry_run)
        click.echo(f"{'Would delete' if dry_run else 'Deleted'} {count:,} runs.")


COMMANDS = (watch, unwatch, update, retrain, status, serve, ui, gc)
