"""What the databases' manuals say can go wrong."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from uuid import uuid4

import pytest
import sqlalchemy as sa

from dexaflow.model.dag import ImportFailure
from dexaflow.model.protocol import LogChunk
from dexaflow.model.run import Pool
from dexaflow.store import Logs, Store, StoreError, database
from tests.conftest import SECRET_KEYS


def add_pool(store, name, description=None):
    with store.transaction() as tx:
        tx.save(Pool(name=name, slots=1, description=description))


def pools(store):
    with store.transaction() as tx:
        return sorted(pool.name for pool in tx.all(Pool))


def test_a_locked_file_is_named_and_can_still_be_read(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_LOCK_WAIT_SECONDS", 0)
    store = Store.at(tmp_path / "store.db", SECRET_KEYS)
    add_pool(store, "before")

    with closing(sqlite3.connect(tmp_path / "store.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match=r"store\.db failed: database is locked"):
            add_pool(store, "during")
        assert pools(store) == ["before"]
    add_pool(store, "later")

    assert pools(store) == ["before", "later"]


def test_a_full_file_is_named_and_keeps_what_it_had(tmp_path):
    store = Store.at(tmp_path / "store.db", SECRET_KEYS)
    add_pool(store, "before")
    with store.transaction() as tx:
        tx.read(sa.text("PRAGMA max_page_count = 1"))

    with pytest.raises(StoreError, match="database or disk is full"):
        add_pool(store, "large", "x" * 1_000_000)

    assert pools(store) == ["before"]


@pytest.mark.parametrize("lost", [100, 1_000_000])
def test_a_log_stays_readable_around_what_a_full_disk_refused(tmp_path, lost):
    logs, log_id, execution_id = Logs(tmp_path), uuid4(), uuid4()

    logs.write(LogChunk(log_id, execution_id, 0, b'{"event":"first"}\n{"event":"cut sh'))
    logs.write(LogChunk(log_id, execution_id, lost, b'{"event":"last"}\n'))

    first, *between, last = (json.loads(line)["event"] for line in logs.lines(log_id))
    assert (first, last) == ("first", "last")
    assert set(between) == {"(some lines have not reached the storage)"}


def test_a_damaged_page_is_named(tmp_path):
    file = tmp_path / "store.db"
    with closing(Store.at(file, SECRET_KEYS)) as store:
        add_pool(store, "before")
    with closing(sqlite3.connect(file)) as connection:
        (page,) = connection.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'pool'")
    with file.open("r+b") as opened:
        opened.seek((page[0] - 1) * 4096)
        opened.write(b"\xff" * 4096)

    with pytest.raises(StoreError, match=r"store\.db failed: database disk image is malformed"):
        pools(Store.at(file, SECRET_KEYS))


def test_a_commit_that_is_refused_leaves_no_transaction_open(store):
    with store.transaction() as tx:
        tx.write(sa.text("CREATE TABLE parent (id INTEGER PRIMARY KEY)"))
        deferred = "REFERENCES parent DEFERRABLE INITIALLY DEFERRED"
        tx.write(sa.text(f"CREATE TABLE child (id INTEGER {deferred})"))

    with pytest.raises(sa.exc.IntegrityError), store.transaction() as tx:
        tx.write(sa.text("INSERT INTO child VALUES (1)"))

    add_pool(store, "later")
    assert pools(store) == ["later"]


def test_too_many_parameters_are_our_fault_and_no_outage(store):
    with store.transaction() as tx:
        if tx.dialect == "sqlite":
            # Builds differ in this limit.
            tx._connection.connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 32_766)
        with pytest.raises(sa.exc.DBAPIError, match=r"variables|parameters"):
            tx.read(sa.select(sa.literal(1).in_(range(65_536))))


def test_a_file_name_that_is_not_utf_8_can_be_stored(store):
    name = b"caf\xe9.py".decode(errors="surrogateescape")
    with store.transaction() as tx:
        tx.save(ImportFailure(id=1, project="p", file=name, message="m", at=datetime.now(UTC)))
        assert tx.get(ImportFailure, "p", name).file == "caf\N{REPLACEMENT CHARACTER}.py"


def test_postgresql_is_durable_and_in_utc_whatever_its_defaults(postgres):
    options = (
        "-c synchronous_commit=off -c timezone=Asia/Tokyo -c datestyle=German "
        "-c default_transaction_isolation=serializable"
    )
    url = sa.make_url(postgres.create_database()).update_query_dict({"options": options})
    last = datetime.max.replace(tzinfo=UTC)

    with closing(Store(url, SECRET_KEYS)) as store:
        store.migrate()
        with store.transaction() as tx:
            tx.save(ImportFailure(id=1, project="p", file="f", message="m", at=last))
            assert tx.get(ImportFailure, "p", "f").at == last
            assert tx.read(sa.text("SHOW synchronous_commit")).scalar() == "on"
            assert tx.read(sa.text("SHOW transaction_isolation")).scalar() == "read committed"


def test_a_locked_table_is_named(postgres, monkeypatch):
    monkeypatch.setattr(database, "_LOCK_WAIT_SECONDS", 0.01)
    with closing(Store(postgres.create_database(), SECRET_KEYS)) as store:
        store.migrate()
        with store.transaction() as other:
            other.write(sa.text("LOCK TABLE pool IN EXCLUSIVE MODE"))
            with pytest.raises(StoreError, match="lock timeout"):
                add_pool(store, "during")
        add_pool(store, "later")

        assert pools(store) == ["later"]


def test_connections_to_a_primary_that_became_a_standby_are_given_up(postgres):
    with closing(Store(postgres.create_database(), SECRET_KEYS)) as store:
        store.migrate()
        with store.transaction() as tx:
            tx.read(sa.text("SET default_transaction_read_only = on"))

        with pytest.raises(StoreError, match="read-only"):
            add_pool(store, "during")
        add_pool(store, "later")

        assert pools(store) == ["later"]
