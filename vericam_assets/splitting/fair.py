"""A split that keeps cameras whole, and likely pieces of one camera together."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from vericam_assets.clustering.graph import Labels
from vericam_assets.core.errors import VeriCamError
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.discovery.collection import mask_rows
from vericam_assets.parameters import METHOD
from vericam_assets.sources.dataset import MAX_CLASSES
from vericam_assets.sources.labels import Label
from vericam_assets.sources.source import MISSING
from vericam_assets.splitting.doubts import Doubts
from vericam_assets.splitting.leakage import Estimator, Leak
from vericam_assets.splitting.plans import SplitPlan
from vericam_assets.splitting.result import FairSplit, spare
from vericam_assets.splitting.search import FREE, place_groups
from vericam_assets.splitting.ties import inseparable, tied_cameras

_SPLIT = METHOD.splitting


def fair_split(
    discovery: DiscoveryResult, plan: SplitPlan, seed: int, labels: Mapping[str, Label]
) -> FairSplit:
    """A split from scratch."""
    return judge_split(discovery, plan, place_afresh(discovery, plan, seed, labels), labels)


def place_afresh(
    discovery: DiscoveryResult, plan: SplitPlan, seed: int, labels: Mapping[str, Label]
) -> pl.DataFrame:
    """The discovery's images, with their labels and the plan's column."""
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
    placed = place_cameras(images, Doubts(images, discovery.links, discovery.apart), plan, seed)
    return images.drop("home").with_columns(placed)


def place_cameras(pieces: pl.DataFrame, doubts: Doubts, plan: SplitPlan, seed: int) -> pl.Series:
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
    group_of = np.zeros(len(doubts), np.int64)
    group_of[doubts.numbers(pieces["camera"])] = groups
    shares, between = np.array(list(plan.shares.values())), _links(doubts, group_of)
    placed = place_groups(sizes, traits, between, shares, plan.stakes, seed, fixed, classes)[groups]
    return names[np.where(homes == FREE, placed, homes)]


def judge_split(
    discovery: DiscoveryResult, plan: SplitPlan, images: pl.DataFrame, labels: Mapping[str, Label]
) -> FairSplit:
    """`images` are the discovery's, with their labels and the plan's column."""
    images = images.sort("image")
    leaks = leaks_of(estimator_of(discovery, plan, images), plan)
    absent = sorted(
        labels.keys() - {*discovery.catalogue["image"], *mask_rows(discovery.catalogue)["image"]}
    )
    missing = pl.DataFrame({"image": absent}, {"image": pl.String}).with_columns(
        reason=pl.lit(MISSING)
    )
    return FairSplit(plan, images, leaks, discovery.skipped.vstack(missing), discovery.notes)


def estimator_of(discovery: DiscoveryResult, plan: SplitPlan, images: pl.DataFrame) -> Estimator:
    part = pl.when(~spare(plan)).then(pl.col(plan.column).cast(pl.String))
    return Estimator(discovery, images.with_columns(part=part))


def leaks_of(estimator: Estimator, plan: SplitPlan) -> dict[str | int, Leak]:
    """For val and test against train, or for each fold against the others."""
    leaks = {}
    for name in plan.shares:
        others = {"train"} if plan.column == "split" else estimator.parts - {str(name)}
        if name != "train" and str(name) in estimator.parts and others & estimator.parts:
            leaks[name] = estimator.leak(str(name), others)
    return leaks


def with_labels(images: pl.DataFrame, labels: Mapping[str, Label]) -> pl.DataFrame:
    """Classes that the labels give take the place of the dataset's own."""
    given = pl.DataFrame(
        [(image, it.camera, it.category, it.together) for image, it in labels.items()],
        dict.fromkeys(("image", "label", "category", "together"), pl.String),
        orient="row",
    )
    images = images.join(given, on="image", how="left", maintain_order="left")
    if not images["category"].count():
        images = images.with_columns(category="folder")
    one = pl.when(pl.col("category").is_not_null()).then(pl.concat_list("category"))
    return images.with_columns(classes=one) if images["category"].count() else images


def _traits(images: pl.DataFrame, groups: Labels) -> NDArray:
    """For each group, its images that are dark, and darker than most."""
    daylight = images["daylight"].to_numpy()
    columns = [
        daylight < level for level in (_SPLIT.dark_below, *np.quantile(daylight, [1 / 3, 2 / 3]))
    ]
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


def _links(doubts: Doubts, group_of: Labels) -> sparse.csr_array:
    """Between two groups: how likely they are to be one camera."""
    # Cameras share a view only where labels parted them. Those are taken to differ, unless a few
    # of them look like one.
    few = doubts.homes.filter(pl.len().over("view").is_between(2, _SPLIT.few_alike))["label"]
    cells = doubts.cells.select(
        "view", "number", open=~pl.col("labelled") | pl.col("camera").is_in(few.implode())
    )
    sharing = cells.filter("open").join(cells, on="view")["number", "number_right"].to_numpy()
    sharing = np.unique(np.sort(sharing[~doubts.are_apart(sharing)]), axis=0)
    ends = group_of[np.vstack([doubts.pairs, sharing])]
    probability = np.r_[doubts.probabilities, np.full(len(sharing), 0.5)] * (
        ends[:, 0] != ends[:, 1]
    )
    half = sparse.csr_array((probability, ends.T), shape=(group_of.max() + 1,) * 2)
    return (half + half.T).tocsr()
