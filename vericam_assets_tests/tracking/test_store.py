import pytest

from vericam_assets.tracking.runs import StageRun, log_stage
from vericam_assets.tracking.store import Store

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
