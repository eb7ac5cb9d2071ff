import shutil

import pytest

from vericam_assets.reports.output import publish
from vericam_assets_tests.support import snapshot


def fill(folder, text, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_publishing_replaces_our_files_and_leaves_the_users(tmp_path):
    out = fill(
        tmp_path / "out",
        "old",
        "report.html",
        "gallery/page-2.html",
        "gallery/page-3.html",
        "notes.txt",
    )
    publish(
        fill(tmp_path / "new", "new", "report.html", "gallery/page-2.html", ".result.json"), out
    )
    assert snapshot(out) == {
        "report.html": b"new",
        "gallery/page-2.html": b"new",
        "notes.txt": b"old",
    }


def test_a_full_disk_replaces_nothing(tmp_path, monkeypatch):
    out, copy, copied = fill(tmp_path / "out", "old", "a.csv", "b.csv"), shutil.copyfile, []

    def second_fails(source, target):
        if copied:
            raise OSError(28, "No space left on device")
        copied.append(copy(source, target))

    monkeypatch.setattr(shutil, "copyfile", second_fails)
    with pytest.raises(OSError, match="No space"):
        publish(fill(tmp_path / "new", "new", "a.csv", "b.csv"), out)
    assert snapshot(out) == {"a.csv": b"old", "b.csv": b"old"}
