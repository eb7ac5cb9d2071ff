import json
import socket
import tempfile

import dagster as dg
import pytest
import sqlalchemy

from vericam_assets.pipeline.runtime import orphans
from vericam_assets.pipeline.runtime.instance import open_instance


def test_stores_whose_creation_was_cut_short_are_made_again_and_whole_ones_are_kept(fresh_home):
    def killed(connection, cursor, statement, *_):
        if "CREATE TABLE dynamic_partitions" in statement:
            raise KeyboardInterrupt

    sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", killed)
    try:
        with pytest.raises(KeyboardInterrupt):
            open_instance()
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "before_cursor_execute", killed)
    with open_instance() as instance:
        instance.add_dynamic_partitions("watch", ["a"])
    with open_instance() as instance:
        assert instance.get_dynamic_partitions("watch") == ["a"]


def test_only_our_runs_whose_process_is_gone_are_ended(fresh_home):
    @dg.job
    def idle():
        pass

    def launched(address, location=orphans.LOCATION):
        server = json.dumps({"socket": address})
        return {".dagster/grpc_info": server, "dagster/code_location": location}

    with orphans.sign_of_life() as killed:
        pass
    with (
        open_instance() as instance,
        orphans.sign_of_life() as alive,
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX) as server,
    ):
        server.bind(f"{folder}/up")
        server.listen()
        cases = [
            (launched(f"{folder}/down"), "STARTED", "FAILURE"),
            (launched(f"{folder}/down"), "CANCELING", "CANCELED"),
            (launched(f"{folder}/up"), "STARTED", "STARTED"),
            (launched(f"{folder}/down", "the_users_own"), "STARTED", "STARTED"),
            (killed, "STARTED", "FAILURE"),
            (alive, "STARTED", "STARTED"),
            ({}, "STARTED", "STARTED"),
        ]
        runs = [
            instance.create_run_for_job(idle, status=dg.DagsterRunStatus(status), tags=tags)
            for tags, status, _ in cases
        ]
        orphans.end_orphans(instance)
        found = [instance.get_run_by_id(run.run_id).status.value for run in runs]
    assert found == [expected for *_, expected in cases]
