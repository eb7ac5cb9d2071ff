"""How much an existing split leaks."""

import posixpath
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.discovery.collection import BLANK, mask_rows, with_masks
from vericam_assets.sources.annotations.masks import ORPHAN
from vericam_assets.sources.file_kinds import ARCHIVE
from vericam_assets.sources.paired import Paired
from vericam_assets.sources.partition_names import FOLD, SPLITS, UNUSED
from vericam_assets.sources.source import MISSING, UNLISTED
from vericam_assets.splitting.leakage import Estimator, Leak
from vericam_assets.splitting.plans import SplitPlan

UNPLACED = "in no partition"
_SPLIT, _REASON = pl.col("split"), pl.col("reason")


@dataclass(frozen=True)
class Audit:
    # Test, then val, whichever the split has. Or else each fold, the worst first.
    leaks: dict[str, Leak]
    # For each of those, the further share that what could not be judged may hide.
    unjudged: dict[str, float]
    train_images: int
    # `image` and `split`, as they were given.
    given: pl.DataFrame
    # Every file that was not judged: `image`, `reason`.
    skipped: pl.DataFrame
    # How many of them the split names, and those that it does not.
    unread: int
    unplaced: list[str]
    # Those of the discovery.
    warnings: list[str]
    # Whether it is of a pool against a train set, whose files' names start with their sides.
    paired: bool = False

    @cached_property
    def images(self) -> pl.DataFrame:
        """A row for each held-out image. One that could not be judged counts as leaking."""
        judged = [
            leak.per_image.with_columns(split=pl.lit(name)) for name, leak in self.leaks.items()
        ]
        blank = _REASON == BLANK
        unjudged = (
            self.given.filter(~_SPLIT.is_in(["train", UNUSED]))
            .join(self.skipped.filter(~_REASON.is_in([UNUSED, ORPHAN])), on="image")
            .select("image", "split", leak_probability=pl.when(blank).then(0.0), leaks=~blank)
        )
        rows = pl.concat([*judged, unjudged], how="diagonal").sort("image", "split")
        return self.named(rows.select("image", "split", "leak_probability", "leaks", "train_image"))

    def named(self, table: pl.DataFrame) -> pl.DataFrame:
        """With each file under the name that it has in its own dataset."""
        names = pl.col("^(train_)?image$")
        return table.with_columns(names.str.replace("^[^/]*/", "")) if self.paired else table

    @property
    def partition(self) -> str:
        """The one that the headline figures are for."""
        return next(iter(self.leaks))

    @property
    def leaked_fraction(self) -> float:
        return self.leaks[self.partition].estimate

    @property
    def leaked_fraction_upper(self) -> float:
        return self.leaks[self.partition].upper

    @property
    def unjudged_fraction(self) -> float:
        return self.unjudged[self.partition]

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.unread:
            notes.append(f"Images of the split that could not be judged: {self.unread:,}.")
        if self.unplaced:
            folders = Counter(map(posixpath.dirname, self.unplaced))
            named = [f"{name}/ ({count:,})" for name, count in folders.most_common() if name]
            named += [image for image in self.unplaced if "/" not in image]
            notes.append(f"Images in no partition: {len(self.unplaced):,}, in {some(named)}.")
        if notes:
            hidden = f"{self.unjudged_fraction:.1%} of {self.partition}"
            notes.append(f"These may hide a leak of a further {hidden}. skipped.csv names them.")
        return self.warnings + notes


def audit_split(
    discovery: DiscoveryResult, given: pl.DataFrame, *, from_folders: bool = False
) -> Audit:
    """A table says what is held out. With folders, any image in no partition may be, too."""
    files = (
        given.join(mask_rows(discovery.catalogue), on="image", how="anti")
        .join(discovery.catalogue.select("image", "problem"), on="image", how="full", coalesce=True)
        .with_columns(
            reason=pl.when(_SPLIT == UNUSED)
            .then(_SPLIT)
            .when(~pl.col("image").is_in(discovery.catalogue["image"].implode()))
            .then(pl.lit(MISSING))
            .otherwise(pl.coalesce("problem", pl.when(_SPLIT.is_null()).then(pl.lit(UNPLACED))))
        )
        .sort("image")
    )
    usable = (
        files.select("image", "split").join(discovery.images, on="image").sort("content", "image")
    )
    skipped = files.drop_nulls("reason")
    # A blank frame cannot leak.
    doubtful = skipped.filter(~_REASON.is_in([BLANK, UNUSED, ORPHAN]))
    strays = doubtful.filter(_SPLIT.is_null()).height if from_folders else 0

    part = pl.when(_SPLIT != UNUSED).then(_SPLIT)
    usable = usable.with_columns(label=pl.lit(None, pl.String), part=part)
    estimator = Estimator(discovery, usable)
    # Any image that is in no partition might be in train.
    unplaced = usable.with_columns(
        part=pl.when(_SPLIT.is_null()).then(pl.lit("train")).otherwise("part")
    )
    at_worst = Estimator(discovery, unplaced) if usable["split"].has_nulls() else None

    leaks, unjudged, trained = {}, {}, {}
    for name, training in _sides(estimator.parts, set(given["split"])).items():
        is_train = _SPLIT.is_in(training)
        train, held = usable.filter(is_train), usable.filter(split=name)
        if train.is_empty():
            raise VeriCamError(
                f"No train image in {discovery.source} is readable and shows a scene."
            )
        leak = estimator.leak(name, training)
        worst = at_worst.leak(name, {*training, "train"}) if at_worst else leak
        hidden = _hidden(held, doubtful.filter(split=name), doubtful.filter(is_train), strays)
        unjudged[name] = min(1 - leak.estimate, max(worst.estimate - leak.estimate, 0) + hidden)
        leaks[name] = replace(leak, upper=min(1.0, max(leak.upper, worst.upper) + hidden))
        trained[name] = train.height
    if not leaks:
        raise VeriCamError(
            f"No test or val image in {discovery.source} is readable and shows a scene."
        )
    for name in {*doubtful["split"].drop_nulls()} - {"train", *leaks}:
        if name != "val":
            raise VeriCamError(
                f"No {name} image in {discovery.source} is readable and shows a scene."
            )
    if next(iter(leaks)).startswith(FOLD):
        leaks = dict(sorted(leaks.items(), key=lambda e: -e[1].estimate - unjudged[e[0]]))
    return Audit(
        leaks,
        unjudged,
        trained[next(iter(leaks))],
        given,
        skipped.select("image", "reason").unique().sort("image", "reason"),
        skipped.filter(_SPLIT != UNUSED)["image"].n_unique(),
        skipped.filter(_SPLIT.is_null(), ~_REASON.is_in([BLANK, ORPHAN]))["image"].to_list(),
        discovery.notes,
        isinstance(discovery.source, Paired),
    )


def _sides(names: set[str], given: set[str]) -> dict[str, list[str]]:
    """Each held-out partition among those `names`, and which of the `given` train for it."""
    if folds := _folds(names):
        return {name: sorted(given - {name, UNUSED}) for name in folds}
    return {name: ["train"] for name in ("test", "val") if name in names}


def _hidden(held: pl.DataFrame, own: pl.DataFrame, train: pl.DataFrame, strays: int) -> float:
    """The share of a partition that may leak through files that were not read, on either side.

    Each counts as one leaking image. But a damaged clip in train may be any held-out camera,
    and there is no telling what an archive holds.
    """
    if pl.concat([own, train])["reason"].is_in([ARCHIVE, UNLISTED]).any():
        return 1.0
    clips = train.filter(_REASON.str.starts_with("clip")).height
    largest = held["camera"].value_counts(sort=True)["count"].head(clips).sum()
    unread = own.height + strays
    return float(unread + train.height - clips + largest) / (held.height + unread)


def without_leaks(discovery: DiscoveryResult, audit: Audit) -> pl.DataFrame:
    """The split as in splits.csv, less the images that leak or cannot be read.

    Of a pool, it has only what is held out. An image that is in both val and test stays in test.
    """
    catalogue, given = discovery.catalogue, audit.given.filter(_SPLIT != UNUSED)
    readable = catalogue.filter(pl.col("problem").fill_null(BLANK) == BLANK)
    kept = given.join(readable.select("image", "masks"), on="image")
    if audit.paired:
        masks = pl.col("masks").list.eval(pl.element().str.replace("^[^/]*/", ""))
        kept = audit.named(kept.filter(split="test")).with_columns(masks)
    kept = kept.join(audit.images.filter("leaks"), on=["image", "split"], how="anti")
    kept = kept.sort("image", _SPLIT != "train", "split").unique(
        "image", keep="first", maintain_order=True
    )
    if (plan := plan_of(given)).column == "fold":
        kept = kept.with_columns(
            fold=_SPLIT.replace_strict(
                _folds(set(given["split"])), list(plan.shares), return_dtype=pl.Int64
            )
        )
    return with_masks(kept, "image", plan.column)


def plan_of(given: pl.DataFrame) -> SplitPlan:
    """The partitions that a split has. Its folds are numbered from 0."""
    if folds := _folds(names := set(given["split"])):
        return SplitPlan("fold", dict.fromkeys(range(len(folds)), 1 / len(folds)))
    return SplitPlan("split", {name: 1 / len(names) for name in SPLITS if name in names})


def _folds(names: set[str]) -> list[str]:
    return sorted((name for name in names if name.startswith(FOLD)), key=lambda n: (len(n), n))
