import itertools

import cv2
import numpy as np
import pytest

from vericam_assets.vehicles import marks, sampling
from vericam_assets.vehicles.alignment import align
from vericam_assets.vehicles.common_frame import Frames
from vericam_assets.vehicles.compositing import Canvas, Composite
from vericam_assets.vehicles.sampling import Example, Sampler
from vericam_assets.vehicles.trials import composite_case


def changes(composite, canvas):
    return [
        cv2.absdiff(*both).max(-1) for both in zip(composite.photos, canvas.photos, strict=True)
    ]


def test_no_kind_of_mark_is_in_two_partitions():
    for one, other in itertools.combinations(marks.KINDS.values(), 2):
        assert not one.keys() & other.keys()


@pytest.mark.parametrize("split", marks.KINDS)
def test_a_mark_changes_one_photo_within_its_rectangle(canvases, split):
    rng, sizes, contrasts, kinds = np.random.default_rng(0), [], {True: [], False: []}, set()
    for side, faint in itertools.product([0, 1] * 25, (True, False)):
        composite = Composite(canvases[0], split, rng)
        kinds.add(composite.add_mark(composite.spot(), side, faint=faint))
        changed, mask = changes(composite, canvases[0]), composite.masks[side]
        assert not changed[1 - side].any()
        assert not composite.masks[1 - side].any()
        assert not changed[side][cv2.dilate(mask, np.ones((11, 11))) == 0].any()
        sizes.append(max(cv2.boundingRect(mask)[2:]) / mask.shape[1])
        contrasts[faint].append(np.quantile(changed[side][mask > 0], 0.9))
    assert kinds == marks.KINDS[split].keys()
    assert np.quantile(sizes, [0, 1]) == pytest.approx([0.03, 0.13], abs=0.015)
    assert min(contrasts[True]) > 12
    assert np.median(contrasts[True]) < 0.6 * np.median(contrasts[False])


def test_a_twin_lands_on_the_same_place_in_both_photos_and_is_no_difference(canvases):
    """The second photo is a flat view of the first, so that the frame shows any slip."""
    photo, rng, overlaps = canvases[0].photos[0], np.random.default_rng(0), []
    photos = photo, cv2.warpAffine(photo, cv2.getRotationMatrix2D((150, 200), 8, 1.2), (400, 540))
    canvas = Canvas(photos, align(*photos))
    frames = Frames(canvas.photos, canvas.alignment)
    for side in [0, 1] * 10:
        composite = Composite(canvas, "test", rng)
        composite.add_mark(composite.spot(), side, faint=False, twin=True)
        first, second = (np.uint8(255) * (each > 0) for each in changes(composite, canvas))
        one, other = frames.mask([first, 0 * second]), frames.mask([0 * first, second])
        overlaps.append((one & other).sum() / (one | other).sum())
        assert not np.any(composite.masks[side])
    assert np.median(overlaps) > 0.7


def test_same_pairs_are_pasted_on_too(canvases):
    rng = np.random.default_rng(0)
    cases = [composite_case(canvases[0], "test", number, rng) for number in range(40)]
    assert [cells["different"] for _, cells in cases] == [
        any(map(np.any, c.masks)) for c, _ in cases
    ]
    assert [cells.get("contrast") for _, cells in cases[:4]] == [None, "faint", None, "strong"]
    pasted = [max(map(np.max, changes(composite, canvases[0]))) > 40 for composite, _ in cases[::2]]
    assert np.mean(pasted) > 0.4


@pytest.mark.parametrize(("whole", "side"), [(False, 128), (True, 224)])
def test_a_batch_follows_from_its_step_and_uses_only_training_marks(
    canvases, monkeypatch, whole, side
):
    monkeypatch.setattr(marks, "KINDS", {"train": marks.KINDS["train"]})
    sampler = Sampler([[lambda c=c: Example(c)] for c in canvases], whole=whole, seed=0)
    pairs, overlap, masks = sampler.batch(3, 24)
    assert pairs.shape == (24, 2, side, side, 3)
    assert 6 < masks.flatten(1).any(1).sum() < 20
    assert not (masks & ~overlap[:, None]).any()
    assert sampler.batch(3, 2)[0].equal(pairs[:2])
    assert not sampler.batch(4, 2)[0].equal(pairs[:2])


def test_a_users_rectangle_is_in_the_crop_and_on_its_difference(canvases):
    canvas = canvases[0].with_itself()
    canvas.photos = [canvas.photos[0] // 8, canvas.photos[0] // 8]
    masks = [np.zeros(canvas.photos[0].shape[:2], np.uint8) for _ in range(2)]
    masks[1][200:230, 180:220] = canvas.photos[1][200:230, 180:220] = 255
    pairs, _, truth = Sampler([[lambda: Example(canvas, masks)]], whole=False, seed=0).batch(0, 8)
    for pair, mask in zip(pairs.float(), truth, strict=True):
        assert mask[0].equal(mask[1])
        assert pair.amax(0)[mask[0]].median() > 90


def test_each_frame_has_the_mask_of_its_own_marks(canvases, monkeypatch):
    def white_square(self, spot, side, *, twin=False, **_):
        x, y = spot[side].astype(int)
        if not twin:
            self.photos[side][y - 9 : y + 9, x - 9 : x + 9] = 255
            self.masks[side][y - 9 : y + 9, x - 9 : x + 9] = 255

    monkeypatch.setattr(Composite, "add_mark", white_square)
    monkeypatch.setattr(sampling, "_relit", lambda frame, _: frame)
    monkeypatch.setattr(sampling, "_DARKENED", 0)
    canvas = Canvas([photo // 8 for photo in canvases[0].photos], canvases[0].alignment)
    pairs, _, masks = Sampler([[lambda: Example(canvas)]], whole=False, seed=0).batch(0, 16)
    own, bright = masks[:, :2], pairs.amax(-1) > 120
    assert bright[own].float().mean() > 0.95
    assert bright[own.flip(1) & ~own].float().mean() < 0.05


def test_litter_lies_below_the_vehicle_and_is_no_difference(canvases):
    canvas, rng = canvases[0].with_itself(), np.random.default_rng(0)
    canvas.ground = 400
    for _ in range(10):
        (composite := Composite(canvas, "train", rng)).add_litter()
        rows, _ = np.nonzero(np.max(changes(composite, canvas), 0))
        assert rows.min() > 400 - 25
        assert not np.any(composite.masks)
    canvas.ground = np.inf
    assert Composite(canvas, "train", rng).add_litter() is None
