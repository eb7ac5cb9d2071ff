"""What the commands share."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from tabulate import tabulate

from vericam_assets.core.files import is_url
from vericam_assets.core.home import home
from vericam_assets.nn.choices import check_device
from vericam_assets.outputs.names import EXPORTS
from vericam_assets.watching.watches import MARGIN

if TYPE_CHECKING:
    from vericam_assets.outputs.folder import Output
    from vericam_assets.pipeline.runtime.launch import Launcher
    from vericam_assets.pipeline.runtime.study_launcher import StudyLauncher

log = logging.getLogger("vericam_assets")


class _Source(click.Path):
    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        return value if is_url(str(value)) else super().convert(value, param, ctx)


SOURCE = _Source(exists=True)
FILE = click.Path(exists=True, dir_okay=False)
FOLDER = click.Path(exists=True, file_okay=False)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)
SEED = click.IntRange(0, 2**32 - 1)
GATE_FAILED = 3
Command = Callable[..., None]


def options(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


device_option = click.option(
    "--device", default="auto", help="auto (a GPU if any), cpu, cuda or cuda:N."
)
out_option = click.option(
    "--out", default="out", type=NEW_FOLDER, help="The folder for the results."
)
output_options = options(device_option, out_option)
alike_option = click.option(
    "--alike", multiple=True, help="Characters to score as one, such as O0."
)
training_options = options(
    click.option("--seed", default=0, type=SEED, help="Seeds splits, training and pairs."),
    click.option("--max-steps", type=click.IntRange(1), help="Stop after so many optimiser steps."),
)
dataset_options = options(
    click.option("--labels", type=FILE, help="Labels from outside the folder."),
    click.option(
        "--protocol",
        "protocols",
        multiple=True,
        type=FILE,
        help="A fixed split; at most one for each scenario.",
    ),
    click.option(
        "--min-images", default=10, type=click.IntRange(1), help="Drop cameras with fewer images."
    ),
)
reader_options = options(
    click.option("--reader", default="cpu", help="The plate reader: cpu, paper, or a TOML file."),
    click.option(
        "--weights",
        help="Its pretrained weights: a file or hf-hub:OWNER/NAME.  [default: pre-train on "
        "generated plates]",
    ),
    alike_option,
)
plan_options = options(
    click.option("--ratios", help="train/val/test or train/test.  [default: 60/20/20]"),
    click.option("--folds", type=int, help="Make this many folds instead."),
    click.option("--seed", type=SEED, help="The same seed gives the same split.  [default: 0]"),
)
export_options = options(
    click.option(
        "--export",
        multiple=True,
        type=click.Choice([*EXPORTS, "none"]),
        help="Also write the split in this form. Can be repeated.",
    ),
    click.option(
        "--copy", is_flag=True, help="Copy the files into exports, so that those can move."
    ),
)
dataset_split_options = options(
    click.option(
        "--balance",
        metavar="COLUMN",
        help="A class column of --labels, `folder` or `none`.  [default: the dataset's classes]",
    ),
    click.option(
        "--keep-together",
        metavar="COLUMN",
        help="Images with one value in this column of --labels share a partition.",
    ),
    click.option(
        "--wait/--no-wait",
        default=None,
        help="In updates, keep a new camera out of the split while it may be a piece of another.",
    ),
    export_options,
)
extend_option = click.option(
    "--extend",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Earlier results, whose camera IDs and splits are to carry over.",
)
margin_option = click.option(
    "--margin",
    default=MARGIN,
    type=click.FloatRange(0, 100),
    help="ARI points by which a new model must beat the champion.",
)


@contextmanager
def _instance(device: str) -> Iterator[Any]:
    """Check what every command needs, and open the persistent Dagster instance."""
    log.info("State: %s", home())
    from vericam_assets.pipeline.runtime.instance import open_instance

    check_device(device)
    with open_instance() as instance:
        yield instance


@contextmanager
def collection_launcher(device: str) -> Iterator["Launcher"]:
    with _instance(device) as instance:
        from vericam_assets.pipeline.collections import collection_definitions
        from vericam_assets.pipeline.runtime.launch import Launcher
        from vericam_assets.pipeline.scope import Scope

        yield Launcher(collection_definitions(Scope()), instance, device)


@contextmanager
def launcher(device: str = "auto") -> Iterator["StudyLauncher"]:
    with _instance(device) as instance:
        from vericam_assets.definitions import defs
        from vericam_assets.pipeline.runtime.study_launcher import StudyLauncher

        yield StudyLauncher(defs, instance, device)


def output(
    out: Path, wanted: Collection[str], settings: Mapping[str, Any]
) -> AbstractContextManager["Output"]:
    """Claim `out` for a study, which may add to a result there that its `settings` name."""
    from vericam_assets.outputs.folder import claim

    named = [settings.get(name) for name in ("dataset", "labels", "splits", "preset", "reader")]
    inputs = [*named, *settings.get("protocols", ()), *settings.get("checkpoints", ())]
    return claim(out, wanted, inputs, adds=True)


def log_experiment(key: str) -> None:
    from vericam_assets.tracking.store import Store

    log.info("MLflow: %s\nExperiment: %s", Store.current().public_uri, key)


def print_if_generated(root: Path) -> None:
    from vericam_assets.synthetic import is_generated

    if is_generated(root):
        click.echo("\nThis data is generated: the scores show that VeriCam runs, not how well.")


def print_report_path(out: Path) -> None:
    click.echo(f"\nReport: {out.resolve() / 'report.html'}")


def print_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    click.echo(tabulate(rows, columns, disable_numparse=True) if rows else "Nothing changed.")
