"""A split that keeps cameras whole, and likely pieces of one camera together."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from vericam_assets.clustering.graph import Labels
from vericam_assets.core.errors import VeriCamError
from vericam_assets.discovery.cameras import DiscoveryResult, fragment_size
from vericam_assets.discovery.collection import mask_rows
from vericam_assets.parameters import METHOD
from vericam_assets.sources.dataset import MAX_CLASSES
from vericam_assets.sources.labels import Label
from vericam_assets.sources.source import MISSING
from vericam_assets.splitting.leakage import estimate_leak, label_homes
from vericam_assets.splitting.plans import SplitPlan
from vericam_assets.splitting.result import FairSplit
from vericam_assets.splitting.search import FREE, place_groups
from vericam_assets.splitting.ties import inseparable, tied_cameras

_SPLIT = METHOD.splitting


def fair_split(
    discovery: DiscoveryResult, plan: SplitPlan, seed: int, labels: Mapping[str, Label]
) -> FairSplit:
    """A split from scratch."""
    images = with_labels(discovery.images.sort("content", "image"), labels)
    images = images.with_columns(
        camera=pl.coalesce("label", "camera"), home=pl.lit(None, pl.String)
    )
    if (count := inseparable(images).max() + 1) < len(plan.shares):
        as_one = "".join(f", counting those {tie} as one" for tie in tied_cameras(images))
        raise VeriCamError(
            f"Too few cameras to split: {discovery.source} has {count}{as_one}, and "
            f"{len(plan.shares)} partitions need one each. No split of it can test on unseen "
            "cameras."
        )
    placed = place_cameras(images, discovery.links, plan, seed)
    return judge_split(discovery, plan, images.drop("home").with_columns(placed), labels)


def place_cameras(
    pieces: pl.DataFrame, links: pl.DataFrame, plan: SplitPlan, seed: int
) -> pl.Series:
    """Each row's partition. A camera that has a `home` stays there.

    Rows are images in order of content, with their labels. One without `image` stands for a view
    whose files are gone, and has no weight.
    """
    names = pl.Series(plan.column, list(plan.shares))
    groups, present = inseparable(pieces), pieces["image"].is_not_null().to_numpy()
    fixed = np.full(groups.max() + 1, FREE)
    homes = (
        pieces["home"].replace_strict(names.cast(str), range(len(names)), default=FREE).to_numpy()
    )
    # Cameras of one device may have been placed apart. A new one joins the first of them.
    settled = np.flatnonzero(homes != FREE)
    settled = settled[np.argsort(-homes[settled], kind="stable")]
    fixed[groups[settled]] = homes[settled]
    # A photo counts once, however many copies it has.
    counted = present & pieces["copy_of"].is_null().to_numpy()
    sizes, photos = np.bincount(groups, counted), (pieces.filter(counted), groups[counted])
    traits, classes = (
        np.pad(counts, ((0, len(sizes) - len(counts)), (0, 0)))
        for counts in (_traits(*photos), _classes(*photos))
    )
    shares, between = np.array(list(plan.shares.values())), _links(links, pieces, groups)
    placed = place_groups(sizes, traits, between, shares, plan.stakes, seed, fixed, classes)[groups]
    return names[np.where(homes == FREE, placed, homes)]


def judge_split(
    discovery: DiscoveryResult, plan: SplitPlan, images: pl.DataFrame, labels: Mapping[str, Label]
) -> FairSplit:
    """`images` are the discovery's, with their labels and the plan's column."""
    images = images.sort("image")
    part = pl.col(plan.column)
    leaks = {}
    for name in plan.shares:
        held = images.filter(part == name)
        others = images.filter(part == "train" if plan.column == "split" else part != name)
        if name != "train" and len(held) and len(others):
            leaks[name] = estimate_leak(discovery, others, held, ours=True)
    absent = sorted(
        labels.keys() - {*discovery.catalogue["image"], *mask_rows(discovery.catalogue)["image"]}
    )
    missing = pl.DataFrame({"image": absent}, {"image": pl.String}).with_columns(
        reason=pl.lit(MISSING)
    )
    return FairSplit(plan, images, leaks, discovery.skipped.vstack(missing), discovery.notes)


def with_labels(images: pl.DataFrame, labels: Mapping[str, Label]) -> pl.DataFrame:
    """Classes that the labels give take the place of the dataset's own."""
    unknown = Label()
    given = [labels.get(image, unknown) for image in images["image"]]
    images = images.with_columns(
        label=pl.Series([label.camera for label in given], dtype=pl.String),
        category=pl.Series([label.category for label in given], dtype=pl.String),
        together=pl.Series([label.together for label in given], dtype=pl.String),
    )
    if not images["category"].count():
        images = images.with_columns(category="folder")
    one = pl.when(pl.col("category").is_not_null()).then(pl.concat_list("category"))
    return images.with_columns(classes=one) if images["category"].count() else images


def _traits(images: pl.DataFrame, groups: Labels) -> NDArray:
    """For each group, its images that are dark, darker than most, and in a fragment.

    Fragments are often odd frames. They leak least when held out, which would make test too hard.
    """
    daylight = images["daylight"].to_numpy()
    columns = [
        daylight < level for level in (_SPLIT.dark_below, *np.quantile(daylight, [1 / 3, 2 / 3]))
    ]
    columns.append(np.bincount(groups)[groups] <= fragment_size(groups))
    return np.column_stack([np.bincount(groups, column) for column in columns])


def _classes(images: pl.DataFrame, groups: Labels) -> NDArray:
    """For each group, its images of each class. Past a limit, the rarest classes are left out."""
    rows = (
        images.select("classes", group=groups).explode("classes", empty_as_null=False).drop_nulls()
    )
    common = (
        rows.group_by("classes").len().sort("len", "classes").tail(MAX_CLASSES).with_row_index()
    )
    rows, counts = rows.join(common, on="classes"), np.zeros((groups.max() + 1, len(common)))
    np.add.at(counts, (rows["group"].to_numpy(), rows["index"].to_numpy()), 1)
    return counts


def _links(links: pl.DataFrame, images: pl.DataFrame, groups: Labels) -> sparse.csr_array:
    """Between two groups: how likely they are to be one camera, with turns out of sight."""
    # Labelled cameras are taken to differ, unless a few of them look like one.
    alike = label_homes(images).filter(pl.len().over("view").is_between(2, _SPLIT.few_alike))[
        "label"
    ]
    pieces = (
        images.with_columns(group=groups)
        .group_by("view", "group")
        .agg(open=pl.col("label").is_in(alike.implode()).fill_null(True).any())
    )
    # Two groups in one view are there because labels or their neighbours parted them.
    itself = pieces.select(first="view", second="view", probability=0.5).unique()
    ends = (("first", "second"), ("second", "first"))
    pairs = (
        pl.concat(
            [*(links.select(first=a, second=b, probability="affinity") for a, b in ends), itself]
        )
        .join(pieces.filter("open"), left_on="first", right_on="view")
        .join(pieces, left_on="second", right_on="view", suffix="_2")
        .filter(pl.col("group") != pl.col("group_2"))
        .group_by(a=pl.min_horizontal("group", "group_2"), b=pl.max_horizontal("group", "group_2"))
        .agg(pl.col("probability").max())
    )
    a, b, probability = (pairs[column].to_numpy() for column in ("a", "b", "probability"))
    half = sparse.csr_array((probability, (a, b)), shape=(groups.max() + 1,) * 2)
    return (half + half.T).tocsr()
