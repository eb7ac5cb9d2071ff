import json
import zipfile

import polars as pl
import pytest

from vericam_assets import split
from vericam_assets.core.errors import VeriCamError
from vericam_assets.embedding.signature import SIGNATURE_LENGTH
from vericam_assets.ledger.book import now
from vericam_assets.ledger.corrections import merge, rename
from vericam_assets.ledger.ledger_file import FORMAT, load_ledger, read_summary, save_ledger
from vericam_assets.sources.edges import LENGTH
from vericam_assets_tests.support import draw_streets


def test_a_ledger_is_saved_as_it_was_loaded(world, town, tmp_path):
    save_ledger(world.ledger, tmp_path / "again.zip")
    assert (tmp_path / "again.zip").read_bytes() == (tmp_path / "ledger.zip").read_bytes()


def test_a_ledger_from_a_newer_version_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "ledger.zip", "w") as archive:
        archive.writestr("ledger.json", json.dumps({"format": FORMAT + 1}))
    with pytest.raises(
        VeriCamError, match=rf"ledger\.zip has format {FORMAT + 1}.*A newer VeriCam wrote it"
    ):
        load_ledger(tmp_path / "ledger.zip")


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_ledger_is_named(world, town, tmp_path, damage):
    data = bytearray((file := tmp_path / "ledger.zip").read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data[:-100] if damage == "cut" else data)
    with pytest.raises(VeriCamError, match="is not a whole VeriCam ledger"):
        load_ledger(file)


def test_a_ledger_holds_no_picture(tmp_path):
    draw_streets(tmp_path / "in", [3, 3, 3])
    split(tmp_path / "in", out=tmp_path / "out")
    exemplars = load_ledger(tmp_path / "out" / "ledger.zip").exemplars
    assert exemplars.select(pl.col(pl.Binary)).columns == ["edges", "embedding"]
    assert set(exemplars["edges"].bin.size()) == {LENGTH}
    assert set(exemplars["embedding"].drop_nulls().bin.size()) == {
        2 * (SIGNATURE_LENGTH + 1024 + 768)
    }


def as_version_1(file):
    """The members, columns and thumbnails of that format, with made-up vectors."""
    ledger = load_ledger(file)
    names = dict(ledger.files["content", "image"].rows())
    shown = ledger.exemplars.select(pl.int_range(pl.len()).over("view") < 2).to_series()
    pictures = [
        (ledger.root / names[content]).read_bytes() if kept else None
        for content, kept in zip(ledger.exemplars["content"], shown, strict=True)
    ]
    tables = {name: getattr(ledger, name) for name in ("labels", "events", "updates")} | {
        "files": ledger.files.select("image", "content", "daylight", "problem"),
        "images": ledger.images.drop("firmness"),
        "witnesses": ledger.exemplars.select("content", "view", reference=pl.Series(pictures)),
        "links": ledger.links.select(
            "first", "second", "compared", margin=0.0, places=0, chance="probability"
        ),
    }
    model = {"name": "built-in", "digest": "0", "description": "built-in", "resolution": 0.2}
    record = read_summary(file) | {"format": 1, "model": model}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("ledger.json", json.dumps(record))
        for name, table in tables.items():
            with archive.open(f"{name}.parquet", "w") as member:
                table.write_parquet(member)


@pytest.mark.parametrize("files", ["kept", "deleted"])
def test_version_1_goes_on_with_every_id_partition_and_correction(feed, files):
    old, file = feed.deliver(range(6), 4), feed.out / "ledger.zip"
    split(feed.images, out=feed.out)
    merged = merge(load_ledger(file).revised(now()), ["cam-0001", "cam-0002"])
    save_ledger(
        before := rename(merged, "cam-0003", "gate"),
        stored := feed.images.parent / "v1" / file.name,
    )
    as_version_1(stored)
    assert load_ledger(stored).images.drop("firmness").equals(before.images.drop("firmness"))
    for name in old if files == "deleted" else ():
        (feed.images / name).unlink()
    feed.deliver(range(7), 3)
    after = split(feed.images, extend=stored.parent, out=feed.out).table
    known = {
        feed.truth[image]: rest
        for image, *rest in before.usable["image", "camera", "partition"].rows()
    }
    for image, *rest in after.rows():
        assert rest == known.get(feed.truth[image], ["cam-0007", rest[1]])
    assert read_summary(file)["format"] == FORMAT
    assert load_ledger(file).exemplars["edges"].null_count() == 0


def test_version_2_goes_on_without_copies_or_classes(feed):
    feed.deliver(range(6), 4)
    before, file = split(feed.images, out=feed.out).table, feed.out / "ledger.zip"
    ledger, record = load_ledger(file), read_summary(file) | {"format": 2}
    later = "framing", "posed", "together", "further", "masks", "original", "kinship"
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("ledger.json", json.dumps(record))
        for name in ("files", "labels", "images", "exemplars", "links", "events", "updates"):
            with archive.open(f"{name}.parquet", "w") as member:
                getattr(ledger, name).drop(later, strict=False).write_parquet(member)
    feed.deliver(range(6), 2)
    after = split(feed.images, extend=feed.out).table
    assert after.join(before, on="image", how="semi").equals(before)
    assert after.drop("image").n_unique() == 6
