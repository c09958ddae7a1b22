"""Variables, Connections and pools. They have no numbers, so the order `id` is that of names."""

from collections import Counter, defaultdict

import sqlalchemy as sa

from dexaflow.model.data import Connection, Variable
from dexaflow.model.run import Pool
from dexaflow.model.states import FINISHED_TASK_STATES, UNFINISHED_RUN_STATES, TaskState
from dexaflow.store.browse.filters import text
from dexaflow.store.browse.listing import columns, records
from dexaflow.store.tables.data import connection, variable
from dexaflow.store.tables.runs import pool, run, task_instance
from dexaflow.store.transaction import Transaction

VARIABLES = records(
    Variable,
    filters=text("variable_key", variable.c.key),
    orders={
        **columns(variable, "key description"),
        "id": variable.c.key,
        # Encrypted values have no order, and the others are the same for all.
        **dict.fromkeys(("_val", "is_encrypted", "team_name"), ()),
    },
)

CONNECTIONS = records(
    Connection,
    filters=text("connection_id", connection.c.conn_id),
    orders={
        **columns(connection, "conn_id conn_type description host port"),
        **dict.fromkeys(("id", "connection_id"), connection.c.conn_id),
        "team_name": (),
    },
)

POOLS = records(
    Pool,
    filters=text("pool_name", pool.c.name),
    orders=dict.fromkeys(("id", "pool", "name"), pool.c.name),
)

_tries = task_instance.c
_SLOTS = (
    sa.select(_tries.pool, _tries.state, sa.func.sum(_tries.pool_slots))
    .join_from(run, task_instance)
    .where(run.c.state.in_(UNFINISHED_RUN_STATES), _tries.is_current)
    .where(_tries.state.not_in([TaskState.NONE, *sorted(FINISHED_TASK_STATES)]))
    .group_by(_tries.pool, _tries.state)
)


def slots_by_state(tx: Transaction) -> defaultdict[str, Counter[TaskState]]:
    """For each pool. Only unfinished runs are read."""
    slots: defaultdict[str, Counter[TaskState]] = defaultdict(Counter)
    for name, state, count in tx.read(_SLOTS):
        slots[name][state] = int(count)
    return slots
