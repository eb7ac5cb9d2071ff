"""The leak figure, on made-up discoveries whose cameras and links are known."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from vericam_assets import audit
from vericam_assets.splitting.audit import audit_split
from vericam_assets.splitting.doubts import Doubts
from vericam_assets.splitting.fair import fair_split, with_labels
from vericam_assets.splitting.plans import SplitPlan
from vericam_assets.splitting.waiting import place_sure_cameras
from vericam_assets_tests.support import made_up_result

USUAL = SplitPlan.parse(None, None)
FIFTHS = pl.lit(pl.Series(["train", "train", "train", "val", "test"]))


def turning(seed, cameras=60, joined=30):
    """The first cameras have a second view each, and any view faintly resembles a few others."""
    rng, views = np.random.default_rng(seed), cameras + joined
    faint = {tuple(sorted(rng.choice(views, 2, replace=False).tolist())) for _ in range(5 * views)}
    links = dict(zip(sorted(faint), rng.uniform(0, 0.6, len(faint)) ** 3, strict=True))
    links |= {(view, cameras + view): 0.9 for view in range(joined)}
    found = made_up_result([8] * views, links=[(*pair, p) for pair, p in links.items()])
    camera = pl.format("cam-{}", pl.col("view") % cameras)
    return replace(found, found=found.found.with_columns(camera=camera))


def doubts_of(discovery):
    return Doubts(with_labels(discovery.images, {}), discovery.links, discovery.apart)


def dealt(discovery, by):
    return discovery.images.select("image", split=FIFTHS.gather(by % 5))


@pytest.mark.parametrize(("ratios", "folds"), [(None, None), ("80/20", None), (None, 3)])
def test_a_split_gets_one_figure_whoever_asks(ratios, folds):
    discovery, plan = turning(0), SplitPlan.parse(ratios, folds)
    split = fair_split(discovery, plan, 0, {})
    name = "fold {}" if folds else "{}"
    audit = audit_split(discovery, split.table.select("image", split=pl.format(name, plan.column)))
    for part, leak in split.leaks.items():
        theirs = audit.leaks[name.format(part)]
        assert (theirs.estimate, theirs.upper) == pytest.approx((leak.estimate, leak.upper))
        assert leak.visible == 0
        assert 0.01 < leak.hidden < leak.upper


def test_turns_are_evidence_and_small_cameras_are_not():
    def hidden(discovery):
        return fair_split(discovery, USUAL, 0, {}).leaks["test"]

    long_tail = hidden(made_up_result([16, 3, 1] * 20))
    assert (long_tail.estimate < 0.005, long_tail.upper < 0.05) == (True, True)
    assert hidden(turning(0)).estimate > 2 * hidden(turning(0, joined=0)).estimate


def test_a_split_by_device_is_told_from_one_by_looks():
    """It parts the joins that were unsure, and none that was sure."""
    discovery = turning(1)
    unsure = (pl.col("second") == pl.col("first") + 60) & (pl.col("first") < 12)
    links = discovery.links.with_columns(
        probability=pl.when(unsure).then(0.5).otherwise(pl.col("probability").replace(0.9, 0.99))
    )
    discovery, camera = replace(discovery, links=links), pl.col("view") % 60
    by_device = dealt(discovery, camera + pl.col("view").is_between(60, 71))
    by_looks = audit_split(discovery, dealt(discovery, camera)).leaks["test"]
    assert audit_split(discovery, by_device).leaks["test"].hidden < by_looks.hidden / 2


@pytest.mark.parametrize("seed", range(8))
def test_the_images_add_up_to_the_figure(seed):
    discovery, rng = turning(seed), np.random.default_rng(seed)
    scattered = pl.col("view") < rng.integers(90)
    given = dealt(discovery, pl.when(scattered).then(pl.int_range(pl.len())).otherwise("view"))
    audit = audit_split(discovery, given)
    assert audit.images["image", "split"].equals(given.filter(pl.col("split") != "train"))
    train = given.filter(split="train")["image"]
    assert audit.images["train_image"].is_in(train.implode()).all()
    view, match = (pl.col(name).str.extract(r"(\d+)/") for name in ("image", "train_image"))
    shown = audit.images.filter(view.is_in(train.str.extract(r"(\d+)/").implode()))
    assert shown.select((pl.col("leak_probability") == 1) & (view == match)).to_series().all()
    for name, leak in audit.leaks.items():
        assert 0 <= leak.visible <= leak.estimate <= leak.upper <= 1
        mean = audit.images.filter(split=name)["leak_probability"].mean()
        assert mean == pytest.approx(leak.estimate, abs=1e-4)
    shuffled = audit_split(discovery, given.sample(fraction=1, shuffle=True, seed=seed))
    assert shuffled.images.equals(audit.images)


@pytest.mark.parametrize("seed", range(3))
def test_rates_among_cameras_match_the_plain_sum(seed):
    doubts = doubts_of(turning(seed))
    everyone, among = np.ones(len(doubts), bool), np.random.default_rng(seed).random(60) < 0.6
    unlinked, rates = doubts.out_of_sight(everyone), np.zeros((60, 60))
    for one in range(60):
        others = np.arange(60) != one
        rates[one, others] = unlinked[one] * unlinked[others] / unlinked[others].sum()
    for (one, other), rate in zip(doubts.pairs, doubts.rates, strict=True):
        rates[[one, other], [other, one]] += rate
    assert doubts.rates_among(among) == pytest.approx(rates @ among)
    assert np.median(doubts.rates_among(everyone) / doubts.own_rates) == pytest.approx(1, abs=0.02)


def test_two_cameras_said_to_be_two_lose_just_their_doubt():
    before = doubts_of(discovery := turning(0))
    pair = int(before.rates.argmax())
    apart = pl.DataFrame(
        [before.cameras["camera"][before.pairs[pair]].to_list()], ["first", "second"], orient="row"
    )
    after = doubts_of(replace(discovery, apart=apart))
    assert after.rates[pair] == 0
    assert np.delete(after.rates, pair) == pytest.approx(np.delete(before.rates, pair))


def test_a_camera_with_a_serial_number_of_its_own_is_whole():
    discovery = turning(0)
    serials = discovery.images.select("image", device="camera")
    known = replace(discovery, catalogue=discovery.catalogue.update(serials, on="image"))
    assert len(doubts_of(known).pairs) == 0
    assert doubts_of(known).own_rates.mean() < doubts_of(discovery).own_rates.mean() / 5


def test_a_clean_split_of_steady_real_cameras_passes_the_gate(real_data):
    found = audit(real_data / "singapore-boxes")
    assert (found.leaked_fraction < 0.02, found.leaked_fraction_upper < 0.1) == (True, True)


def test_only_a_new_camera_that_no_partition_is_safe_for_waits():
    """Camera 10 resembles one in train and one in test, 11 only the first, and 12 none."""
    discovery = made_up_result(
        [10] * 10 + [4] * 3, links=[(0, 10, 0.4), (4, 10, 0.4), (1, 11, 0.4)]
    )
    home = pl.when(pl.col("view") < 10).then(FIFTHS.gather(pl.col("view") % 5))
    pieces = with_labels(discovery.images, {}).with_columns(home=home)
    placed = place_sure_cameras(pieces, doubts_of(discovery), USUAL, 0)
    parts = dict(zip(pieces["view"], placed, strict=True))
    assert (parts[10], parts[11], parts[12] is None) == (None, "train", False)
