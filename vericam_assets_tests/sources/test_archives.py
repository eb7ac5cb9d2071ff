import zipfile

import pytest

from vericam_assets import VeriCamError, split
from vericam_assets.sources import archives
from vericam_assets.sources.inspection import inspect_files
from vericam_assets.sources.locations import lasting_location
from vericam_assets_tests.datasets import put
from vericam_assets_tests.support import dataset_in, encoded, picture, snapshot

LEAVING = ["../up.jpg", "/tmp/absolute.jpg", "a/../../b.jpg", "C:/c.jpg", "..\\d.jpg"]


def zipped(path, members, **options):
    with zipfile.ZipFile(path, "w", **options) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def test_no_name_leads_out_of_the_results(tmp_path, frames):
    pictures = [encoded(picture, "JPEG") for pictures in frames for picture in pictures]
    names = [*LEAVING, *(f"{number}.jpg" for number in range(len(pictures) - len(LEAVING)))]
    file = zipped(tmp_path / "set.zip", dict(zip(names, pictures, strict=True)))
    found = split(file, out=tmp_path / "a" / "out", export=["yolo", "coco", "voc", "imagefolder"])
    assert found.skipped["reason"].to_list() == ["its name leads out of its folder"] * len(LEAVING)
    assert [name for name in snapshot(tmp_path) if not name.startswith("a/out/")] == ["set.zip"]
    assert len(list((tmp_path / "a/out/yolo/images").rglob("*.jpg"))) == found.table.height


def test_a_bad_member_is_listed_and_litter_is_not(tmp_path):
    good, bad = encoded(picture(0)), encoded(picture(1))
    litter = {"__MACOSX/._good.png": b"", "out/.vericam": b"", "out/1.png": good}
    file = zipped(tmp_path / "a.zip", {"good": good, "bad.png": bad, "in.zip": b"PK", **litter})
    file.write_bytes(file.read_bytes().replace(bad, bytes(len(bad))))
    dataset = dataset_in(file)
    assert dict(
        inspect_files(dataset.source, dataset.images, tmp_path)["image", "problem"].rows()
    ) == {
        "good": None,
        "bad.png": "damaged in its archive",
        "in.zip": "archive; unpack it first",
    }


def test_an_archive_past_a_limit_or_cut_short_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED", (1000, 100))
    monkeypatch.setattr(archives, "MAX_MEMBERS", 2)
    zipped(tmp_path / "bomb.zip", {"a.png": bytes(10**6)}, compression=zipfile.ZIP_DEFLATED)
    put(
        tmp_path / "cut.zip",
        zipped(tmp_path / "many.zip", dict.fromkeys("abc", b"")).read_bytes()[:-30],
    )
    for name, cause in {
        "bomb": "over 100 times",
        "many": "more than 2 files",
        "cut": "not a ZIP",
    }.items():
        with pytest.raises(VeriCamError, match=f"{name}.zip .*{cause}"):
            dataset_in(tmp_path / f"{name}.zip").classes()


@pytest.mark.parametrize(
    "url",
    [
        "s3://key:SECRET@b/p",
        "s3://key:SE/SECRET@b",
        "s3://SECRET@b",
        "az://c/p?sig=SECRET",
        "ftp://SECRET@b",
    ],
)
def test_an_address_with_a_secret_is_refused_and_not_repeated(url):
    with pytest.raises(VeriCamError) as refusal:
        lasting_location(url)
    assert "SECRET" not in str(refusal.value)


def test_an_address_keeps_its_spelling():
    for url in ("s3://bucket/a b/me@home", "abfs://container@account.dfs.core.windows.net/a"):
        assert lasting_location(f"{url}/") == url
