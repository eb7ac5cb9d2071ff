import json
import zipfile

import pytest

from vericam_assets.core.errors import VeriCamError
from vericam_assets.ledger.ledger_file import FORMAT, load_ledger, save_ledger


def test_a_ledger_is_saved_as_it_was_loaded(world, town, tmp_path):
    save_ledger(world.ledger, tmp_path / "again.zip")
    assert (tmp_path / "again.zip").read_bytes() == (tmp_path / "ledger.zip").read_bytes()


def test_a_ledger_from_a_newer_version_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "ledger.zip", "w") as archive:
        archive.writestr("ledger.json", json.dumps({"format": FORMAT + 1}))
    with pytest.raises(VeriCamError, match=r"ledger\.zip has format 2.*A newer VeriCam wrote it"):
        load_ledger(tmp_path / "ledger.zip")


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_ledger_is_named(world, town, tmp_path, damage):
    data = bytearray((file := tmp_path / "ledger.zip").read_bytes())
    data[5000] ^= 1
    file.write_bytes(data[:-100] if damage == "cut" else data)
    with pytest.raises(VeriCamError, match="is not a whole VeriCam ledger"):
        load_ledger(file)
