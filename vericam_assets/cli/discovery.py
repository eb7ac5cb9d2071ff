"""The commands for datasets without camera labels."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vericam_assets.cli import common
from vericam_assets.core.files import read_json
from vericam_assets.outputs.names import WARNINGS
from vericam_assets.outputs.record import Record

if TYPE_CHECKING:
    from vericam_assets.workflow.results import Result

# What to hand to training code.
_STARTS = re.compile(r"yolo/data(-fold-0)?\.yaml|coco/train(-fold-0)?\.json|voc|masks|imagefolder")
_collection_options = common.options(
    click.argument("images", metavar="SOURCE", type=common.SOURCE),
    click.option("--model", help="A models:/ URI, a checkpoint, or built-in.  [default: built-in]"),
)


@click.command()
@_collection_options
@common.extend_option
@common.output_options
def discover(images: str, model: str | None, extend: Path | None, device: str, out: Path) -> None:
    """Find the cameras in a dataset.

    SOURCE is a folder, a .zip, a data.yaml, a COCO file, or an address such as s3://bucket/prefix.
    """
    found = _materialise("discover", images, model, device, {}, out, extend).metrics
    click.echo(f"Cameras: {found['cameras']:,.0f}, in {found['images']:,.0f} images.")
    common.print_report_path(out)


def _materialise(job: str, images: str, model: str | None, device: str, *more: Any) -> "Result":
    with common.collection_launcher(device) as launcher:
        from vericam_assets.workflow.commands import run_command

        *_, result = run_command(launcher.collection, job, images, model, *more)
    if "embedded" in result.metrics:
        click.echo(f"Embedded {result.metrics['embedded']:,.0f} images.")
    if result.file(WARNINGS).exists():
        click.echo(result.file(WARNINGS).read_text(encoding="utf-8"), nl=False)
    return result


@click.command()
@_collection_options
@common.plan_options
@common.extend_option
@click.option("--labels", type=common.FILE, help="Known cameras (image,camera), for some or all.")
@common.dataset_split_options
@common.output_options
def split(
    images: str,
    model: str | None,
    export: Sequence[str],
    copy: bool,
    extend: Path | None,
    device: str,
    out: Path,
    **settings: Any,
) -> None:
    """Split a dataset, keeping cameras apart.

    SOURCE is as for `discover`. A dataset with annotations comes back in its own format.
    """
    result = _materialise("split", images, model, device, settings, out, extend, export, copy)
    summary = read_json(result.file("split.json"))
    for name, part in summary["partitions"].items():
        size = f"{part['images']:7,} images ({part['share']:5.1%}), {part['cameras']:,} cameras"
        click.echo(f"{name:8}{size}" + (f"; {_leak(part)}" if "leaked_fraction" in part else ""))
    for note in summary["notes"]:
        click.echo(f"Note: {note}")
    _print_paths(out)


def _print_paths(out: Path) -> None:
    record = Record.load(out.expanduser()) or Record()
    starts = list(filter(_STARTS.fullmatch, record.files))
    # A pool has no train.
    for name in starts or {"coco/test.json"} & record.files.keys():
        click.echo(f"Export: {out.resolve() / name}")
    common.print_report_path(out)


@click.command()
@_collection_options
@click.option(
    "--splits",
    type=common.FILE,
    help="A table of image and split or fold.  [default: the dataset's own split]",
)
@click.option(
    "--against",
    metavar="TRAIN",
    type=common.SOURCE,
    help="Hold all of SOURCE out from this dataset.",
)
@click.option(
    "--fail-above",
    type=click.FloatRange(0, 1),
    help=f"Exit with {common.GATE_FAILED} if the estimate, from 0 to 1, is above this. What could "
    "not be judged counts as leaking.",
)
@click.option("--cautious", is_flag=True, help="Hold the upper bound to --fail-above instead.")
@common.export_options
@common.output_options
def audit(
    images: str,
    model: str | None,
    splits: str | None,
    against: str | None,
    fail_above: float | None,
    cautious: bool,
    export: Sequence[str],
    copy: bool,
    device: str,
    out: Path,
) -> None:
    """Estimate how much a split leaks, and say which images do.

    SOURCE is as for `discover`. An export is the dataset as it is split, less those images.
    """
    from vericam_assets.sources.paired import AGAINST

    images = f"{images}{AGAINST}{against}" if against else images
    options = {"splits": splits or ""}
    result = _materialise("audit", images, model, device, options, out, None, export, copy)
    summary = read_json(result.file("audit.json"))
    for name, part in summary["partitions"].items():
        click.echo(f"{name}: {part['images']:,} images; {_leak(part)}")
        visible, hidden = (
            part["visible_fraction"],
            part["leaked_fraction"] - part["visible_fraction"],
        )
        click.echo(
            f"  {visible:.0%} found in train, and {hidden:.0%} allowed for cameras that turned out "
            f"of sight. images.csv marks {part['leaking_images']:,} as leaking."
        )
    for note in summary["notes"]:
        click.echo(note)
    _print_paths(out)
    # The upper bound has what could not be judged in it already.
    unjudged = 0 if cautious else summary["unjudged_fraction"]
    figure = round(
        summary["leaked_fraction_upper" if cautious else "leaked_fraction"] + unjudged, 4
    )
    if fail_above is not None and not figure <= fail_above:
        why = f", counting {unjudged} that could not be judged" if unjudged else ""
        click.echo(f"Failed: {figure} is above {fail_above}{why}.", err=True)
        sys.exit(common.GATE_FAILED)


def _leak(part: dict[str, float]) -> str:
    estimate, upper = part["leaked_fraction"], part["leaked_fraction_upper"]
    return f"estimated leak {estimate:.0%} (at most {upper:.0%})"


COMMANDS = (discover, split, audit)
