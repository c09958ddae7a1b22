"""Migrations lead to today's schema, and what an earlier version stored opens whole."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from msgspec import msgpack

from dexaflow.model.data import Connection, Variable, XCom
from dexaflow.model.run import Run, TaskInstance
from dexaflow.model.states import RunState, TaskState
from dexaflow.store import Store, schema
from dexaflow.store.tables import TABLES
from tests.conftest import SECRET_KEYS
from tests.scheduler.rig import Rig

RELEASED = sorted(Path(__file__).with_name("released").glob("*.sql"))


def reflect(connection):
    inspector = sa.inspect(connection)
    aspects = ("columns", "foreign_keys", "indexes", "unique_constraints", "check_constraints")
    return {
        table: (
            inspector.get_pk_constraint(table),
            [
                sorted(map(comparable, getattr(inspector, f"get_{aspect}")(table)))
                for aspect in aspects
            ],
        )
        for table in inspector.get_table_names()
        if table != "alembic_version"
    }


def comparable(description):
    conditions = {
        name: str(value) for name, value in description.get("dialect_options", {}).items()
    }
    return repr(description | {"dialect_options": conditions})


def test_the_migrations_give_the_schema_that_the_records_do(database_url):
    engine = sa.create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.connect() as connection:
        connection.exec_driver_sql("BEGIN")
        schema.upgrade(connection)
        migrated = reflect(connection)
        connection.rollback()
    Store(database_url, SECRET_KEYS).migrate()

    with engine.connect() as connection:
        assert migrated == reflect(connection)
    assert len(migrated) >= len(TABLES)


def restore(dump, file):
    with closing(sqlite3.connect(file)) as database:
        database.executescript(dump.read_text())
    return file


def test_there_is_a_kept_store_for_every_schema():
    assert [dump.stem for dump in RELEASED] == schema.REVISIONS


@pytest.mark.parametrize("dump", RELEASED, ids=lambda dump: dump.stem)
def test_a_kept_store_opens_whole_and_its_runs_go_on(dump, tmp_path):
    store = Store.at(restore(dump, tmp_path / "store.db"), SECRET_KEYS)

    with store.transaction() as tx:
        records = {kind: tx.all(kind) for kind in TABLES}
        assert tx.get(Variable, "region").value == "north"
        assert tx.get(Connection, "db").password == "secret"
        assert tx.get(Run, "finished", "first").state is RunState.SUCCESS
    tries = {instance.id: instance for instance in records[TaskInstance]}
    assert sum(instance.task_id == "double" for instance in tries.values()) == 6
    returned = {tries[xcom.try_id].task_id: msgpack.decode(xcom.value) for xcom in records[XCom]}
    assert returned["total"] == 6
    waiting = {each.state for each in tries.values() if each.dag_id == "waiting"}
    assert waiting == {TaskState.DEFERRED, TaskState.AWAITING_INPUT}
    rig = Rig(store, tmp_path / "logs")
    assert rig.agent.is_connected
    assert not rig.scheduler.is_idle


def test_a_store_is_copied_before_a_migration_and_keeps_its_rows(tmp_path, monkeypatch):
    file = restore(RELEASED[-1], tmp_path / "store.db")
    migrations = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
    (migrations / "versions" / "9000_rebuild.py").write_text(
        "from alembic import op\n"
        f"revision, down_revision = '9000', {schema.CURRENT!r}\n"
        "def upgrade():\n"
        "    with op.batch_alter_table('run', recreate='always'): pass\n"
    )
    monkeypatch.setattr(schema, "MIGRATIONS", migrations)
    monkeypatch.setattr(schema, "REVISIONS", [*schema.REVISIONS, "9000"])
    monkeypatch.setattr(schema, "CURRENT", "9000")

    store = Store.at(file, SECRET_KEYS)

    store.check_schema()
    (copy,) = tmp_path.glob("store.db.schema-*")
    with store.transaction() as tx, closing(sqlite3.connect(copy)) as before:
        (count,) = before.execute("SELECT count(*) FROM task_instance").fetchone()
        assert len(tx.all(TaskInstance)) == count > 0
