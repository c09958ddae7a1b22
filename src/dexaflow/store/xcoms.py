"""Finding the XComs that a task asks for."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa
from msgspec import Struct, structs

from dexaflow.store.tables.data import xcom
from dexaflow.store.tables.runs import run, task_instance
from dexaflow.store.transaction import Transaction

_IDS_A_QUERY = 500


class XComSource(Struct, frozen=True, kw_only=True):
    """The XComs of one key that a task's current tries hold. An index of `None` takes them all."""

    dag_id: str
    run_id: str
    task_id: str
    key: str
    iteration: int | None = None
    map_index: int | None = None
    include_prior_dates: bool = False


class Pushed(NamedTuple):
    iteration: int
    value: bytes


def values(tx: Transaction, source: XComSource) -> list[Pushed]:
    """By iteration and map index."""
    rows = _read(tx, source, task_instance.c.iteration, xcom.c.value)
    return [Pushed._make(row) for row in rows]


def latest_value(tx: Transaction, source: XComSource) -> Pushed | None:
    row = _read(tx, source, task_instance.c.iteration, xcom.c.value, limit=1).first()
    return None if row is None else Pushed._make(row)


def holders(tx: Transaction, source: XComSource) -> list[UUID]:
    """The tries that hold `values`, in the same order."""
    return list(_read(tx, source, xcom.c.try_id).scalars())


def values_of(tx: Transaction, try_ids: Sequence[UUID], key: str) -> list[bytes]:
    found: dict[UUID, bytes] = {}
    for start in range(0, len(try_ids), _IDS_A_QUERY):
        some = try_ids[start : start + _IDS_A_QUERY]
        rows = tx.read(_VALUES_OF, {"ids": some, "key": key})
        found.update((row.try_id, row.value) for row in rows)
    return [found[try_id] for try_id in try_ids if try_id in found]


def delete(tx: Transaction, try_id: UUID, key: str) -> None:
    tx.write(xcom.delete().where(xcom.c.try_id == try_id, xcom.c.key == key))


_VALUES_OF = sa.select(xcom.c.try_id, xcom.c.value).where(
    xcom.c.try_id.in_(sa.bindparam("ids", expanding=True)), xcom.c.key == sa.bindparam("key")
)


def _read(
    tx: Transaction, source: XComSource, *columns: sa.Column[Any], limit: int | None = None
) -> sa.CursorResult[Any]:
    fixed = ["dag_id", "task_id"]
    fixed += [name for name in ("iteration", "map_index") if getattr(source, name) is not None]
    query = _query(columns, tuple(fixed), source.include_prior_dates, limit)
    return tx.read(query, structs.asdict(source))


@cache
def _query(
    columns: tuple[sa.Column[Any], ...], fixed: tuple[str, ...], prior: bool, limit: int | None
) -> sa.Executable:
    """Nearly every task reads an XCom, and building a statement costs more than running it."""
    query = (
        sa.select(*columns)
        .select_from(task_instance.join(xcom))
        .where(task_instance.c.is_current, xcom.c.key == sa.bindparam("key"))
        .where(*(task_instance.c[name] == sa.bindparam(name) for name in fixed))
        .order_by(task_instance.c.iteration, task_instance.c.map_index)
        .limit(limit)
    )
    if not prior:
        return query.where(task_instance.c.run_id == sa.bindparam("run_id"))
    own = run.alias()
    own_date = sa.select(_date(own)).where(
        own.c.dag_id == sa.bindparam("dag_id"), own.c.run_id == sa.bindparam("run_id")
    )
    return (
        query.join(run)
        .where(_date(run) <= own_date.scalar_subquery())
        .order_by(_date(run).desc(), xcom.c.at.desc())
    )


def _date(runs: sa.FromClause) -> sa.ColumnElement[Any]:
    return sa.func.coalesce(runs.c.logical_date, runs.c.run_after)
