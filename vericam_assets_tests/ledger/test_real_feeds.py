import shutil

import polars as pl

import vericam_assets
from vericam_assets.ledger.folders import read_earlier


def test_cameras_installed_together_get_an_id_each(real_data, tmp_path):
    source, images, out = real_data / "nyc-2017", tmp_path / "in", tmp_path / "out"
    (images / "images").mkdir(parents=True)
    truth = pl.read_csv(source / "labels.csv").sort("camera", "image")
    truth = truth.with_columns(
        number=pl.col("camera").rank("dense"), frame=pl.int_range(pl.len()).over("camera")
    )

    def add(*chosen):
        for image in truth.filter(*chosen)["image"]:
            shutil.copyfile(source / image, images / image)
        found = vericam_assets.discover(images, extend=out if out.exists() else None, out=out)
        pairs = found.cameras.join(truth, on="image").select("camera", "number").unique()
        return pairs.height, pairs["camera"].n_unique()

    number, frame = pl.col("number"), pl.col("frame")
    assert add(number <= 16, frame < 5) == (16, 16)
    assert add(number.is_between(17, 22), frame < 3) == (22, 22)
    assert add(number == 23, frame < 2) == (23, 23)
    assert read_earlier(out).updates["embedded"].sum() < 50
