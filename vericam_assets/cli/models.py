"""`vericam models`: the registry's versions, and which of them is champion."""

import json
import sys
from collections import defaultdict
from dataclasses import asdict
from functools import partial

import click

from vericam_assets.cli import common
from vericam_assets.core.errors import VeriCamError
from vericam_assets.nn.model_kinds import EMBEDDER

_SUMMARIES = {
    "model of cameras": "  ARI {val_ari} on its {val_cameras} validation cameras\n"
    "  Trained on {train_images} images from {train_cameras} cameras of {dataset}\n",
    "plate reader": "  Plates {val_plate_accuracy} and characters {val_character_accuracy} on its "
    "{val_plates} validation plates\n  Trained on {train_plates} plates of {dataset}\n",
    "vehicle verifier": "  Accuracy {val_accuracy} on its validation vehicles\n"
    "  Trained on {train_vehicles} vehicles of {dataset}\n",
}
_LINEAGE = "  Experiment {experiment}, data version {data_version}"
_json_option = click.option("--json", "as_json", is_flag=True, help="With every tag, for scripts.")


@click.group(invoke_without_command=True)
@_json_option
@click.pass_context
def models(context: click.Context, as_json: bool) -> None:
    """List, promote and roll back registered models."""
    if not context.invoked_subcommand:
        context.invoke(list_models, as_json=as_json)


@models.command("list")
@click.argument("name", required=False)
@_json_option
def list_models(name: str | None, as_json: bool) -> None:
    """Each version, with its scores and lineage."""
    from vericam_assets.tracking.store import Store
    from vericam_assets.tracking.versions import VERDICT, list_versions

    versions = list_versions(Store.current(), name)
    if as_json:
        click.echo(json.dumps([{"uri": v.uri, **asdict(v)} for v in versions], indent=1))
        return
    if not versions:
        click.echo("No model is registered. `vericam run` adds one.")
    for version in versions:
        tags = defaultdict(lambda: "?", version.tags)
        aliases = "".join(f" @{alias}" for alias in version.aliases)
        click.echo(f"{version.uri}{aliases}, of {version.created}")
        summary = _SUMMARIES[version.kind].format_map(tags)
        click.echo(summary + _LINEAGE.format_map(tags) + f", run {version.run}")
        if VERDICT in version.tags:
            click.echo(f"  {tags[VERDICT][0].upper()}{tags[VERDICT][1:]}")


@models.command()
@click.argument("name")
@click.argument("version", type=click.IntRange(1), required=False)
@common.margin_option
@click.option("--force", is_flag=True, help="Without an evaluation.")
@common.device_option
def promote(name: str, version: int | None, margin: float, force: bool, device: str) -> None:
    """Make VERSION, or else the challenger, champion if it wins.

    A refusal exits with 3.
    """
    from vericam_assets.benchmark.challenge import compare_models
    from vericam_assets.tracking import promotion
    from vericam_assets.tracking.store import Store
    from vericam_assets.tracking.versions import CHALLENGER, CHAMPION, find_version

    uri = f"models:/{name}/{version}" if version else f"models:/{name}@{CHALLENGER}"
    found = find_version(store := Store.current(), uri)
    if found.kind != EMBEDDER and not (force or CHAMPION in found.aliases):
        raise VeriCamError(
            f"{found.uri} was evaluated when it was trained. To overrule that, add --force."
        )
    verdict = promotion.promote(
        store, found, None if force else partial(compare_models, margin, device)
    )
    click.echo(f"{found.uri}: {verdict.reason}.")
    sys.exit(0 if verdict.won else common.GATE_FAILED)


@models.command()
@click.argument("name")
def rollback(name: str) -> None:
    """Go back to the champion before this one."""
    from vericam_assets.tracking.store import Store
    from vericam_assets.tracking.versions import roll_back

    deposed, restored = roll_back(Store.current(), name)
    click.echo(f"Version {restored} of {name} is champion again, in place of {deposed}.")
