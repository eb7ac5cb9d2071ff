from pathlib import Path

import psutil
import pytest

from vericam_assets.core.home import home
from vericam_assets.tracking.runs import StageRun, log_stage
from vericam_assets.tracking.store import Store
from vericam_assets.tracking.versions import find_version, own_name

STAGE = StageRun(
    "e", "s", "id", {"a": {"b": 1}}, {"m": 2.0}, {}, "", {"step": [5, 9], "loss": [3, 1]}
)


def test_a_users_tracking_uri_is_honoured(tmp_path, monkeypatch, fresh_home):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/theirs.db")
    link = log_stage(Store.current(), STAGE)
    with Store.current().client() as client:
        assert client.get_run(link.id).data.params == {"a.b": "1"}
        assert [(m.step, m.value) for m in client.get_metric_history(link.id, "loss")] == [
            (5, 3),
            (9, 1),
        ]
    assert (tmp_path / "theirs.db").exists()
    assert not list(fresh_home.rglob("*.db"))


def test_an_experiment_deleted_in_the_ui_does_not_block_the_next_run():
    store = Store.current()
    log_stage(store, STAGE)
    with store.client() as client:
        client.delete_experiment(client.get_experiment_by_name("e").experiment_id)
    link = log_stage(store, STAGE)
    with store.client() as client:
        assert client.get_run(link.id).info.lifecycle_stage == "active"


def test_links_and_messages_hold_no_password(tmp_path):
    store = Store("http://me:secret@127.0.0.1:1234/", tmp_path)
    assert (store.public_uri, store.ui) == ("http://127.0.0.1:1234/", "http://127.0.0.1:1234")


def test_a_database_whose_creation_was_cut_short_is_made_again(fresh_home, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("alembic.command.upgrade", killed)
        with pytest.raises(KeyboardInterrupt):
            log_stage(Store.current(), STAGE)
    assert not (fresh_home / "mlflow" / "mlflow.db").exists()
    link = log_stage(Store.current(), STAGE)
    with Store.current().client() as client:
        assert client.get_run(link.id).data.metrics["m"] == 2


def test_a_new_database_is_closed_before_it_is_renamed(fresh_home, monkeypatch):
    """Windows would refuse the renaming."""
    renamed, replace = {}, Path.replace

    def noting(draft, target):
        renamed[target.name] = str(draft) in {file.path for file in psutil.Process().open_files()}
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", noting)
    log_stage(Store.current(), STAGE)
    assert renamed["mlflow.db"] is False


def test_two_datasets_with_one_folder_name_have_a_model_each():
    store, first, second = Store.current(), Path("/north/images"), Path("/south/images")
    names = [own_name(store, "vericam-images", folder) for folder in (first, second, first, second)]
    assert names[:2] == names[2:]
    assert names[0] == "vericam-images" != names[1]


def test_a_model_from_before_the_names_were_reserved_is_its_first_datasets():
    store, demo = Store.current(), "datasets/demo-1/demo"
    with store.client() as client:
        for name, datasets in (
            ("vericam-old", ["/a/x", "/b/x"]),
            ("vericam-d", [f"/moved/{demo}"]),
        ):
            client.create_registered_model(name)
            for dataset in datasets:
                client.create_model_version(name, "/nowhere", tags={"dataset": dataset})
    assert own_name(store, "vericam-old", Path("/b/x")).startswith("vericam-old-")
    assert own_name(store, "vericam-old", Path("/a/x")) == "vericam-old"
    assert find_version(store, "models:/vericam-old/2").tags["dataset"] == "/b/x"
    assert own_name(store, "vericam-d", home() / demo) == "vericam-d"
