"""What tasks and commands ask about runs, task instances and Variables."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from msgspec import Struct

from dexaflow.model.errors import UserError
from dexaflow.model.run import Callback, Run, RunKey, TaskInstance
from dexaflow.store.tables.data import task_state_entry, variable
from dexaflow.store.tables.runs import callback, run, task_instance
from dexaflow.store.transaction import Transaction

_MOST_VALUES = 10_000
"""Three such lists fit in the 32,766 parameters that a SQLite statement takes."""


class Selection(Struct, frozen=True, kw_only=True):
    """Runs of one Dag, or their task instances. What is empty or `None` narrows nothing."""

    dag_id: str
    run_ids: Collection[str] | None = None
    logical_dates: Collection[datetime] | None = None
    task_ids: Collection[str] | None = None
    iteration: int | None = None
    map_index: int | None = None


def count_runs(tx: Transaction, selection: Selection, states: Collection[str] | None) -> int:
    query = sa.select(sa.func.count()).where(*_runs(selection), *_among(run.c.state, states))
    return int(tx.read(query).scalar_one())


def previous_run(tx: Transaction, dag_id: str, before: datetime, state: str | None) -> Run | None:
    query = run.select().where(run.c.dag_id == dag_id, run.c.logical_date < before)
    if state:
        query = query.where(run.c.state == state)
    return tx.first(Run, query.order_by(run.c.logical_date.desc()).limit(1))


def instances(tx: Transaction, selection: Selection) -> list[TaskInstance]:
    """The current try of each, by task, iteration and map index."""
    place = (task_instance.c.task_id, task_instance.c.iteration, task_instance.c.map_index)
    return tx.all(TaskInstance, _instances(selection).order_by(*place))


def previous_instance(
    tx: Transaction, selection: Selection, before: datetime | None, state: str | None
) -> TaskInstance | None:
    query = _instances(selection)
    if before:
        query = query.where(run.c.logical_date < before)
    if state:
        query = query.where(task_instance.c.state == state)
    latest = (run.c.logical_date.desc().nulls_first(), task_instance.c.iteration.desc())
    return tx.first(TaskInstance, query.order_by(*latest).limit(1))


def callbacks(tx: Transaction, key: RunKey) -> list[Callback]:
    query = callback.select().filter_by(dag_id=key.dag_id, run_id=key.run_id)
    return tx.all(Callback, query.order_by(callback.c.id))


def clear_task_state(tx: Transaction, instance: TaskInstance) -> None:
    place = ("dag_id", "run_id", "task_id", "iteration", "map_index")
    conditions = (task_state_entry.c[name] == getattr(instance, name) for name in place)
    tx.write(task_state_entry.delete().where(*conditions))


def variable_keys(tx: Transaction, prefix: str | None) -> Sequence[str]:
    keys = tx.read(sa.select(variable.c.key)).scalars()
    # Not LIKE, which ignores case on SQLite alone.
    return sorted(key for key in keys if key.startswith(prefix or ""))


def _instances(selection: Selection) -> sa.Select[Any]:
    query = task_instance.select().join(run).where(task_instance.c.is_current, *_runs(selection))
    if selection.iteration is not None:
        query = query.where(task_instance.c.iteration == selection.iteration)
    if selection.map_index is not None:
        query = query.where(task_instance.c.map_index == selection.map_index)
    return query.where(*_among(task_instance.c.task_id, selection.task_ids))


def _runs(selection: Selection) -> list[sa.ColumnElement[bool]]:
    return [
        run.c.dag_id == selection.dag_id,
        *_among(run.c.run_id, selection.run_ids),
        *_among(run.c.logical_date, selection.logical_dates),
    ]


def _among(column: sa.Column[Any], values: Collection[Any] | None) -> list[sa.ColumnElement[bool]]:
    if values and len(values) > _MOST_VALUES:
        raise UserError(
            f"The request lists {len(values):,} values of {column.name}, and the limit is "
            f"{_MOST_VALUES:,}. Ask in parts."
        )
    return [column.in_(values)] if values else []
