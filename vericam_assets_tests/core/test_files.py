import shutil

import pytest

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import new_folder, read_json, read_record, replacing, write_record
from vericam_assets.core.home import cache_bytes, home


def write_half(manager):
    with manager as draft:
        (draft / "part" if draft.is_dir() else draft).write_text("half")
        raise OSError("disk full")


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    (target := tmp_path / "a.txt").write_text("old")
    for manager in (replacing(target), new_folder(tmp_path / "folder")):
        with pytest.raises(OSError, match="disk full"):
            write_half(manager)
    assert target.read_text() == "old"
    assert list(tmp_path.iterdir()) == [target]


def test_a_folder_with_files_is_never_replaced(tmp_path):
    (tmp_path / "mine.jpg").touch()
    with pytest.raises(VeriCamError, match="not empty"), new_folder(tmp_path):
        pass


def test_a_record_of_another_format_is_refused(tmp_path):
    write_record(path := tmp_path / "r.json", 2, {"a": 1})
    assert read_record(path, 2) == {"a": 1}
    with pytest.raises(VeriCamError, match=r"r\.json has format 2"):
        read_record(path, 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_is_read_as_editors_save_it(tmp_path, encoding):
    (path := tmp_path / "a.json").write_text('{"é": 1,\r\n"é": 1}', encoding)
    assert read_json(path) == {"é": 1}


def test_a_json_key_with_two_values_is_refused(tmp_path):
    (path := tmp_path / "a.json").write_text('{"test": [1], "test": [2]}')
    with pytest.raises(VeriCamError, match="'test' twice"):
        read_json(path)


def test_bad_environment_settings_are_named(tmp_path, monkeypatch):
    monkeypatch.setenv("VERICAM_CACHE_GB", "lots")
    with pytest.raises(VeriCamError, match=r"VERICAM_CACHE_GB .* 'lots'"):
        cache_bytes()
    (tmp_path / "file").touch()
    for name in ("file", "why?", "100%25"):
        monkeypatch.setenv("VERICAM_HOME", str(tmp_path / name))
        with pytest.raises(VeriCamError, match="as VERICAM_HOME"):
            home()


def test_a_full_disk_is_named_whatever_a_library_calls_it(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with (
        pytest.raises(OSError, match=r"No space left on device: .*table"),
        replacing(tmp_path / "table"),
    ):
        raise ValueError("parquet: File out of specification")
