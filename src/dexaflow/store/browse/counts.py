"""The figures of the home page, the Dag list and the grid. None reads a whole history."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa

from dexaflow.model.run import RunKey
from dexaflow.model.states import RunState, SchedulingState, TaskState
from dexaflow.store.browse.filters import Column
from dexaflow.store.browse.runs import of_runs
from dexaflow.store.tables.dags import dag
from dexaflow.store.tables.runs import run, task_instance
from dexaflow.store.transaction import Transaction

RUN_COUNT_LIMIT = 1000
"""For each Dag and state."""
WINDOW_LIMIT = 10_000

_tries = task_instance.c


def runs_by_state(tx: Transaction, dag_ids: Collection[str]) -> dict[str, Counter[RunState]]:
    """Exact, for the Dags that have runs. With no ids, for all."""
    query = (
        sa.select(run.c.dag_id, run.c.state, sa.func.count())
        .where(run.c.state.in_(list(RunState)), run.c.dag_id.in_(dag_ids) if dag_ids else sa.true())
        .group_by(run.c.state, run.c.dag_id)
    )
    counts: dict[str, Counter[RunState]] = defaultdict(Counter)
    for dag_id, state, count in tx.read(query):
        counts[dag_id][state] = count
    return counts


def _capped_count(state: RunState) -> Column:
    runs = sa.select(run.c.state).where(run.c.dag_id == dag.c.dag_id, run.c.state == state)
    some = runs.limit(RUN_COUNT_LIMIT).correlate(dag).subquery()
    return sa.select(sa.func.count()).select_from(some).scalar_subquery()


_CAPPED = sa.select(dag.c.dag_id, *map(_capped_count, RunState)).where(
    dag.c.dag_id.in_(sa.bindparam("ids", expanding=True))
)


def capped_runs_by_state(tx: Transaction, dag_ids: Iterable[str]) -> dict[str, dict[RunState, int]]:
    rows = tx.read(_CAPPED, {"ids": list(dag_ids)})
    return {dag_id: dict(zip(RunState, counts, strict=True)) for dag_id, *counts in rows}


def instances_by_state(tx: Transaction, keys: Iterable[RunKey]) -> dict[str, Counter[TaskState]]:
    """Summed over the runs of each Dag."""
    query = sa.select(_tries.dag_id, _tries.state, sa.func.count())
    query = query.where(of_runs(task_instance, keys), _tries.is_current)
    counts: dict[str, Counter[TaskState]] = defaultdict(Counter)
    for dag_id, state, count in tx.read(query.group_by(_tries.dag_id, _tries.state)):
        counts[dag_id][state] = count
    return counts


def states_in_window(
    tx: Transaction, earliest: datetime, latest: datetime
) -> tuple[Counter[RunState], Counter[TaskState]]:
    """Of the runs that were due then and their task instances, counted to just past a limit."""

    def counted(states: sa.Select[Any]) -> Counter[Any]:
        within = states.where(run.c.run_after.between(earliest, latest))
        some = within.order_by(run.c.run_after.desc()).limit(WINDOW_LIMIT + 1).subquery()
        rows = tx.read(sa.select(some.c.state, sa.func.count()).group_by(some.c.state))
        return Counter({row[0]: row[1] for row in rows})

    instances = sa.select(_tries.state).join_from(run, task_instance).where(_tries.is_current)
    return counted(sa.select(run.c.state)), counted(instances)


class DagCounts(NamedTuple):
    active: int
    failed: int
    running: int
    queued: int


def _dag_counts() -> sa.Executable:
    own_runs = sa.select(run.c.state).where(run.c.dag_id == dag.c.dag_id)
    dated = own_runs.where(run.c.logical_date.is_not(None)).order_by(run.c.logical_date.desc())
    conditions = (
        dag.c.scheduling_state == SchedulingState.ACTIVE,
        dated.limit(1).scalar_subquery() == RunState.FAILED,
        own_runs.where(run.c.state == RunState.RUNNING).exists(),
        own_runs.where(run.c.state == RunState.QUEUED).exists(),
    )
    counts = (sa.func.count().filter(condition) for condition in conditions)
    return sa.select(*counts).select_from(dag).where(~dag.c.is_stale)


_DAG_COUNTS = _dag_counts()


def dags_by_state(tx: Transaction) -> DagCounts:
    return DagCounts._make(tx.read(_DAG_COUNTS).one())


class Tally(NamedTuple):
    """The instances of one task, in one iteration, that have one state."""

    run_id: str
    task_id: str
    iteration: int
    state: TaskState
    version_id: UUID
    region_id: UUID | None
    size: int
    last_map_index: int
    notes: int
    start_date: datetime | None
    end_date: datetime | None
    due_at: datetime | None


_ALIKE = [_tries[name] for name in Tally._fields[:6]]
_TALLIES = (
    sa.select(
        *_ALIKE,
        *(sa.func.count(), sa.func.max(_tries.map_index), sa.func.count(_tries.note)),
        *(sa.func.min(_tries.start_date), sa.func.max(_tries.end_date), sa.func.max(_tries.due_at)),
    )
    .where(_tries.dag_id == sa.bindparam("dag_id"), _tries.is_current)
    .where(_tries.run_id.in_(sa.bindparam("run_ids", expanding=True)))
    .group_by(*_ALIKE)
)


def tallies(tx: Transaction, dag_id: str, run_ids: Iterable[str]) -> dict[str, list[Tally]]:
    """By run id. A map of any width makes only a few."""
    found = defaultdict(list)
    for row in tx.read(_TALLIES, {"dag_id": dag_id, "run_ids": list(run_ids)}).all():
        found[row.run_id].append(Tally._make(row))
    return found
