"""The store's contract, on both databases."""

from datetime import timedelta, timezone
from uuid import UUID

import pytest
import sqlalchemy as sa
from msgspec import structs

from dexaflow.model.changes import Changes
from dexaflow.model.dag import Dag, Version
from dexaflow.model.data import Connection, TaskStateEntry, Variable, XCom
from dexaflow.model.errors import UserError
from dexaflow.model.faults import blaming
from dexaflow.model.run import Branch, Pool, Run, TaskInstance
from dexaflow.model.states import RunState, TaskState
from dexaflow.store import Store, by_key
from dexaflow.store.history import StoredHistory
from dexaflow.store.tables import TABLES
from tests.conftest import SECRET_KEYS
from tests.support.records import NOW, dag_and_version, run_of, try_of


def save(store, *records):
    with store.transaction() as tx:
        tx.save(*records)


def test_records_come_back_as_they_were_saved_in_any_order(store):
    dag, version = dag_and_version()
    india = NOW.astimezone(timezone(timedelta(hours=5, minutes=30)))
    run = run_of(version, conf={"z": 1, "a": ["ü\0", None, 2**70]}, logical_date=india)
    instance = try_of(run, state=TaskState.SUCCESS, branch=Branch(followed=("left",)))
    save(store, instance, run, version, dag)

    with store.transaction() as tx:
        assert tx.get(Version, version.id) == version
        assert tx.get(TaskInstance, instance.id) == instance
        assert tx.get(Run, "sales", "run") == run
        assert list(tx.get(Run, "sales", "run").conf) == ["z", "a"]


def test_many_records_at_once_are_stored_as_each_would_be_by_itself(store):
    dag, version = dag_and_version()
    run = run_of(version)
    texts = ["", "null", '"', "\\x00", "{}", "ü\n\t\U0001f600"]
    tries = [
        try_of(run, map_index=index, note=text, branch=Branch(followed=(text,)), end_date=NOW)
        for index, text in enumerate(texts)
    ]
    values = [b"", b"\0\xff\\", b"old", b"new"]
    pushes = [
        XCom(try_id=tries[0].id, key=key, value=value, at=NOW)
        for key, value in zip("abcc", values, strict=True)
    ]
    save(store, dag, version, run, *tries, *pushes)
    with store.transaction() as tx:
        tx.delete(*tries[4:])

    with store.transaction() as tx:
        assert sorted(tx.all(TaskInstance), key=lambda it: it.map_index) == tries[:4]
        assert {it.key: it.value for it in tx.all(XCom)} == {"a": b"", "b": values[1], "c": b"new"}


def test_postgresql_takes_every_kind_of_record_as_a_set(postgres):
    store = Store(postgres.create_database(), SECRET_KEYS)
    store.migrate()
    with store.transaction() as tx:
        for table in TABLES.values():
            upsert = by_key._upsert(table, "postgresql", is_set=True)
            assert tx.write(upsert.statement, {"records": "[]"}).rowcount <= 0
    store.close()


def test_json_spells_every_field_of_every_record_by_its_own_name():
    for kind in TABLES:
        config = kind.__struct_config__
        assert not (config.omit_defaults or config.array_like), kind
        assert kind.__struct_encode_fields__ == kind.__struct_fields__, kind


def test_secrets_and_bare_values_that_are_saved_together_stay_what_they_are(store):
    dag, version = dag_and_version()
    run = run_of(version)
    place = {"dag_id": run.dag_id, "run_id": run.run_id, "task_id": "t", "updated_at": NOW}
    place |= {"iteration": 0, "map_index": -1}
    entries = [TaskStateEntry(key=key, value=key, **place) for key in ("1", "text")]
    variables = [Variable(key=key, value="hunter2") for key in "ab"]
    save(store, dag, version, run, *entries, *variables)

    with store.transaction() as tx:
        assert tx.all(TaskStateEntry) == entries
        assert tx.all(Variable) == variables
        assert "hunter2" not in str(tx.read(sa.text("SELECT value FROM variable")).all())


def test_reads_see_the_writes_that_ran_ahead(store):
    with store.transaction() as tx, tx.running_ahead():
        tx.save(Pool(name="a", slots=1), Pool(name="b", slots=2))
        assert tx.get(Pool, "b").slots == 2
        tx.delete(Pool(name="a", slots=1))
        assert tx.read(sa.text("SELECT name FROM pool")).scalars().all() == ["b"]
        tx.save(Pool(name="c", slots=3))

    with store.transaction() as tx:
        assert sorted(pool.name for pool in tx.all(Pool)) == ["b", "c"]


@pytest.mark.parametrize("then", ["nothing", "writes", "a read that hides it"])
def test_a_write_that_ran_ahead_and_failed_ends_its_block_as_itself(store, then):
    def write(tx):
        tx.save(Pool(name="kept out", slots=1))
        tx.save(Pool(name="bad", slots=-2))
        for number in range(200 if then == "writes" else 0):
            tx.save(Pool(name=str(number), slots=1))
        if then == "a read that hides it":
            with blaming("an innocent Dag"):
                tx.get(Pool, "a")

    for _ in range(8):  # Past the point at which the driver prepares its statements.
        with pytest.raises(sa.exc.IntegrityError), store.transaction() as tx, tx.running_ahead():
            write(tx)

    save(store, Pool(name="later", slots=1))
    with store.transaction() as tx:
        assert [pool.name for pool in tx.all(Pool)] == ["later"]


def test_plans_for_an_empty_table_do_not_read_all_of_it_once_it_has_filled(postgres):
    store = Store(postgres.create_database(), SECRET_KEYS)
    store.migrate()
    pools = [Pool(name=str(number), slots=1) for number in range(2000)]
    read = sa.text(
        "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'pool'"
    )
    with store.transaction() as tx:
        tx.write(sa.text("ANALYZE"))
        for _ in range(20):
            tx.delete(*pools[:2])
        tx.save(*pools)
        tx.delete(*pools[:2])
        assert tx.read(read).scalar() < 100
    store.close()


def test_a_new_database_finds_the_run_of_a_new_try_without_reading_the_others(postgres):
    store = Store(postgres.create_database(), SECRET_KEYS)
    store.migrate()
    dag, version = dag_and_version()
    read = sa.text("SELECT idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'run'")
    with store.transaction() as tx:
        tx.save(dag, version)
        for number in range(400):
            run = structs.replace(run_of(version), id=UUID(int=number), run_id=f"run {number}")
            before = tx.read(read).scalar()
            tx.save(run, try_of(run))
        assert tx.read(read).scalar() - before < 5
    store.close()


def test_a_transaction_that_fails_leaves_nothing(store):
    with pytest.raises(ZeroDivisionError), store.transaction() as tx:
        tx.save(Pool(name="half", slots=1))
        raise ZeroDivisionError

    with store.transaction() as tx:
        assert tx.all(Pool) == []


def test_others_do_not_see_a_write_before_its_commit(store):
    with store.transaction() as writer:
        writer.save(Pool(name="new", slots=1))
        with store.transaction() as reader:
            assert reader.all(Pool) == []


def test_a_guard_can_forbid_writes_and_leaves_reads_alone(store):
    def forbid(_):
        raise PermissionError

    with store.transaction(forbid) as tx:
        assert tx.all(Pool) == []
    with pytest.raises(PermissionError), store.transaction(forbid) as tx:
        tx.save(Pool(name="new", slots=1))


def test_a_task_instance_has_one_current_try(store):
    dag, version = dag_and_version()
    run = run_of(version)
    first = try_of(run)
    save(store, dag, version, run, first)

    with pytest.raises(sa.exc.IntegrityError):
        save(store, try_of(run))
    first.is_current = False
    save(store, first, try_of(run))


def test_a_dag_has_one_run_for_a_logical_date_and_any_number_with_none(store):
    dag, version = dag_and_version()
    undated = [run_of(version, "a"), run_of(version, "b")]
    save(store, dag, version, *undated, run_of(version, "c", logical_date=NOW))

    with pytest.raises(sa.exc.IntegrityError):
        save(store, run_of(version, "d", logical_date=NOW))


def test_deleting_a_dag_deletes_its_history_and_lets_its_id_be_used_again(store):
    dag, version = dag_and_version()
    run = run_of(version)
    instance = try_of(run)
    save(store, dag, version, run, instance, XCom(try_id=instance.id, key="k", value=b"1", at=NOW))
    changes = Changes()
    changes.delete(dag)
    for record in (again := dag_and_version()):
        changes.save(record)

    with store.transaction() as tx:
        tx.apply(changes)
        assert (tx.all(Dag), tx.all(Version)) == ([again[0]], [again[1]])
        assert tx.all(Run) == tx.all(TaskInstance) == tx.all(XCom) == []


@pytest.mark.parametrize("unstorable", ["\0", "\ud800"])
def test_unstorable_text_does_not_fail_the_records_beside_it(store, unstorable):
    save(store, Pool(name="odd", slots=1, description=unstorable), Pool(name="plain", slots=1))

    with store.transaction() as tx:
        assert [tx.get(Pool, it).description for it in ("odd", "plain")] == ["\ufffd", None]


def test_nul_in_a_note_does_not_fail_the_write(store):
    dag, version = dag_and_version()
    save(store, dag, version, run_of(version, note="a\0b"))

    with store.transaction() as tx:
        assert tx.get(Run, "sales", "run").note == "a\N{REPLACEMENT CHARACTER}b"


def test_secrets_are_encrypted_and_open_with_any_of_the_keys(store, database_url):
    connection = Connection(conn_id="db", conn_type="postgres", password="hunter2", extra="hunter2")
    save(store, Variable(key="token", value="hunter2"), connection)

    with store.transaction() as tx:
        raw = tx.read(sa.text("SELECT * FROM variable, connection")).one()
    assert "hunter2" not in str(raw)
    with Store(database_url, ["a new key", *SECRET_KEYS]).transaction() as tx:
        assert tx.get(Connection, "db") == connection
    with (
        pytest.raises(UserError, match="DEXAFLOW_SECRET_KEY"),
        Store(database_url, ["a new key"]).transaction() as tx,
    ):
        tx.get(Variable, "token")


def test_a_snapshot_has_the_current_tries_of_unfinished_runs(store):
    dag, version = dag_and_version()
    active, over = run_of(version, "active"), run_of(version, "over", state=RunState.SUCCESS)
    current = try_of(active)
    save(store, dag, version, active, over, try_of(active, is_current=False), current, try_of(over))

    history = StoredHistory()
    with store.transaction() as history.transaction:
        snapshot = history.snapshot()

    assert [(stored.run, stored.instances) for stored in snapshot.runs] == [(active, [current])]
    assert snapshot.versions == [version]
