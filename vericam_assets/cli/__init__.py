"""The `vericam` command. Heavy libraries load only inside the commands that need them."""

import atexit
import gc
import logging
import sys
from typing import Any

import click
from tqdm.contrib.logging import logging_redirect_tqdm

from vericam_assets.cli import (
    benchmark,
    corrections,
    discovery,
    models,
    plates,
    review,
    vehicles,
    watching,
)
from vericam_assets.cli.common import log
from vericam_assets.core.errors import VeriCamError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        # The libraries make millions of lasting objects. Sweeping those, as they load and again at
        # the exit, only slows a command down.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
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


@click.group(
    cls=_Commands,
    commands=[
        *discovery.COMMANDS,
        *benchmark.COMMANDS,
        *plates.COMMANDS,
        *vehicles.COMMANDS,
        *watching.COMMANDS,
        corrections.cameras,
        review.review,
        models.models,
    ],
    context_settings={"show_default": True, "help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="vericam")
def main() -> None:
    """Find the cameras behind traffic images, and split them without camera leakage."""
