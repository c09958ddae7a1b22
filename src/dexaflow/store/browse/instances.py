"""Task instances and their tries, with their XComs, their state and their requests for input."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple
from uuid import UUID

import sqlalchemy as sa
from annotated_types import Interval

from dexaflow.model.data import TaskStateEntry
from dexaflow.model.errors import UserError
from dexaflow.model.run import InputRequest, Region, RunKey, TaskInstance
from dexaflow.model.states import TaskState
from dexaflow.store.browse.dags import of_versions
from dexaflow.store.browse.filters import (
    TEAMS,
    Column,
    Condition,
    Filter,
    Filters,
    among,
    between,
    equal,
    json_field,
    pattern,
    span,
    starts_with,
    text,
    whether,
)
from dexaflow.store.browse.functions import Seconds
from dexaflow.store.browse.listing import Listing, columns, in_portions, records
from dexaflow.store.history import of_run
from dexaflow.store.prepared import Prepared
from dexaflow.store.tables.agents import execution
from dexaflow.store.tables.dags import dag, version
from dexaflow.store.tables.data import rendered_fields, task_state_entry, xcom
from dexaflow.store.tables.runs import (
    UNSUCCESSFUL,
    input_request,
    region,
    run,
    task_instance,
    trigger,
)
from dexaflow.store.transaction import Transaction, record_from

LOOP_XCOM_PREFIX = "_airflow_loop_"
NO_REGION = UUID(int=0)
"""How Airflow's clients name the part of a run that is in no map and no loop."""

_Iteration = Annotated[int, Interval(ge=1, lt=2**31)]
_tries = task_instance.c
_duration = Seconds(_tries.start_date, _tries.end_date)
_region_index = sa.case(
    ((_tries.map_index >= 0) | (_tries.iteration == 0), _tries.map_index), else_=_tries.iteration
)
_map_label = sa.func.coalesce(
    _tries.rendered_map_index, sa.case((_tries.map_index >= 0, sa.cast(_tries.map_index, sa.Text)))
)


def in_region(region_id: UUID) -> Condition:
    return _tries.region_id.is_(None) if region_id == NO_REGION else _tries.region_id == region_id


def _at_region_index(index: int, region_id: UUID | None) -> Condition:
    if region_id is None:
        raise UserError("region_index needs a region_id.")
    return _region_index == index


def _in_states(states: list[str], dag_id: str | None, dag_ids: list[str] | None) -> Condition:
    wanted = _tries.state.in_([TaskState.NONE if it == "no_status" else it for it in states])
    if dag_id or dag_ids or TaskState.SUCCESS in states:
        return wanted
    # SQLite uses a partial index only where the query repeats its condition.
    return sa.and_(wanted, UNSUCCESSFUL)


def _on_executor(_: list[str]) -> Condition:
    raise UserError(
        "Tasks are not divided among executors here, so they cannot be filtered by one."
    )


REGION: Filters = {
    "region_id": Filter(UUID, in_region),
    "region_index": Filter(int, _at_region_index, using=("region_id",)),
}
_PLACE: Filters = {
    "dag_id": equal(_tries.dag_id),
    "run_id": equal(_tries.run_id),
    "task_id": equal(_tries.task_id),
    **text("dag_id", _tries.dag_id),
    **text("run_id", _tries.run_id),
    **text("task_id", _tries.task_id),
    "map_index": equal(_tries.map_index),
    "state": Filter(list[TaskState | Literal["no_status"]], _in_states, ("dag_id", "dag_ids")),
    **REGION,
    **TEAMS,
}
_OF_RUN = between("run_after", run.c.run_after) | between("logical_date", run.c.logical_date)
_RUN_ORDERS = columns(run, "logical_date run_after data_interval_start data_interval_end")
_NEED_RUN = dict.fromkeys((*_OF_RUN, *_RUN_ORDERS), run)

TRIES = records(
    TaskInstance,
    filters={
        **_PLACE,
        "ids": among(_tries.id),
        "run_ids": among(_tries.run_id),
        "task_ids": among(_tries.task_id),
        "is_current": whether(_tries.is_current),
        "iteration": equal(_tries.iteration),
        "try_number": equal(_tries.try_number),
        **span(_tries.start_date, _tries.end_date),
    },
    orders={"place": (_tries.task_id, _tries.iteration, _tries.map_index, _tries.try_number)},
    default_order=["place"],
)
"""Past ones too."""

INSTANCES = records(
    TaskInstance,
    select=task_instance.select().where(_tries.is_current),
    filters={
        **_PLACE,
        **_OF_RUN,
        # On the run's own columns, so that its indexes lead the search through a Dag's history.
        "dag_id": equal(run.c.dag_id),
        "dag_ids": among(run.c.dag_id),
        "dag_run_ids": among(_tries.run_id),
        "task_ids": among(_tries.task_id),
        "is_mapped": whether(_tries.map_index >= 0),
        "map_index": among(_tries.map_index),
        "iteration": Filter(_Iteration, lambda number: _tries.iteration == number),
        **span(_tries.start_date, _tries.end_date),
        **between("updated_at", _tries.updated_at),
        **between("duration", _duration),
        **text("task_display_name", _tries.display_name),
        "pool": among(_tries.pool),
        **text("pool_name", _tries.pool),
        "queue": among(_tries.queue),
        **text("queue_name", _tries.queue),
        "executor": Filter(list[str], _on_executor),
        "version_number": Filter(
            list[int], lambda numbers: of_versions(_tries.version_id, version.c.number.in_(numbers))
        ),
        "try_number": among(_tries.try_number),
        "operator": among(_tries.operator_class),
        **text("operator_name", _tries.operator_name),
        **text("rendered_map_index", _map_label),
    },
    orders={
        **columns(task_instance, "id state start_date end_date map_index try_number"),
        **_RUN_ORDERS,
        "duration": _duration,
        "operator": _tries.operator_class,
        "rendered_map_index": (_tries.rendered_map_index, _tries.map_index),
    },
    default_order=["map_index"],
    has_cursor=True,
    joins=_NEED_RUN | {"dag_id": run, "dag_ids": run},
)
"""The current try of each."""


class Surroundings(NamedTuple):
    """What is shown with a try, and lies in other tables."""

    try_id: UUID
    dag_display_name: str
    logical_date: datetime | None
    run_after: datetime
    rendered_fields: dict[str, Any] | None
    trigger_classpath: str | None
    trigger_created_at: datetime | None


_SURROUNDINGS = (
    sa.select(
        *(_tries.id, dag.c.display_name, run.c.logical_date, run.c.run_after),
        *(rendered_fields.c.fields, trigger.c.classpath, trigger.c.created_at),
    )
    .select_from(task_instance.join(run).join(dag).outerjoin(rendered_fields).outerjoin(trigger))
    .where(_tries.id.in_(sa.bindparam("ids", expanding=True)))
)


def surroundings(tx: Transaction, try_ids: Sequence[UUID]) -> dict[UUID, Surroundings]:
    rows = (row for ids in in_portions(try_ids) for row in tx.read(_SURROUNDINGS, {"ids": ids}))
    return {row[0]: Surroundings._make(row) for row in rows}


_EXECUTION = Prepared(sa.select(execution.c.id).where(execution.c.subject_id == sa.bindparam("id")))


def has_execution(tx: Transaction, try_id: UUID) -> bool:
    return bool(tx.rows(_EXECUTION, {"id": try_id}))


def regions(tx: Transaction, key: RunKey) -> list[Region]:
    return tx.all(Region, region.select().where(of_run(region, key)).order_by(region.c.id))


class ListedXCom(NamedTuple):
    """Without its value, which may be large."""

    instance: TaskInstance
    key: str
    at: datetime


_dag_name: Column = (
    sa.select(dag.c.display_name).where(dag.c.dag_id == _tries.dag_id).scalar_subquery()
)
XCOMS = Listing(
    sa.select(task_instance, xcom.c.key, xcom.c.at)
    .select_from(task_instance.join(xcom))
    # Not as the index of current tries has it, or SQLite would count XComs by way of every try.
    .where(_tries.is_current.is_(True)),
    lambda row: ListedXCom(record_from(TaskInstance, row), row.key, row.at),
    key=[xcom.c.try_id, xcom.c.key],
    filters={
        **_PLACE,
        **_OF_RUN,
        "map_index_filter": equal(_tries.map_index),
        "xcom_key": equal(xcom.c.key),
        **text("xcom_key", xcom.c.key),
        **text("dag_display_name", _dag_name),
        "exclude_internal_keys": Filter(
            bool, lambda yes: ~starts_with(xcom.c.key, LOOP_XCOM_PREFIX) if yes else sa.true()
        ),
    },
    orders={
        **columns(task_instance, "dag_id run_id task_id map_index region_id"),
        "place": (_tries.iteration, _tries.map_index),
        "region_index": _region_index,
        "id": xcom.c.try_id,
        "key": xcom.c.key,
        "timestamp": xcom.c.at,
        "run_after": run.c.run_after,
    },
    default_order=["dag_id", "task_id", "run_id", "place", "key"],
    joins=_NEED_RUN,
)


def results(
    tx: Transaction, key: RunKey, name: str, task_ids: Sequence[str] | None
) -> list[tuple[TaskInstance, bytes]]:
    """The XComs of these tasks, or else of those that the Dag declares as its result."""
    chosen = xcom.c.is_dag_result if task_ids is None else _tries.task_id.in_(task_ids)
    query = (
        sa.select(task_instance, xcom.c.value)
        .join(xcom)
        .where(of_run(task_instance, key), _tries.is_current, xcom.c.key == name, chosen)
        .order_by(_tries.task_id, _tries.iteration, _tries.map_index)
    )
    return [(record_from(TaskInstance, row), row.value) for row in tx.read(query)]


TASK_STATE = records(
    TaskStateEntry, filters={column.name: equal(column) for column in task_state_entry.primary_key}
)


class ListedInput(NamedTuple):
    request: InputRequest
    instance: TaskInstance


_asked = input_request.c
_responder_id, _responder_name = (json_field(_asked.responded_by, key) for key in ("id", "name"))
# Few tries ask for input, so the search must start from the requests and not from a Dag's tries.
# This and the subquery leave SQLite no other way.
_unindexed_dag_id = _tries.dag_id + ""
INPUT_REQUESTS = Listing(
    sa.select(input_request, task_instance)
    .select_from(input_request.join(task_instance).join(run))
    .where(_tries.id.in_(sa.select(input_request.alias().c.try_id)), _tries.is_current),
    lambda row: ListedInput(
        record_from(InputRequest, row), record_from(TaskInstance, row[len(_asked) :])
    ),
    key=[_asked.try_id],
    filters={
        **_PLACE,
        "dag_id": equal(_unindexed_dag_id),
        "dag_ids": among(_unindexed_dag_id),
        "response_received": whether(_asked.responded_at.is_not(None)),
        "responded_by_user_id": among(_responder_id),
        "responded_by_user_name": among(_responder_name),
        "subject_search": pattern(_asked.subject),
        "body_search": pattern(_asked.body),
        **between("created_at", _asked.created_at),
    },
    orders={
        **columns(input_request, "subject responded_at created_at"),
        **columns(task_instance, "dag_id run_id"),
        "ti_id": _asked.try_id,
        "responded_by_user_id": _responder_id,
        "responded_by_user_name": _responder_name,
        "task_display_name": _tries.display_name,
        "run_after": run.c.run_after,
        "rendered_map_index": _map_label,
        "task_instance_operator": _tries.operator_class,
        "task_instance_state": _tries.state,
    },
)
