import unicodedata

import pytest

from vericam_assets.datasets.scan import ImageIndex, scan_images
from vericam_assets.files import OWN_FOLDER_MARK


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
