import os
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vericam_assets.core.files import OWN_FOLDER_MARK
from vericam_assets.sources import clips, file_kinds
from vericam_assets.sources.inspection import inspect_files
from vericam_assets.sources.scan import ImageIndex, scan_images
from vericam_assets.sources.source import Folder
from vericam_assets_tests.support import encoded, picture


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_only_the_users_images_are_found(tmp_path):
    touch(tmp_path, "a/1.JPG", "b/1.jpg", "é x.webp", "a/._1.JPG", "Thumbs.db", "__MACOSX/1.jpg")
    touch(tmp_path, "ours/1.png", f"ours/{OWN_FOLDER_MARK}", ".git/1.png")
    assert scan_images(tmp_path) == ["a/1.JPG", "b/1.jpg", "é x.webp"]


def test_links_are_followed_once(tmp_path):
    touch(tmp_path, "root/real/1.jpg", "elsewhere/2.jpg", "unrelated/3.jpg")
    root = tmp_path / "root"
    (root / "alias").symlink_to(root / "real")
    (root / "far").symlink_to(tmp_path / "elsewhere")
    (root / "real" / "loop").symlink_to(root)
    (root / "real" / "up").symlink_to(tmp_path)
    (root / "self").symlink_to(root / "self")
    assert scan_images(root) == ["far/2.jpg", "real/1.jpg"]


@pytest.mark.parametrize(
    "typed",
    ["images\\é.jpg", "./images/é.jpg", "é.jpg", "IMAGES/É.JPG", "{root}/images/é.jpg"],
)
def test_a_path_is_found_however_it_was_typed(tmp_path, typed):
    on_disk = unicodedata.normalize("NFD", "images/é.jpg")
    assert ImageIndex(tmp_path, [on_disk]).find(typed.format(root=tmp_path), tmp_path) == on_disk


def test_case_is_not_guessed_between_two_files(tmp_path):
    index = ImageIndex(tmp_path, ["a.jpg", "A.jpg"])
    assert [index.find(name, tmp_path) for name in ("a.jpg", "A.jpg", "a.JPG")] == [
        "a.jpg",
        "A.jpg",
        "a.JPG",
    ]


MP4 = b"\0\0\0\x18ftypisom\0\0\2\0isomiso2" + bytes(40)
# A name, its bytes, and why it is not read. Other files have no row at all.
FILES = [
    *((f"a.{suffix}", "JPEG", None) for suffix in ("jpg", "JPE", "mpo", "jpg?t=1", "jpg.1", "php")),
    *((f"b.{suffix}", kind, None) for suffix, kind in [("avif", "AVIF"), ("jp2", "JPEG2000")]),
    *((f"bare {kind}", kind, None) for kind in ("JPEG", "PNG", "PPM", "AVIF", "BMP", "JPEG2000")),
    ("c.pgm", "PPM", None),
    ("what?.jpg", b"", "empty file"),
    ("clip.MP4", MP4, clips.DAMAGED),
    ("clip", MP4, clips.DAMAGED),
    ("stream.ts", (b"G" + bytes(187)) * 5, clips.DAMAGED),
    ("more.zip", b"PK", file_kinds.ARCHIVE),
    ("more.tar.gz", b"\x1f\x8b", file_kinds.ARCHIVE),
    ("raw.NEF", "TIFF", file_kinds.OTHER_FORMAT),
    ("caf\udce9.jpg", "JPEG", "file name is not UTF-8"),
]
OTHERS = {"README": b"BMW and Audi", "a.txt": b"0 0.5", "app.ts": b"Go()", "model.pt": b"PK\3\4"}


@given(
    st.lists(st.tuples(st.sampled_from(["", "x/", "x/y z/"]), st.sampled_from(FILES)), min_size=1)
)
def test_every_picture_and_clip_has_a_row_and_nothing_else_has(tmp_path_factory, chosen):
    root, expected = tmp_path_factory.mktemp("files"), {}
    for folder, (name, content, reason) in chosen:
        (root / folder).mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else encoded(picture(), content)
        for file, written in (OTHERS | {name: data, ".hidden.jpg": data}).items():
            (root / folder / file).write_bytes(written)
        expected[folder + name.replace("\udce9", "\\xe9")] = reason
    found = inspect_files(Folder(root), scan_images(root), tmp_path_factory.mktemp("memo"))
    assert dict(found["image", "problem"].rows()) == expected


def test_what_cannot_be_opened_is_listed_and_holds_nothing_up(tmp_path, monkeypatch):
    touch(root := tmp_path / "root", "locked/1.jpg", "out/ledger.zip")
    os.mkfifo(root / "pipe")
    (root / "drive").symlink_to(tmp_path / "unmounted")
    scandir = os.scandir

    def refusing(folder):
        if Path(folder).name == "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refusing)
    found = inspect_files(Folder(root), scan_images(root), tmp_path)["image", "problem"].rows()
    assert found == [("drive", "missing file"), ("locked/", "folder that cannot be listed")]
