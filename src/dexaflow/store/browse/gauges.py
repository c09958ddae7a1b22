"""How much there is of each thing now. None of these reads the history."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from dexaflow.model.states import UNFINISHED_RUN_STATES
from dexaflow.store.tables.dags import dag, import_failure
from dexaflow.store.tables.runs import run, task_instance
from dexaflow.store.transaction import Transaction

Counts = dict[tuple[str, ...], int]


class Gauges(NamedTuple):
    dags: Counts
    """By scheduling state."""
    import_errors: Counts
    """By project."""
    runs: Counts
    """The unfinished ones, by Dag and state."""
    task_instances: Counts
    """Of those runs, by Dag and state."""


def read_gauges(tx: Transaction) -> Gauges:
    def counted(query: sa.Select[*tuple[Any, ...]]) -> Counts:
        rows = tx.read(query.add_columns(sa.func.count()).group_by(*query.selected_columns))
        return {tuple(map(str, labels)): count for *labels, count in rows}

    unfinished = run.c.state.in_(UNFINISHED_RUN_STATES)
    instances = sa.select(run.c.dag_id, task_instance.c.state).join_from(run, task_instance)
    return Gauges(
        dags=counted(sa.select(dag.c.scheduling_state).where(~dag.c.is_stale)),
        import_errors=counted(sa.select(import_failure.c.project)),
        runs=counted(sa.select(run.c.dag_id, run.c.state).where(unfinished)),
        task_instances=counted(instances.where(unfinished, task_instance.c.is_current)),
    )
