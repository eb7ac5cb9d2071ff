"""Estimate how many held-out images have their camera in train."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vericam_assets.clustering.graph import nearest
from vericam_assets.clustering.groups import group_means, members_of, renumber
from vericam_assets.discovery.cameras import DiscoveryResult, fragment_size
from vericam_assets.parameters import METHOD
from vericam_assets.splitting.ties import tied_to

_LEAK = METHOD.leak
# The pictures that show a leak are chosen from this many on each side.
_CANDIDATES = 256


@dataclass(frozen=True)
class Leak:
    """Shares of the held-out images, from 0 to 1."""

    estimate: float
    upper: float
    images: int
    # A row for each held-out piece of a view, likeliest first: an `image` of it, the nearest
    # `train_image`, the piece's size in `images`, and its `chance` of leaking.
    evidence: pl.DataFrame


def estimate_leak(
    discovery: DiscoveryResult, train: pl.DataFrame, held: pl.DataFrame, *, ours: bool
) -> Leak:
    """`train` and `held` are rows of `discovery.images`. A `label` column holds known cameras.

    Discovery cannot see that a camera turned to another street. Such turns leave small groups
    behind, and their share predicts the leak that goes unseen. A split that is `ours` has some of
    that leak, since it saw no more. Another may have had true labels, so only its upper
    figure counts it.
    """
    pieces, train_pieces = (renumber(part["view"]) for part in (held, train))
    vectors, at, train_at = discovery.vectors, held["row"].to_numpy(), train["row"].to_numpy()
    means = group_means(vectors, pieces, at)
    members, train_members = members_of(pieces), members_of(train_pieces)
    # A piece with no link to train is shown beside the piece whose layout is nearest.
    partner = nearest(means, group_means(vectors, train_pieces, train_at), 1)[0][:, 0]
    probability = np.zeros(len(means))
    piece_of = dict(zip(held["view"], pieces.tolist(), strict=True))
    train_piece_of = dict(zip(train["view"], train_pieces.tolist(), strict=True))
    for view, other, linked in _view_links(discovery, set(piece_of), set(train_piece_of)):
        if linked > probability[piece := piece_of[view]]:
            probability[piece], partner[piece] = linked, train_piece_of[other]

    if (doubtful := probability < _LEAK.same_view).any():
        probability[doubtful] = _given_the_rest(
            probability[doubtful], np.bincount(pieces)[doubtful]
        )
    probability[~doubtful] = 1
    sure = tied_to(held, train).to_numpy()
    if ours:
        # A lasting split can have one camera on both sides, after a merge.
        sure = sure | held["camera"].is_in(train["camera"].implode()).to_numpy()
    per_image = np.where(sure, 1, probability[pieces])
    unseen = np.full(held.height, _fragment_share(discovery))
    floor = np.full(held.height, _LEAK.unseen_floor)
    if "label" in held.columns and train["label"].null_count() < train.height:
        # A labelled image can leak only to train images that have no label, or whose labels the
        # pictures contradict. The more labels they contradict, the less the others are trusted.
        labelled = held["label"].is_not_null().to_numpy()
        homes = label_homes(pl.concat([train, held]))
        trained = homes.filter(pl.col("label").is_in(train["label"].implode()))["view"]
        against = homes.filter(pl.col("view").is_in(trained.implode()))["label"]
        distrust = float(np.average(homes["shared"], weights=homes["images"]))
        open_pieces = np.unique(train_pieces[train["label"].is_null().to_numpy()])
        trusted = labelled & ~sure & ~np.isin(partner, open_pieces)[pieces]
        trusted &= ~held["label"].is_in(against.implode()).fill_null(False).to_numpy()
        per_image = np.where(trusted, distrust * per_image, per_image)
        for allowance in (unseen, floor):
            allowance[labelled] *= max(train["label"].null_count() / train.height, distrust)

    rows = []
    for piece, rows_here in enumerate(members):
        shown, theirs = rows_here[:_CANDIDATES], train_members[partner[piece]][:_CANDIDATES]
        other = theirs[(vectors[train_at[theirs]] @ means[piece]).argmax()]
        own = shown[(vectors[at[shown]] @ vectors[train_at[other]]).argmax()]
        names = held["image"][int(own)], train["image"][int(other)]
        rows.append((*names, len(rows_here), float(per_image[rows_here].mean())))
    evidence = pl.DataFrame(rows, ["image", "train_image", "images", "chance"], orient="row")
    evidence = evidence.sort("chance", "images", "image", descending=[True, True, False])

    probable, possible, bounded = (
        1 - (1 - per_image) * (1 - share).clip(0)
        for share in (_LEAK.still_parted * unseen, unseen, unseen + floor)
    )
    # Pieces leak or not as wholes, so a split with few of them is known less well.
    expected, sizes = np.bincount(pieces, bounded), np.bincount(pieces)
    doubt = np.sqrt((expected * (sizes - expected)).clip(0).sum()) / held.height
    upper = min(1.0, float(possible.mean() + floor.mean() + 2 * doubt))
    return Leak(float((probable if ours else per_image).mean()), upper, held.height, evidence)


def label_homes(images: pl.DataFrame) -> pl.DataFrame:
    """Each `label`, the `view` with most of its `images`, and whether another label `shared` it."""
    return (
        images.drop_nulls("label")
        .group_by("label")
        .agg(pl.col("view").mode().min(), images=pl.len())
        .with_columns(shared=pl.col("view").is_duplicated())
    )


def _view_links(
    discovery: DiscoveryResult, held: set[int], train: set[int]
) -> list[tuple[int, int, float]]:
    """(held view, train view, probability), for one view, linked views and one camera's views."""
    linked = discovery.links.select("first", "second", "probability").rows()
    links = [*linked, *((b, a, probability) for a, b, probability in linked)]
    links += [(view, view, _LEAK.same_view) for view in held]
    for views in discovery.found.group_by("camera").agg(pl.col("view").unique().sort())["view"]:
        trained = [view for view in views if view in train][:2]
        links += [(a, b, _LEAK.joined) for a in views for b in trained if a != b]
    return sorted(link for link in links if link[0] in held and link[1] in train)


def _given_the_rest(probability: NDArray, sizes: NDArray) -> NDArray:
    """Weigh each piece's evidence by how much the pieces like it leak.

    A faint likeness is probably chance in a careful split and probably a leak in a random one. The
    split's rate is found by expectation maximisation (Saerens, Latinne and Decaestecker, 2002).
    """
    evidence = np.clip(probability, 0.005, 0.9999)
    ratio = evidence / (1 - evidence) * (1 - _LEAK.base_rate) / _LEAK.base_rate
    rate = _LEAK.base_rate
    for _ in range(50):
        posterior: NDArray = rate * ratio / (rate * ratio + 1 - rate)
        rate = (len(sizes) * np.average(posterior, weights=sizes) + 1) / (len(sizes) + 2)
    return posterior


def _fragment_share(discovery: DiscoveryResult) -> float:
    sizes = discovery.found["camera"].value_counts()["count"].to_numpy()
    return float((sizes <= fragment_size(discovery.found["camera"])).mean())
