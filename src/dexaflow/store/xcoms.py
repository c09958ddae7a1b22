"""Finding the XComs that a task asks for."""

from collections.abc import Collection
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa
from msgspec import Struct, structs

from dexaflow.store.columns import Json
from dexaflow.store.prepared import Prepared
from dexaflow.store.tables.data import xcom
from dexaflow.store.tables.runs import run, task_instance
from dexaflow.store.transaction import Transaction

_ANY_SIZE = 2**31 - 1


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
    rows = _read(tx, source, task_instance.c.iteration, xcom.c.value, limit=1)
    return Pushed._make(rows[0]) if rows else None


def holders(tx: Transaction, source: XComSource) -> list[UUID]:
    """The tries that hold `values`, in the same order."""
    return [try_id for (try_id,) in _read(tx, source, xcom.c.try_id)]


def values_of(
    tx: Transaction, try_ids: Collection[UUID], key: str, largest: int = _ANY_SIZE
) -> dict[UUID, bytes]:
    if not try_ids:
        return {}
    asked = {"ids": [try_id.hex for try_id in try_ids], "key": key, "largest": largest}
    return {row[0]: row[1] for row in tx.rows(_values_of(tx.dialect), asked)}


def delete(tx: Transaction, try_id: UUID, key: str) -> None:
    tx.write(xcom.delete().where(xcom.c.try_id == try_id, xcom.c.key == key))


@cache
def _values_of(dialect: str) -> Prepared:
    ids = sa.bindparam("ids", type_=Json())
    is_asked: sa.ColumnElement[bool]
    if dialect == "sqlite":
        is_asked = xcom.c.try_id.in_(
            sa.select(sa.func.json_each(ids).table_valued("value").c.value)
        )
    else:
        each = sa.select(sa.func.json_array_elements_text(ids.cast(sa.JSON)).cast(sa.Uuid))
        # With IN, a plan that was made while the table was small would go on reading all of it.
        is_asked = xcom.c.try_id == sa.any_(sa.func.array(each.scalar_subquery()))
    query = sa.select(xcom.c.try_id, xcom.c.value).where(
        is_asked,
        xcom.c.key == sa.bindparam("key"),
        sa.func.length(xcom.c.value) <= sa.bindparam("largest", type_=sa.Integer),
    )
    return Prepared(query)


def _read(
    tx: Transaction, source: XComSource, *columns: sa.Column[Any], limit: int | None = None
) -> list[list[Any]]:
    fixed = ["dag_id", "task_id"]
    fixed += [name for name in ("iteration", "map_index") if getattr(source, name) is not None]
    query = _query(columns, tuple(fixed), source.include_prior_dates, limit)
    return tx.rows(query, structs.asdict(source))


@cache
def _query(
    columns: tuple[sa.Column[Any], ...], fixed: tuple[str, ...], prior: bool, limit: int | None
) -> Prepared:
    query = (
        sa.select(*columns)
        .select_from(task_instance.join(xcom))
        .where(task_instance.c.is_current, xcom.c.key == sa.bindparam("key"))
        .where(*(task_instance.c[name] == sa.bindparam(name) for name in fixed))
        .order_by(task_instance.c.iteration, task_instance.c.map_index)
        .limit(limit)
    )
    if not prior:
        return Prepared(query.where(task_instance.c.run_id == sa.bindparam("run_id")))
    own = run.alias()
    own_date = sa.select(_date(own)).where(
        own.c.dag_id == sa.bindparam("dag_id"), own.c.run_id == sa.bindparam("run_id")
    )
    return Prepared(
        query.join(run)
        .where(_date(run) <= own_date.scalar_subquery())
        .order_by(_date(run).desc(), xcom.c.at.desc())
    )


def _date(runs: sa.FromClause) -> sa.ColumnElement[Any]:
    return sa.func.coalesce(runs.c.logical_date, runs.c.run_after)
