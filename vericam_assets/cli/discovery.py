"""The commands for folders of images without labels."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vericam_assets.cli import common
from vericam_assets.files import read_json
from vericam_assets.outputs.names import AUDIT

if TYPE_CHECKING:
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
    found = _materialise("discover", images, model, {}, (), extend, device, out).metrics
    click.echo(f"Cameras: {found['cameras']:,.0f}, in {found['images']:,.0f} images.")
    common.print_report_path(out)


def _materialise(
    job: str,
    images: str,
    model: str | None,
    settings: dict[str, Any],
    export: Sequence[str],
    extend: Path | None,
    device: str,
    out: Path,
) -> "Result":
    with common.launcher(device) as launcher:
        from vericam_assets.ledger.checks import run_checks
        from vericam_assets.ledger.folders import earlier_split, read_earlier, results_folder
        from vericam_assets.ledger.splits import inherit_settings
        from vericam_assets.outputs.folder import claim
        from vericam_assets.reports.publishing import publish_results, wanted_names
        from vericam_assets.splitting.inputs import read_split_labels

        # Mistakes show before the images are embedded.
        plan, labels = None, settings.get("labels")
        if job == "split":
            asked = (settings[name] for name in ("ratios", "folds", "seed"))
            plan = inherit_settings(earlier_split(extend), *asked)
            settings = settings | {"seed": plan.seed}
        with claim(out, wanted_names(extend, plan, export), [images, labels, model]) as output:
            if plan:
                read_split_labels(
                    Path(images).resolve(), labels and Path(labels), settings["balance"]
                )
            if extend:
                folders = {"extend": str(results_folder(extend)), "out": str(output.folder)}
                job, settings = "extend", settings | folders | {"split": bool(plan)}
            result = launcher.collection(job, images, model, settings)
            publish_results(output, result.folder, Path(images), extend=extend, export=export)
    if extend:
        click.echo(f"Embedded {result.metrics['embedded']:,.0f} images.")
        for check in run_checks(read_earlier(result.folder), output.folder):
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
    result = _materialise("split", images, model, settings, export, extend, device, out)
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
    help="A table of image and split or fold.  [default: the partition folders in IMAGES]",
)
@click.option(
    "--fail-above",
    type=click.FloatRange(0, 1),
    help=f"Exit with {common.GATE_FAILED} if the estimate, from 0 to 1, is above this. What could "
    "not be judged counts as leaking.",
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
    with common.launcher(device) as launcher:
        from vericam_assets.outputs.folder import claim
        from vericam_assets.splitting.inputs import read_given_split

        read_given_split(Path(images).resolve(), Path(splits) if splits else None)
        with claim(out, AUDIT, [images, splits, model], adds=True) as output:
            result = launcher.collection("audit", images, model, {"splits": splits or ""})
            output.publish(result.folder)
    summary = read_json(result.file("audit.json"))
    for name, part in summary["partitions"].items():
        click.echo(f"{name}: {part['images']:,} images; {_leak(part)}")
    for note in summary["notes"]:
        click.echo(note)
    click.echo("A camera that turned to another street goes unseen, so this certifies nothing.")
    common.print_report_path(out)
    # The upper figure has what could not be judged in it already.
    unjudged = 0 if cautious else summary["unjudged_fraction"]
    figure = round(
        summary["leaked_fraction_upper" if cautious else "leaked_fraction"] + unjudged, 4
    )
    if fail_above is not None and not figure <= fail_above:
        why = f", counting {unjudged} that could not be judged" if unjudged else ""
        click.echo(f"Failed: {figure} is above {fail_above}{why}.", err=True)
        sys.exit(common.GATE_FAILED)


def _leak(part: dict[str, float]) -> str:
    return (
        f"leak about {part['leaked_fraction']:.0%}, cautiously {part['leaked_fraction_upper']:.0%}"
    )


COMMANDS = (discover, split, audit)
