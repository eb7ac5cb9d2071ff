from pathlib import Path

import pytest

from vericam_assets.sources import examining, inspection
from vericam_assets.sources.inspection import inspect_files
from vericam_assets.sources.signatures import signature_cache
from vericam_assets.sources.source import MISSING, Folder
from vericam_assets_tests.support import put_frames


def test_a_stopped_catalogue_carries_on(tmp_path, monkeypatch):
    frames = put_frames(root := tmp_path / "images", 200)
    names, examined, examine = [frame.path.name for frame in frames], [], examining._examine

    def stop_once(source, image):
        examined.append(image)
        if image == "150.png" and examined.count(image) == 1:
            raise KeyboardInterrupt
        return examine(source, image)

    monkeypatch.setattr(inspection, "SAVE_EVERY_SECONDS", 0)
    monkeypatch.setattr(examining, "_examine", stop_once)
    with pytest.raises(KeyboardInterrupt):
        inspect_files(Folder(root), names, tmp_path)
    table = inspect_files(Folder(root), names, tmp_path)
    assert table["image", "content"].rows() == [(f.path.name, f.content) for f in frames]
    assert {examined.count(name) for name in names[:128]} == {1}


def test_a_file_that_could_not_be_read_is_tried_again(tmp_path, monkeypatch):
    (frame,) = put_frames(tmp_path, 1)

    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", refuse)
        problems = inspect_files(Folder(tmp_path), ["0.png", "gone.png"], tmp_path)["problem"]
    assert problems.to_list() == ["cannot be read (Permission denied)", MISSING]
    assert inspect_files(Folder(tmp_path), ["0.png"], tmp_path)["content"].item() == frame.content


def test_processes_find_what_threads_do(tmp_path, monkeypatch):
    root = tmp_path / "images"
    names = [frame.path.name for frame in put_frames(root, 150)]
    (root / "7.png").write_bytes(b"damaged")
    on_threads = inspect_files(Folder(root), names, tmp_path / "threads")
    monkeypatch.setattr(inspection, "_WORTH_PROCESSES", 1)
    assert inspect_files(Folder(root), names, tmp_path / "processes").equals(on_threads)


def test_a_deleted_files_signature_is_forgotten(tmp_path):
    frames = put_frames(root := tmp_path / "images", 2)
    for names in (["0.png", "1.png"], ["1.png"]):
        inspect_files(Folder(root), names, tmp_path)
    assert signature_cache().get([frame.content for frame in frames]).keys() == {frames[1].content}
