"""The vehicle study and `compare` from end to end, with hardly any training."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from PIL import Image

import vericam_assets
from vericam_assets.vehicles import alignment, checkpoints, fitting, lineup, trials
from vericam_assets.vehicles.fitting import Fit
from vericam_assets.workflow import verifiers
from vericam_assets_tests.support import snapshot, vericam


@pytest.fixture(scope="module", autouse=True)
def _briefly(tmp_path_factory):
    """In a home of its own, and with nothing to download."""

    def untrained(method, download):
        return checkpoints.create_verifier(method, download=False)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VERICAM_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setattr(fitting, "create_verifier", untrained)
        patch.setattr(fitting, "VALIDATION_CASES", 4)
        patch.setattr(trials, "_COMPOSITES", 4)
        patch.setattr(trials, "_OTHERS", 1)
        patch.setattr(lineup, "GENERATED_STEPS", 2)
        yield


@pytest.fixture(scope="module")
def study(fronts, tmp_path_factory):
    out, before = tmp_path_factory.mktemp("out"), snapshot(fronts)
    parts = zip(range(6), ("train", "train", "val", "test", "test", "val"), strict=True)
    rows = [f"vehicle-{number:03},{split}" for number, split in parts]
    (splits := out / "given.csv").write_text("\n".join(["vehicle,split", *rows]))
    command = "vehicles", fronts, "--splits", splits, "--max-steps", 1
    printed = vericam(*command, "--out", out)
    assert snapshot(fronts) == before
    return SimpleNamespace(out=out, printed=printed, command=command)


@pytest.fixture(scope="module")
def plain_model(tmp_path_factory):
    """Pixel differences, which are enough between a photo and its own copy."""
    path = tmp_path_factory.mktemp("model") / "plain.safetensors"
    card = checkpoints.VerifierCard(lineup.PIXEL, "nothing", slope=10, offset=-12)
    checkpoints.save_verifier(path, checkpoints.create_verifier(lineup.PIXEL, download=False), card)
    return path


def table(out, name):
    return pl.read_parquet(out / "vehicles" / f"{name}.parquet")


def test_every_method_sits_the_same_trials_on_test_vehicles(study):
    verdicts, scores = table(study.out, "verdicts"), table(study.out, "metrics")
    assert set(verdicts["method"]) == {"default", *lineup.USUAL_BASELINES}
    assert set(verdicts["vehicle"]) == {"vehicle-003", "vehicle-004"}
    assert set(verdicts["trial"]) == set(trials.TRIALS)
    assert set(verdicts["mark"].drop_nulls()) <= {"star", "heart", "chequer", "barcode", "crescent"}
    assert alignment.ONE_PATCH in verdicts.filter(trial="cloned plate")["reason"]
    for (method,), own in verdicts.filter(trial="composited").group_by("method"):
        right = own["verdict"] == own["different"].replace_strict(
            {True: "different", False: "same"}
        )
        reported = scores.filter(method=method, trial="composited", metric="accuracy")["value"]
        assert reported.item() == pytest.approx(100 * right.mean())
    assert not set(scores.filter(metric="accuracy")["trial"]) & set(trials.IMPOSTORS)
    assert table(study.out, "precision-recall").height == 4 * 256
    assert scores.filter(trial="listed", metric="ap").height == 4
    assert "is generated" in (study.out / "report.html").read_text()
    assert "8 pairs of 6 vehicles" in study.printed


def test_a_repeat_trains_nothing(study, tmp_path, monkeypatch):
    monkeypatch.setattr(Fit, "run", lambda *_: pytest.fail("trained again"))
    vericam(*study.command, "--against", "holistic", "--out", tmp_path)
    assert set(table(tmp_path, "metrics")["method"]) == {"default", "holistic"}


def test_compare_trains_once_if_there_is_only_a_shortened_model(
    study, fronts, tmp_path, monkeypatch
):
    monkeypatch.setattr(verifiers, "fronts_dataset", lambda _: fronts)
    photos = [fronts / "vehicle-001" / f"{n}.jpg" for n in (0, 1)]
    printed = vericam("compare", *photos, "--out", tmp_path)
    assert "Trained a verifier on generated vehicles" in printed
    assert "promoted: a whole training goes before a shortened one" in printed
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["model"] == {
        "name": "models:/vericam-fronts-verifier/2",
        "trained_on": "4 generated vehicles",
    }
    monkeypatch.setattr(Fit, "run", lambda *_: pytest.fail("trained again"))
    swapped = vericam_assets.compare(*photos[::-1])
    assert (swapped.verdict, swapped.score) == (result["verdict"], result["score"])
    assert "validation vehicles" in vericam("models")
    uri = result["model"]["name"]
    assert "is a vehicle verifier, not a plate" in vericam(
        "read", photos[0], "--model", uri, fails=True
    )


def test_regions_are_in_each_upright_originals_coordinates(fronts, plain_model, tmp_path):
    photo = Image.open(fronts / "vehicle-001" / "0.jpg")
    photo.save(a := tmp_path / "a.png")
    marked = photo.copy()
    marked.paste(
        "yellow" if np.mean(photo.crop((220, 150, 260, 180))) < 100 else "navy",
        (220, 150, 260, 180),
    )
    exif = Image.Exif()
    exif[0x0112] = 6
    closer = marked.crop((40, 30, 380, 480)).resize((1020, 1350)).rotate(90, expand=True)
    closer.save(b := tmp_path / "b.jpg", exif=exif, quality=95)
    printed = vericam("compare", a, b, "--model", plain_model, "--out", tmp_path)
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["verdict"] == "different"
    assert result["score"] > 0.9
    assert result["regions"][0]["a"] == pytest.approx([220, 150, 40, 30], abs=8)
    assert result["regions"][0]["b"] == pytest.approx([540, 360, 120, 90], abs=24)
    assert result["compared"] == pytest.approx({"a": 340 * 450 / 400 / 540, "b": 1}, abs=0.03)
    assert "different (probability" in printed
    assert Image.open(tmp_path / "saliency.png").width > 600
    swapped = vericam_assets.compare(b, a, model=plain_model).regions[0]
    assert [list(swapped.b), list(swapped.a)] == [result["regions"][0][side] for side in "ab"]


def test_a_batch_gives_each_verdict_and_outlives_a_bad_file(fronts, plain_model, tmp_path):
    shutil.copy(fronts / "vehicle-001" / "0.jpg", tmp_path / "=car.jpg")
    Image.new("RGB", (300, 200)).save(tmp_path / "black.png")
    (pairs := tmp_path / "pairs.csv").write_text(
        "a,b\n=car.jpg,=car.jpg\n=car.jpg,black.png\nx.jpg,black.png"
    )
    out = tmp_path / "out"
    (earlier := tmp_path / "earlier.csv").write_text("a,b" + "\nblack.png,black.png" * 3)
    vericam("compare", "--pairs", earlier, "--model", plain_model, "--out", out)
    assert (stale := out / "comparisons" / "00003" / "result.json").exists()
    vericam("compare", "--pairs", pairs, "--model", plain_model, "--out", out, fails=True)
    verdicts = pl.read_csv(out / "verdicts.csv")
    assert verdicts["verdict"].to_list() == ["same", "cannot_align", None]
    assert verdicts["a"][0] == "./=car.jpg"
    assert "x.jpg: No such file" in verdicts["reason"][2]
    unaligned = json.loads((out / verdicts["folder"][1] / "result.json").read_text())
    assert (unaligned["score"], unaligned["reason"]) == (None, "too few matching features")
    assert not stale.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["good.png"], "Give two photos, or else --pairs"),
        (["good.png", "page.jpg"], "Cannot read page.jpg: not an image"),
        (["good.png", "strip.png"], "strip.png has one side over 8 times the other"),
        (["good.png", "good.png", "--model", "page.jpg"], "page.jpg is not a whole VeriCam"),
        (["good.png", "saliency.png", "--out", "."], "saliency.png, which is their own input"),
    ],
)
def test_a_mistake_is_named_before_any_training(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Fit, "run", lambda *_: pytest.fail("trained"))
    for name, size in (("good", (40, 30)), ("saliency", (40, 30)), ("strip", (900, 3))):
        Image.new("RGB", size).save(f"{name}.png")
    (tmp_path / "page.jpg").write_text("<html>")
    assert message in vericam("compare", *arguments, fails=True)
