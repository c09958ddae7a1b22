import sqlite3
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from dexaflow.model.errors import UserError
from dexaflow.model.run import Pool
from dexaflow.store import Store, StoreError
from tests.conftest import SECRET_KEYS
from tests.support.ports import free_port


def test_sqlite_syncs_every_commit(tmp_path):
    with Store.at(tmp_path / "store.db", SECRET_KEYS).transaction() as tx:
        assert tx.read(sa.text("PRAGMA journal_mode")).scalar() == "wal"
        assert tx.read(sa.text("PRAGMA synchronous")).scalar() == 2


def add_pool(file, name):
    with Store.at(file, SECRET_KEYS).transaction() as tx:
        tx.save(Pool(name=name, slots=1))


def test_several_processes_can_make_the_same_store_at_once(tmp_path):
    file = tmp_path / "store.db"
    with ProcessPoolExecutor(4) as processes:
        list(processes.map(add_pool, [file] * 4, "abcd"))

    with Store.at(file, SECRET_KEYS).transaction() as tx:
        assert sorted(pool.name for pool in tx.all(Pool)) == list("abcd")


def test_a_damaged_file_is_named_and_left_as_it_is(tmp_path):
    file = tmp_path / "store.db"
    file.write_bytes(b"not a database" * 100)

    with pytest.raises(StoreError, match=r"store\.db failed: file is not a database"):
        Store.at(file, SECRET_KEYS)
    assert file.read_bytes() == b"not a database" * 100


def test_a_server_that_is_down_is_named_without_its_password():
    store = Store(f"postgresql://me:hunter2@127.0.0.1:{free_port()}/flows", SECRET_KEYS)

    with pytest.raises(StoreError, match="flows failed") as failure:
        store.check_schema()
    assert "hunter2" not in str(failure.value)


def test_a_store_from_a_newer_version_is_refused(tmp_path):
    file = tmp_path / "store.db"
    Store.at(file, SECRET_KEYS).close()
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(UserError, match=r"schema 9999.*Upgrade Dexaflow"):
        Store.at(file, SECRET_KEYS)


def test_an_empty_database_says_how_to_make_the_tables(database_url):
    with pytest.raises(UserError, match="dexaflow db migrate"):
        Store(database_url, SECRET_KEYS).check_schema()
