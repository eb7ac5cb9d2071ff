import pytest
import sqlalchemy

from vericam_assets.pipeline.instance import open_instance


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
