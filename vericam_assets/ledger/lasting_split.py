"""A split that is only ever added to. No image leaves its partition unless the user says so."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.ledger.book import USER, Event, Ledger, SplitSettings
from vericam_assets.sources.partition_names import SPLITS
from vericam_assets.splitting import fair
from vericam_assets.splitting.doubts import Doubts
from vericam_assets.splitting.plans import title
from vericam_assets.splitting.result import FairSplit
from vericam_assets.splitting.waiting import place_sure_cameras

RESPLIT = "resplit"


def homes(ledger: Ledger) -> pl.DataFrame:
    """Each placed camera's `home`: the first of train, val and test that it is in, or its fold."""
    order = pl.col("partition").replace_strict({n: i for i, n in enumerate(SPLITS)}, default=0)
    return (
        ledger.images.drop_nulls("partition")
        .group_by("camera", "partition")
        .len()
        .sort(order, "len", "partition", descending=[False, True, False])
        .unique("camera", keep="first")
        .select("camera", home="partition")
    )


def camera_table(ledger: Ledger) -> pl.DataFrame:
    """Each camera, with its `images` in the folder, the pictures ever `seen`, and its partition."""
    present = ledger.usable.group_by("camera").len("images")
    return (
        ledger.images.group_by("camera")
        .agg(seen=pl.len(), corrected=pl.any("corrected"))
        .join(present, on="camera", how="left")
        .join(homes(ledger), on="camera", how="left")
        .select("camera", pl.col("images").fill_null(0), "seen", "corrected", partition="home")
        .sort("camera")
    )


def leaks(ledger: Ledger) -> pl.DataFrame:
    """`camera`, `home`, and how many `images` it has in another `partition`."""
    placed = ledger.usable.join(homes(ledger), on="camera")
    astray = placed.filter(pl.col("partition") != pl.col("home"))
    return astray.group_by("camera", "home", "partition").len("images").sort("camera", "partition")


def mend(ledger: Ledger, cameras: Collection[str], by: str) -> Ledger:
    """Move these cameras' images to their homes, which never takes one out of train."""
    images = ledger.images.join(homes(ledger), on="camera", how="left", maintain_order="left")
    astray = pl.col("camera").is_in(list(cameras)) & (pl.col("partition") != pl.col("home"))
    moves = images.filter(astray).group_by("camera", "partition", "home").len().sort(pl.all())
    events = [
        Event("mended", camera, None, count, by, f"from {title(source)} to {title(home)}")
        for camera, source, home, count in moves.rows()
    ]
    mended = images.with_columns(partition=pl.when(astray).then("home").otherwise("partition"))
    return replace(ledger.with_events(*events), images=mended.drop("home"))


def adopt_split(ledger: Ledger, settings: SplitSettings, table: pl.DataFrame) -> Ledger:
    """Take over the partitions in a table of `image` and `split` or `fold`."""
    given = ledger.files.join(table, on="image").select(
        "content", partition=pl.col(settings.plan.column).cast(pl.String)
    )
    once = given.drop_nulls().sort("partition").unique("content", keep="first")
    return replace(ledger, split=settings, images=ledger.images.update(once, on="content"))


def inherit_settings(
    earlier: SplitSettings | None,
    ratios: str | None,
    folds: int | None,
    seed: int | None,
    wait: bool | None = None,
) -> SplitSettings:
    """What is not given stays. Shares may change, and steer new cameras, but partitions may not."""
    before = earlier or SplitSettings()
    if ratios is None and folds is None:
        ratios, folds = before.ratios, before.folds
    seed, wait = before.seed if seed is None else seed, before.wait if wait is None else wait
    wanted = SplitSettings(ratios, folds, seed, wait)
    had, asked = ([title(str(name)) for name in each.plan.shares] for each in (before, wanted))
    if earlier and had != asked:
        raise VeriCamError(
            f"The published split has {some(had)}, and cannot be extended into {some(asked)}. "
            "Keep its partitions, or start a new split."
        )
    return wanted


def extend_split(ledger: Ledger, settings: SplitSettings) -> Ledger:
    """New images follow their camera, and new cameras go where they leak least and fit best."""
    if not ledger.images["partition"].has_nulls():
        return replace(ledger, split=settings)
    pieces = _pieces(ledger).join(homes(ledger), on="camera", how="left", maintain_order="left")
    doubts = Doubts(pieces, ledger.links, ledger.cameras_apart)
    place = place_sure_cameras if settings.wait else fair.place_cameras
    placed = place(pieces, doubts, settings.plan, settings.seed)
    homes_now = pieces.select("camera", home=placed.cast(pl.String)).unique("camera")
    images = ledger.images.join(homes_now, on="camera", how="left", maintain_order="left")
    images = images.with_columns(partition=pl.coalesce("partition", "home")).drop("home")
    return replace(ledger, split=settings, images=images)


def resplit(ledger: Ledger) -> Ledger:
    """Give up the published partitions, and place every camera afresh."""
    if not ledger.split:
        raise VeriCamError("These results have no split. Make one with `vericam split --extend`.")
    cleared = replace(ledger, images=ledger.images.with_columns(partition=pl.lit(None, pl.String)))
    after = extend_split(cleared, ledger.split)
    moved = int(after.images["partition"].ne_missing(ledger.images["partition"]).sum())
    return after.with_events(Event(RESPLIT, images=moved, by=USER))


def _pieces(ledger: Ledger) -> pl.DataFrame:
    """A row for each usable file, and one without `image` for each view that has none left."""
    views = ledger.exemplars.select("view", pl.max("device").over("view"), anchor="content")
    present = ledger.usable.join(views.drop("device"), on="anchor").join(
        ledger.declared, on="image"
    )
    present = present.sort("content", "image")
    gone = (
        ledger.images.join(views, on="anchor", how="left")
        .join(present, on=["view", "camera"], how="anti")
        .sort("content")
        .unique(["view", "camera"], keep="first", maintain_order=True)
    )
    return pl.concat([fair.with_labels(present, ledger.given), gone], how="diagonal")


def placed_images(ledger: Ledger, discovery: DiscoveryResult) -> pl.DataFrame:
    """The result's images, with their labels and the split's column, which is `split` if none."""
    column = (ledger.split or SplitSettings()).plan.column
    partition = pl.col("partition").cast(pl.String if column == "split" else pl.Int64)
    placed = ledger.images.select("content", partition.alias(column))
    return fair.with_labels(discovery.images, ledger.given).join(placed, on="content")


def current_split(ledger: Ledger, discovery: DiscoveryResult | None = None) -> FairSplit:
    """`discovery` is the ledger's result, if that is at hand."""
    assert ledger.split
    plan, discovery = ledger.split.plan, discovery or ledger.result()
    split = fair.judge_split(discovery, plan, placed_images(ledger, discovery), ledger.given)
    return replace(split, lasting=ledger.revision > 1)
