from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

from vericam_assets.core.errors import VeriCamError
from vericam_assets.nn import loop
from vericam_assets.plates import tokens
from vericam_assets.plates.augmentation import augment
from vericam_assets.plates.parseq import PARSeq
from vericam_assets.plates.presets import READERS
from vericam_assets.plates.reading import read_plates
from vericam_assets.plates.settings import Architecture, Schedule
from vericam_assets.plates.training import Plates, ReaderTrainer
from vericam_assets.synthetic.lettering import typeface
from vericam_assets.synthetic.plates import draw_plate, set_line, stamp

SHORT = Schedule(steps=8, batch=4, ctc=1, weight_decay=0.1)


def plain_plates(texts):
    crops = np.full((len(texts), 32, 128, 3), 230, np.uint8)
    for crop, text in zip(crops, texts, strict=True):
        stamp(
            crop, set_line(text, typeface(0), 6), (0.05, 0.15, 0.13 * len(text), 0.7), np.zeros(3)
        )
    return Plates(crops, texts)


PLATES = plain_plates(["X0", "0X", "XX0", "00X", "X0X"])


def trainer(schedule=SHORT, dropout=0.1, val=PLATES, train=PLATES):
    torch.manual_seed(0)
    reader = PARSeq(Architecture(32, 1, 2, 2, dropout, [8, 8, 16]))
    return ReaderTrainer(reader, schedule, train, val, seed=3)


def test_a_reader_learns_to_read_texts_that_it_has_not_seen(tmp_path):
    unseen = plain_plates(["XX", "0X0", "0XX"])
    texts = ["".join(text) for length in (2, 3) for text in product("0X", repeat=length)]
    seen = plain_plates([text for text in texts if text not in unseen.texts])
    loop = trainer(replace(SHORT, steps=300, batch=8, learning_rate=5e-3), 0, seen, seen)
    loop.run(tmp_path / "state")
    assert [text for text, _ in read_plates(loop.reader, unseen.crops)] == unseen.texts


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    (whole := trainer()).run(tmp_path / "whole")
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
    monkeypatch.setattr(loop, "SAVE_TIME_RATIO", 0)
    take_step, steps = ReaderTrainer._take_step, []

    def interrupted_once(self, *batch):
        steps.append(self.step)
        if len(steps) == 4:
            raise KeyboardInterrupt
        take_step(self, *batch)

    monkeypatch.setattr(ReaderTrainer, "_take_step", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        trainer().run(tmp_path / "state")
    (resumed := trainer()).run(tmp_path / "state")
    assert steps == [0, 1, 2, 3, 3, 4, 5, 6, 7]
    assert resumed.curves == whole.curves
    torch.testing.assert_close(
        resumed.reader.state_dict(), whole.reader.state_dict(), atol=0, rtol=0
    )


def test_the_best_validation_is_kept_and_of_equals_the_latest(tmp_path, monkeypatch):
    answers, heads = iter(["", "X0", "X0", "X"]), []

    def scripted(reader, _):
        heads.append(reader.head.weight.clone())
        return [(next(answers), 1.0)]

    monkeypatch.setattr("vericam_assets.plates.training.read_plates", scripted)
    (loop := trainer(val=plain_plates(["X0"]))).run(tmp_path / "state", max_steps=4)
    assert loop.curves["val_character_accuracy"] == [0, 100, 100, 50]
    assert loop.kept["step"] == 3
    assert [torch.equal(loop.reader.head.weight, head) for head in heads] == [0, 0, 1, 0]


def test_an_epoch_shows_each_plate_once(tmp_path):
    loop = trainer(replace(SHORT, steps=0, epochs=2))
    rows = [row for step in range(5) for row in loop.batch(step)[1].tolist()]
    assert Counter(map(tokens.decode, rows)) == dict.fromkeys(PLATES.texts, 4)
    loop.run(tmp_path / "state")
    assert loop.step == 4


def test_divergence_is_named(tmp_path):
    (loop := trainer()).reader.head.bias.data.fill_(torch.inf)
    with pytest.raises(VeriCamError, match="diverged at step 0"):
        loop.run(tmp_path / "state")


def test_generated_plates_are_varied_and_follow_the_seed():
    def draw(seed):
        plate, text = draw_plate(rng := np.random.default_rng(seed))
        return augment(plate, rng, 1), text

    crops, texts = zip(*map(draw, range(300)), strict=True)
    assert np.stack(crops).shape == (300, 32, 128, 3)
    assert len(set("".join(texts))) == 36
    assert min(crop.std() for crop in crops) > 1
    assert np.array_equal(draw(7)[0], crops[7])


def test_the_paper_preset_has_the_standard_parameters():
    preset = READERS.load("paper")
    standard = Schedule(20, 0, 384, 7e-4 * 384 / 256, 0, 0.075, 20, 6, 0)
    assert vars(preset.scratch) == vars(preset.fine_tuning) == pytest.approx(vars(standard))
    assert preset.network == Architecture(192, 12, 3, 6, 0.1, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[scratch]\nstep = 5", "did you mean scratch.steps"),
        ("[network]\nwidth = 100", "multiple of both numbers of heads"),
        ("[scratch]\nctc = 1", "toml: ctc needs network.stem"),
        ("[scratch]\npermutations = 3", "even number"),
        ('base = "default"', "base must be one of cpu, paper"),
    ],
)
def test_a_mistake_in_a_preset_is_named(tmp_path, text, message):
    (path := tmp_path / "own.toml").write_text(text)
    with pytest.raises(VeriCamError, match=message):
        READERS.load(str(path))
