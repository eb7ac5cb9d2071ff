"""How much an existing split leaks."""

import posixpath
from collections import Counter
from dataclasses import dataclass, replace

import polars as pl

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.discovery.collection import BLANK, mask_rows
from vericam_assets.sources.annotations.masks import ORPHAN
from vericam_assets.sources.file_kinds import ARCHIVE
from vericam_assets.sources.partition_names import FOLD, UNUSED
from vericam_assets.sources.source import MISSING, UNLISTED
from vericam_assets.splitting.leakage import Leak, estimate_leak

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

    leaks, unjudged, trained = {}, {}, {}
    for name, is_train in _sides(usable).items():
        train, held = usable.filter(is_train), usable.filter(split=name)
        if train.is_empty():
            raise VeriCamError(
                f"No train image in {discovery.source} is readable and shows a scene."
            )
        leak = worst = estimate_leak(discovery, train, held, ours=False)
        if usable["split"].has_nulls():
            worst = estimate_leak(
                discovery, usable.filter(is_train | _SPLIT.is_null()), held, ours=False
            )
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
    )


def _sides(usable: pl.DataFrame) -> dict[str, pl.Expr]:
    """Each held-out partition, and which rows train for it."""
    names = set(usable["split"].drop_nulls())
    if folds := sorted(
        (name for name in names if name.startswith(FOLD)), key=lambda n: (len(n), n)
    ):
        return {name: ~_SPLIT.is_in([name, UNUSED]) for name in folds}
    return {name: _SPLIT.eq("train") for name in ("test", "val") if name in names}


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
