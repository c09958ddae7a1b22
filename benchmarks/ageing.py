"""Gives a store a long history, by copying one real run to every hour of every Dag, in SQL."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from dexaflow.model.run import RunKey
from dexaflow.store.tables.dags import dag
from dexaflow.store.tables.data import xcom
from dexaflow.store.tables.runs import run, task_instance

FAILING_ONE_IN = 50
# The server goes on running, and must not wait long for SQLite's lock.
_HOURS_A_COMMIT = 20

_TIME = run.c.run_after.type
_scratch = sa.MetaData()


def _temporary(name: str, **columns: Any) -> sa.Table:
    listed = (sa.Column(*column) for column in columns.items())
    return sa.Table(name, _scratch, *listed, prefixes=["TEMPORARY"])


# Each has some of the digits of an id, which starts with its time.
_hours = _temporary(
    "hours", number=sa.Integer, digits=sa.Text, run_id=sa.Text, start=_TIME, end=_TIME
)
_dags = _temporary("dags", number=sa.Integer, digits=sa.Text, dag_id=sa.Text, version_id=sa.Uuid)
_tries = _temporary("tries", number=sa.Integer, digits=sa.Text, id=sa.Uuid)


def add_history(url: str, model: RunKey, prefix: str, hours: int) -> None:
    """Each Dag whose id has the prefix gets a run like the model for each past hour."""
    engine = sa.create_engine(
        url.replace("postgresql://", "postgresql+psycopg://"), enable_from_linting=False
    )
    with engine.connect() as connection:
        is_sqlite = engine.name == "sqlite"
        if is_sqlite:
            connection.exec_driver_sql("PRAGMA synchronous = OFF")
            connection.exec_driver_sql("PRAGMA ignore_check_constraints = ON")
            connection.exec_driver_sql("PRAGMA temp_store = MEMORY")
            connection.exec_driver_sql("PRAGMA cache_size = -1000000")
        _scratch.create_all(connection, checkfirst=False)
        _list_dags_and_tries(connection, model, prefix)
        copies, now = _copies(model), datetime.now(UTC)
        for first in range(hours, 0, -_HOURS_A_COMMIT):
            connection.execute(_hours.delete())
            some = range(first, max(first - _HOURS_A_COMMIT, 0), -1)
            connection.execute(_hours.insert(), [_hour(now, ago) for ago in some])
            for statement in copies:
                connection.execute(statement)
            connection.commit()
        # What each database would have done by itself over those weeks.
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)" if is_sqlite else "ANALYZE")
        connection.commit()
    engine.dispose()


def _hour(now: datetime, ago: int) -> dict[str, Any]:
    start = now - timedelta(hours=ago)
    return {
        "number": ago,
        "digits": f"{int(start.timestamp() * 1000):012x}7",
        "run_id": f"manual__{start.isoformat()}",
        "start": start,
        "end": start + timedelta(seconds=10 + ago % 30),
    }


def _list_dags_and_tries(connection: sa.Connection, model: RunKey, prefix: str) -> None:
    def numbered(table: sa.Table, query: sa.Select[Any], digits: str) -> None:
        rows = enumerate(connection.execute(query).mappings())
        values = [{"number": n, "digits": digits.format(n), **row} for n, row in rows]
        connection.execute(table.insert(), values)

    dags = sa.select(dag.c.dag_id, dag.c.version_id).where(dag.c.dag_id.startswith(prefix))
    numbered(_dags, dags, "{:03x}8")
    tries = sa.select(task_instance.c.id).filter_by(**model._asdict())
    numbered(_tries, tries, "{:015x}")


def _copies(model: RunKey) -> list[sa.Insert]:
    hour, each = _hours.c, _dags.c
    try_id = sa.cast(hour.digits + each.digits + _tries.c.digits, sa.Uuid)
    fails = (hour.number + each.number) % FAILING_ONE_IN == 0
    shared = {
        "dag_id": each.dag_id,
        "run_id": hour.run_id,
        "version_id": each.version_id,
        "queued_at": hour.start,
        "start_date": hour.start,
        "end_date": hour.end,
    }
    runs = shared | {
        "id": sa.cast(hour.digits + each.digits + "f" * 15, sa.Uuid),
        "state": sa.case((fails, "failed"), else_="success"),
        "logical_date": hour.start,
        "run_after": hour.start,
    }
    tries = shared | {
        "id": try_id,
        "state": sa.case((fails & (_tries.c.number == 0), "failed"), else_="success"),
        "scheduled_at": hour.start,
        "updated_at": hour.end,
    }
    return [
        _copy(run, runs, [run.c.dag_id == model.dag_id, run.c.run_id == model.run_id]),
        _copy(task_instance, tries, [task_instance.c.id == _tries.c.id]),
        _copy(xcom, {"try_id": try_id, "at": hour.end}, [xcom.c.try_id == _tries.c.id]),
    ]


def _copy(table: sa.Table, changes: Mapping[str, Any], models: Iterable[Any]) -> sa.Insert:
    rows = sa.select(*(changes.get(column.name, column) for column in table.c))
    rows = rows.select_from(_hours.join(_dags, sa.true())).where(*models)
    return table.insert().from_select(table.c.keys(), rows)
