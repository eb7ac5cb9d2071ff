"""The commands for folders of images without labels."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vericam_assets.cli import common
from vericam_assets.files import read_json

if TYPE_CHECKING:
    from vericam_assets.pipeline.launch import Launcher
    from vericam_assets.pipeline.storage import Result

_collection_options = common.options(
    click.argument("images", type=common.FOLDER),
    click.option("--model", help="A models:/ URI or a checkpoint, in place of the built-in model."),
)


@click.command()
@_collection_options
@common.extend_option
@common.output_options
def discover(images: str, model: str | None, extend: Path | None, device: str, out: Path) -> None:
    """Find the cameras in a folder of IMAGES."""
    with common.launcher(out, device) as launcher:
        found = _materialise(launcher, "discover", images, model, {}, extend, out).metrics
    click.echo(f"Cameras: {found['cameras']:,.0f}, in {found['images']:,.0f} images.")
    common.print_report_path(out)


def _materialise(
    launcher: "Launcher",
    job: str,
    images: str,
    model: str | None,
    settings: dict[str, Any],
    extend: Path | None,
    out: Path,
) -> "Result":
    from vericam_assets.ledger.checks import run_checks
    from vericam_assets.ledger.folders import read_earlier, results_folder
    from vericam_assets.reports.output import holding

    with holding(out, extend):
        if not extend:
            return launcher.collection(job, images, model, settings, out)
        going_on = settings | {"extend": str(results_folder(extend)), "split": job == "split"}
        result = launcher.collection("extend", images, model, going_on, out)
    click.echo(f"Embedded {result.metrics['embedded']:,.0f} images.")
    for check in run_checks(read_earlier(result.folder)):
        if not check.passed:
            click.echo(f"Warning: {check.message}")
    return result


@click.command()
@_collection_options
@common.plan_options
@common.extend_option
@click.option("--labels", type=common.FILE, help="Known cameras (image,camera), for some or all.")
@click.option("--balance", metavar="COLUMN", help="A class column of --labels, or `folder`.")
@click.option(
    "--export",
    multiple=True,
    type=click.Choice(["imagefolder", "yolo", "protocol"]),
    help="Also write the split in this form. Can be repeated.",
)
@common.output_options
def split(
    images: str,
    model: str | None,
    export: Sequence[str],
    extend: Path | None,
    device: str,
    out: Path,
    **settings: Any,
) -> None:
    """Split a folder of IMAGES, keeping cameras apart."""
    with common.launcher(out, device) as launcher:
        from vericam_assets.ledger.book import SplitSettings
        from vericam_assets.ledger.folders import planned
        from vericam_assets.splitting.exports import check_exports, export_split
        from vericam_assets.splitting.inputs import read_split_labels

        # Mistakes show before the images are embedded.
        root, labels = Path(images).resolve(), settings["labels"] and Path(settings["labels"])
        check_exports(export, planned(SplitSettings(settings["ratios"], settings["folds"]), extend))
        read_split_labels(root, labels, settings["balance"])
        result = _materialise(launcher, "split", images, model, settings, extend, out)
    export_split(root, result.table("splits"), export, out)
    summary = read_json(result.file("split.json"))
    for name, part in summary["partitions"].items():
        size = f"{part['images']:7,} images ({part['share']:5.1%}), {part['cameras']:,} cameras"
        click.echo(f"{name:8}{size}" + (f"; {_leak(part)}" if "leaked_fraction" in part else ""))
    for note in summary["notes"]:
        click.echo(f"Note: {note}")
    common.print_report_path(out)


@click.command()
@_collection_options
@click.option(
    "--splits",
    type=common.FILE,
    help="A table of image,split.  [default: the train, val and test folders in IMAGES]",
)
@click.option(
    "--fail-above",
    type=click.FloatRange(0, 1),
    help=f"Exit with {common.GATE_FAILED} if the estimate, from 0 to 1, is above this.",
)
@click.option("--cautious", is_flag=True, help="Hold the upper figure to --fail-above instead.")
@common.output_options
def audit(
    images: str,
    model: str | None,
    splits: str | None,
    fail_above: float | None,
    cautious: bool,
    device: str,
    out: Path,
) -> None:
    """Estimate how much a split of IMAGES leaks."""
    with common.launcher(out, device) as launcher:
        from vericam_assets.splitting.inputs import read_given_split

        read_given_split(Path(images).resolve(), Path(splits) if splits else None)
        result = launcher.collection("audit", images, model, {"splits": splits}, out)
    summary = read_json(result.file("audit.json"))
    for name, part in summary["partitions"].items():
        click.echo(f"{name}: {part['images']:,} images; {_leak(part)}")
    if skipped := summary["skipped_images"]:
        click.echo(f"Images of the split that could not be judged: {skipped:,}. See skipped.csv.")
    click.echo("A camera that turned to another street goes unseen, so this certifies nothing.")
    common.print_report_path(out)
    figure = summary["leaked_fraction_upper" if cautious else "leaked_fraction"]
    if fail_above is not None and not figure <= fail_above:
        click.echo(f"Failed: {figure} is above {fail_above}.", err=True)
        sys.exit(common.GATE_FAILED)


def _leak(part: dict[str, float]) -> str:
    return (
        f"leak about {part['leaked_fraction']:.0%}, cautiously {part['leaked_fraction_upper']:.0%}"
    )


COMMANDS = (discover, split, audit)
