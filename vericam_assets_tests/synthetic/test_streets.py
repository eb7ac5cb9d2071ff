import json

from vericam_assets.synthetic import generate_dataset
from vericam_assets_tests.conftest import CAMERA_SIZES
from vericam_assets_tests.support import snapshot


def test_the_generated_dataset_has_lplc_layout(streets):
    entries = json.loads((streets / "annotations_v2.json").read_text())
    cameras = json.loads((streets / "cams.json").read_text())
    assert set(entries) == {path.name for path in (streets / "images").iterdir()}
    assert [len(names) for names in cameras.values()] == [*CAMERA_SIZES, 2]
    assert {entry["time"] for entry in entries.values()} == {
        "morning",
        "afternoon",
        "evening",
        "night",
    }
    plates = [plate for entry in entries.values() for plate in entry["anns"]]
    assert {plate["leg"] for plate in plates} == {0, 1, 2, 3}
    assert all(len(plate["xy"]) == 8 and len(plate["ocr"]) == 7 for plate in plates)


def test_a_seed_decides_the_pictures(tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        generate_dataset(tmp_path / name, [2], seed=seed)
    assert snapshot(tmp_path / "a") == snapshot(tmp_path / "b") != snapshot(tmp_path / "c")
